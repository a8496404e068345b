#include "fuse/inodes.h"

#include "fuse/attributes.h"

namespace gabion::fuse {
namespace {

/// Inodes have no quota. `df -i` and programs that check for room need some number all the same.
constexpr fsfilcnt_t free_inodes = fsfilcnt_t{1} << 31U;

}  // namespace

void Inodes::reply_added(const Call& call, const Place& where, const client::Stat& stat) {
    lends_.note_change(where.directory);
    const fuse_entry_param entry = known_.entry(where, stat.attributes);
    fuse_reply_entry(call.request, &entry);
}

void Inodes::reply_changed(const Call& call, InodeId directory) {
    lends_.note_change(directory);
    call.succeed();
}

void Inodes::reply_attributes(const Call& call, const Attributes& attributes, Duration lifetime) {
    known_.update(attributes);
    const struct stat values = to_stat(attributes);
    fuse_reply_attr(call.request, &values, std::chrono::duration<double>(lifetime).count());
}

Answer Inodes::lookup(Call call, Place where) {
    const pid_t thread = call.caller.pid;
    client::Stat stat = CO_TRY(co_await walks_.lookup(thread, where.directory, where.name, call.deadline));
    if (std::vector<Place> places = known_.former_places(where, stat.attributes.inode); !places.empty()) {
        co_await recalls_.vacate(stat.attributes.inode, std::move(places));
        stat = {.attributes = stat.attributes};
    }
    const fuse_entry_param entry = lends_.lend_found(thread, where, stat);
    fuse_reply_entry(call.request, &entry);
    co_return {};
}

Answer Inodes::get_attributes(Call call, InodeId inode, bool through_descriptor) {
    const pid_t thread = call.caller.pid;
    co_await recalls_.admit(inode);
    Result<client::Stat> result = co_await core_.stat(inode, call.deadline);
    if (failed_with(result, Errc::not_found)) {
        if (const std::optional<Attributes> remains = known_.remains(inode)) result = client::Stat{*remains};
        if (const auto* found = walks_.found(thread, inode); found != nullptr && !result) result = found->stat;
    }
    const client::Stat stat = CO_TRY(walks_.check(thread, inode, std::move(result)));
    if (through_descriptor) co_await pages_.before_read(stat.attributes);
    reply_attributes(call, stat.attributes, lends_.lend_attributes(thread, stat));
    co_return {};
}

Task<Result<AttributeChanges>> Inodes::limit(Call call, InodeId inode, AttributeChanges changes,
                                             squash::Manner manner) {
    const Attributes old = CO_TRY(co_await core_.stat(inode, call.deadline)).attributes;
    // The kernel removes privileges in the name of whoever writes.
    const bool only_drops_privileges = changes.mode != old.mode && (changes.mode == without_privileges(old.mode) ||
                                                                    changes.mode == (old.mode & ~(S_ISUID | S_ISGID)));
    if ((changes.mode && !only_drops_privileges) || changes.uid || changes.gid || manner.chooses_times) {
        CO_TRY(call.check_acts_as_owner(old));
    }
    if (call.squashed) changes = CO_TRY(co_await squash::limit({core_, call.deadline}, old, changes, manner));

    // At a truncation or a change of owner, FUSE removes a setgid bit only if the group may execute the file. A local
    // file system also does if the caller is outside the group.
    const bool by_owner = old.uid == call.caller.uid && !changes.accessed && !changes.modified;
    if (old.kind != InodeKind::directory && (changes.size || by_owner) && call.lacks_setgid_group(old)) {
        changes.mode = changes.mode.value_or(old.mode) & ~static_cast<std::uint32_t>(S_ISGID);
    }
    co_return changes;
}

Answer Inodes::set_attributes(Call call, InodeId inode, AttributeChanges changes, squash::Manner manner,
                              const client::Handle* through) {
    const pid_t thread = call.caller.pid;
    if (!call.is_root()) {
        changes = CO_TRY(walks_.check(thread, inode, co_await limit(call, inode, std::move(changes), manner)));
    }
    Result<client::Stat> result = co_await core_.set_attributes(inode, changes, call.deadline, through);
    if (changes.mode) pages_.suspect_privileges(inode);
    reply_attributes(call, CO_TRY(walks_.check(thread, inode, std::move(result))).attributes, Duration::zero());
    co_return {};
}

Answer Inodes::read_link(Call call, InodeId inode) {
    const pid_t thread = call.caller.pid;
    std::string target;
    if (const auto* found = walks_.found(thread, inode)) {
        target = found->target;
    } else {
        target = CO_TRY(walks_.check(thread, inode, co_await core_.read_link(inode, call.deadline)));
    }
    fuse_reply_readlink(call.request, target.c_str());
    co_return {};
}

Answer Inodes::make(Call call, Place where, NewInode inode) {
    reply_added(call, where, CO_TRY(co_await core_.make(where.directory, where.name, std::move(inode), call.deadline)));
    co_return {};
}

Answer Inodes::link(Call call, InodeId inode, Place where) {
    Result<client::Stat> result = co_await core_.link(inode, where, call.deadline);
    reply_added(call, where, CO_TRY(walks_.check(call.caller.pid, inode, std::move(result))));
    co_return {};
}

Answer Inodes::unlink(Call call, client::Location where) {
    CO_TRY(co_await core_.unlink(where.directory, std::move(where.name), call.deadline));
    reply_changed(call, where.directory);
    co_return {};
}

Answer Inodes::remove_directory(Call call, client::Location where) {
    CO_TRY(co_await core_.remove_directory(where.directory, std::move(where.name), call.deadline));
    reply_changed(call, where.directory);
    co_return {};
}

Answer Inodes::rename(Call call, Place from, Place to, Replace replace) {
    const auto move_lends = [&] {
        lends_.follow_rename(from, to);
        if (replace == Replace::exchange) lends_.follow_rename(to, from);
    };
    const KnownInodes::Renamed nodes = known_.before_rename(from, to);
    move_lends();
    CO_TRY(co_await core_.rename(from, to, replace, call.deadline));
    move_lends();
    known_.follow_rename(nodes, from, to, replace);
    lends_.note_change(from.directory);
    reply_changed(call, to.directory);
    co_return {};
}

Answer Inodes::sync(Call call) {
    CO_TRY(co_await core_.sync(call.deadline));
    call.succeed();
    co_return {};
}

Answer Inodes::usage(Call call) {
    const Usage usage = CO_TRY(co_await core_.usage(call.deadline));
    struct statvfs values{};
    values.f_bsize = values.f_frsize = block_size;
    values.f_blocks = usage.total_bytes / block_size;
    values.f_bfree = values.f_bavail = usage.free_bytes / block_size;
    values.f_files = usage.inodes + free_inodes;
    values.f_ffree = values.f_favail = free_inodes;
    values.f_namemax = max_name_size;
    fuse_reply_statfs(call.request, &values);
    co_return {};
}

}  // namespace gabion::fuse
