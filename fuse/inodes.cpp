#include "fuse/inodes.h"

#include <algorithm>

#include "fuse/attributes.h"

namespace gabion::fuse {
namespace {

constexpr Duration max_attribute_lifetime = 1s;

/// Inodes have no quota. `df -i` and programs that check for room need some number all the same.
constexpr fsfilcnt_t free_inodes = fsfilcnt_t{1} << 31U;

void reply_entry(const Call& call, const client::Stat& stat) {
    const fuse_entry_param entry = to_entry(stat.attributes);
    fuse_reply_entry(call.request, &entry);
}

void reply_attributes(const Call& call, const Attributes& attributes, Duration lifetime) {
    const struct stat values = to_stat(attributes);
    fuse_reply_attr(call.request, &values, std::chrono::duration<double>(lifetime).count());
}

}  // namespace

Answer Inodes::lookup(Call call, InodeId directory, std::string name) {
    reply_entry(call, CO_TRY(co_await walks_.lookup(call.caller().pid, directory, std::move(name), call.deadline)));
    co_return {};
}

Answer Inodes::get_attributes(Call call, InodeId inode, bool through_descriptor) {
    const pid_t thread = call.caller().pid;
    Result<client::Stat> result = co_await core_.stat(inode, call.deadline);
    if (const auto* found = walks_.found(thread, inode); found != nullptr && failed_with(result, Errc::not_found)) {
        result = found->stat;
    }
    const client::Stat stat = CO_TRY(walks_.check(thread, inode, std::move(result)));
    if (through_descriptor) co_await cache_.before_read(stat.attributes);

    const Instant now = loop_.now();
    reply_attributes(call, stat.attributes, std::clamp(stat.valid_until, now, now + max_attribute_lifetime) - now);
    co_return {};
}

Answer Inodes::set_attributes(Call call, InodeId inode, AttributeChanges changes) {
    const pid_t thread = call.caller().pid;
    Result<client::Stat> result = co_await core_.set_attributes(inode, changes, call.deadline);
    cache_.track(inode)->unprivileged_until = {};
    reply_attributes(call, CO_TRY(walks_.check(thread, inode, std::move(result))).attributes, Duration::zero());
    co_return {};
}

Answer Inodes::read_link(Call call, InodeId inode) {
    const pid_t thread = call.caller().pid;
    std::string target;
    if (const auto* found = walks_.found(thread, inode)) {
        target = found->target;
    } else {
        target = CO_TRY(walks_.check(thread, inode, co_await core_.read_link(inode, call.deadline)));
    }
    fuse_reply_readlink(call.request, target.c_str());
    co_return {};
}

Answer Inodes::make(Call call, InodeId directory, std::string name, NewInode inode) {
    reply_entry(call, CO_TRY(co_await core_.make(directory, std::move(name), std::move(inode), call.deadline)));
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

Answer Inodes::acknowledge(Call call, Task<Result<>> change) {
    CO_TRY(co_await change);
    call.succeed();
    co_return {};
}

}  // namespace gabion::fuse
