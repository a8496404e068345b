#include "fuse/open_files.h"

#include <fcntl.h>

#include "common/base/scope_exit.h"
#include "fuse/attributes.h"

namespace gabion::fuse {
namespace {

using client::Access;

/// How soon a writer notices a setuid bit that another client has set. To ask at every write would double its cost.
constexpr Duration privilege_check_period = 1s;

Access access_for(int flags) {
    if ((flags & O_ACCMODE) == O_RDONLY) return Access::read;
    return (flags & O_APPEND) != 0 ? Access::append : Access::write;
}

/// Whether the kernel would surely allow this open, and do nothing else to the file than truncate it.
bool owner_may_open(const Attributes& attributes, uid_t caller, int flags) {
    const bool reads = (flags & O_ACCMODE) != O_WRONLY;
    const bool writes = (flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC) != 0;
    return attributes.kind == InodeKind::file && attributes.uid == caller &&
           (!reads || (attributes.mode & S_IRUSR) != 0) && (!writes || (attributes.mode & S_IWUSR) != 0) &&
           attributes.mode == without_privileges(attributes.mode);
}

}  // namespace

OpenFiles::Opened& OpenFiles::enlist(std::unique_ptr<client::Handle> handle, fuse_file_info& info) {
    const InodeId inode = handle->inode();
    const Access access = access_for(info.flags);
    // The open may have ended the delegation that the attributes were lent under, and nobody recalls for our own calls.
    if (access != Access::read || !handle->delegated()) lends_.end_lend(inode);
    info.fh = ++last_number_;
    info.direct_io = pages_.suits(inode, info.flags, handle->delegated()) ? 0 : 1;
    return open_[info.fh] = {.handle = std::move(handle),
                             .access = access,
                             .file = pages_.track(inode),
                             .synchronous = (info.flags & O_DSYNC) != 0};
}

// O_TRUNC never arrives here: the kernel follows the open with a `setattr`.
Answer OpenFiles::open(Call call, InodeId inode, fuse_file_info info) {
    const pid_t thread = call.caller.pid;
    enlist(CO_TRY(walks_.check(thread, inode, co_await core_.open(inode, access_for(info.flags), call.deadline))),
           info);
    walks_.finish(thread);
    if (fuse_reply_open(call.request, &info) != 0) release(info.fh);
    co_return {};
}

Answer OpenFiles::create(Call call, Place where, NewInode inode, fuse_file_info info) {
    Result<client::Created> result;
    bool is_new = false;
    while (true) {
        result = co_await core_.create(where.directory, where.name, inode, access_for(info.flags), call.deadline);
        is_new = result.has_value();
        if (!failed_with(result, Errc::exists) || (info.flags & O_EXCL) != 0) break;
        result = co_await open_taken_name(call, where, info.flags);
        if (!failed_with(result, Errc::not_found)) break;
    }
    client::Created created = CO_TRY(std::move(result));
    const fuse_entry_param entry = known_.entry(where, created.stat.attributes);
    const Opened& opened = enlist(std::move(created.handle), info);
    if (is_new) opened.file->may_have_capability = false;
    walks_.finish(call.caller.pid);
    lends_.note_change(where.directory);
    if (fuse_reply_create(call.request, &entry, &info) != 0) release(info.fh);
    co_return {};
}

// Another client took the name after the kernel looked it up. The kernel checks no permission on what it takes for a
// new file, and follows no link. So all but the plain case is left to its second walk.
Task<Result<client::Created>> OpenFiles::open_taken_name(Call call, client::Location where, int flags) {
    client::Stat stat = CO_TRY(co_await core_.lookup(where.directory, std::move(where.name), call.deadline));
    if (!owner_may_open(stat.attributes, call.caller.uid, flags)) co_return walks_.walk_again(call.caller.pid);

    const InodeId inode = stat.attributes.inode;
    std::unique_ptr<client::Handle> handle = CO_TRY(co_await core_.open(inode, access_for(flags), call.deadline));
    if ((flags & O_TRUNC) != 0) stat = CO_TRY(co_await core_.set_attributes(inode, {.size = 0}, call.deadline));
    co_return client::Created{stat, std::move(handle)};
}

Answer OpenFiles::read(Call call, fuse_file_info info, std::uint64_t offset, std::size_t size) {
    client::Handle& file = handle(info.fh);
    const bool was_delegated = file.delegated();
    const Buffer bytes = CO_TRY(co_await file.read(offset, size, call.deadline));
    // Only a read into the page cache has no owner.
    if (info.lock_owner == 0 && !(was_delegated && file.delegated())) pages_.drop_soon(file.inode());
    fuse_reply_buf(call.request, reinterpret_cast<const char*>(bytes.data()), bytes.size());
    co_return {};
}

Answer OpenFiles::copy(Call call, std::uint64_t from, std::uint64_t from_offset, std::uint64_t to,
                       std::uint64_t to_offset, std::size_t size) {
    Opened& target = open_.at(to);
    CO_TRY(co_await drop_privileges(call, *target.file, !call.is_root()));
    const Buffer bytes =
        CO_TRY(co_await handle(from).read(from_offset, std::min(size, Device::max_write), call.deadline));
    {
        const ScopeExit count([&] { ++target.writes; });
        CO_TRY(co_await target.handle->write(to_offset, bytes, call.deadline));
    }
    if (target.synchronous) CO_TRY(co_await write_out(target, call.deadline));
    fuse_reply_write(call.request, bytes.size());
    co_return {};
}

// The flags are those of this write, not those of the open.
Answer OpenFiles::write(Call call, fuse_file_info info, std::uint64_t offset, WriteData data) {
    Opened& opened = open_.at(info.fh);
    const std::size_t size = data.bytes.size();
    if (info.writepage == 0) {
        CO_TRY(co_await drop_privileges(call, *opened.file, data.drops_privileges || call.squashed));
    } else if (opened.handle->outlived_lease()) {
        // The whole page is written, with bytes that others may have changed since it was read.
        if (!std::exchange(opened.refused_pages, true)) {
            log_.error("mapped pages of inode {} are not written, since the mount lost its lease",
                       raw(opened.file->inode));
        }
        fuse_reply_err(call.request, EIO);
        co_return {};
    }
    if ((info.flags & O_APPEND) != 0 && info.writepage == 0) {
        CO_TRY(co_await append(opened, std::move(data.bytes), call.deadline));
    } else {
        const ScopeExit count([&] { ++opened.writes; });
        CO_TRY(co_await opened.handle->write(offset, std::move(data.bytes), call.deadline));
    }
    // O_SYNC includes this bit. The kernel follows only cached writes with an `fsync`.
    if ((info.flags & O_DSYNC) != 0) CO_TRY(co_await write_out(opened, call.deadline));
    fuse_reply_write(call.request, size);
    co_return {};
}

// The kernel does this for cached writes only. Anybody's write removes a capability.
Task<Result<>> OpenFiles::drop_privileges(Call call, PageCache::File& file, bool unprivileged) {
    const Deadline deadline = call.deadline;
    const bool due = unprivileged && file.unprivileged_until <= loop_.now();
    if (!due && !file.may_have_capability) co_return {};

    AttributeChanges changes;
    if (const std::string name(capability_name); CO_TRY(co_await core_.xattrs(file.inode, deadline)).contains(name)) {
        changes.xattr = {.mode = XattrMode::remove, .name = name};
    }
    std::uint32_t mode = 0;
    if (due) {
        const Attributes old = CO_TRY(co_await core_.stat(file.inode, deadline)).attributes;
        mode = without_privileges(old.mode) & (call.lacks_setgid_group(old) ? ~S_ISGID : ALLPERMS);
        if (mode != old.mode) changes.mode = mode;
    }
    if (changes.xattr || changes.mode) {
        Result<client::Stat> result = co_await core_.set_attributes(file.inode, std::move(changes), deadline);
        lends_.end_lend(file.inode);
        // Another writer was quicker.
        if (failed_with(result, Errc::no_attribute)) co_return co_await drop_privileges(call, file, unprivileged);
        CO_TRY(std::move(result));
    }
    file.may_have_capability = false;
    if (due && (mode & S_ISGID) == 0) file.unprivileged_until = loop_.after(privilege_check_period);
    co_return {};
}

Task<Result<>> OpenFiles::append(Opened& opened, Buffer record, Deadline deadline) {
    if (opened.access != Access::append && !opened.appender) {
        auto appender = CO_TRY(co_await core_.open(opened.file->inode, Access::append, deadline));
        if (!opened.appender) opened.appender = std::move(appender);
        lends_.end_lend(opened.file->inode);
    }
    if (opened.handle->outlived_locks()) co_return fail(Errc::lease_lost, "the mount's locks ended with its lease");
    CO_TRY(co_await (opened.appender ? opened.appender : opened.handle)->append(std::move(record), deadline));
    co_return {};
}

// The kernel passes on no other modes than these three.
Answer OpenFiles::allocate(Call call, std::uint64_t number, int mode, std::uint64_t offset, std::uint64_t size) {
    Opened& opened = open_.at(number);
    const InodeId inode = opened.file->inode;
    if ((mode & FALLOC_FL_PUNCH_HOLE) == 0) {
        if (offset + size > max_file_size) co_return fail(Errc::too_large, "no file can be that long");
        CO_TRY(co_await check_room(inode, size, call.deadline));
    }
    if (!call.is_root()) CO_TRY(co_await drop_privileges(call, *opened.file, true));
    if ((mode & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE)) != 0) {
        CO_TRY(co_await opened.handle->punch(offset, size, call.deadline));
    }
    if ((mode & FALLOC_FL_KEEP_SIZE) == 0) {
        const AttributeChanges growth{.size = offset + size, .only_grow = true};
        CO_TRY(co_await core_.set_attributes(inode, growth, call.deadline, opened.handle.get()));
    }
    lends_.end_lend(inode);
    call.succeed();
    co_return {};
}

// Nothing is reserved. What the file has already may all lie within the range, so only the rest must be free.
Task<Result<>> OpenFiles::check_room(InodeId inode, std::uint64_t size, Deadline deadline) {
    const std::uint64_t allocated = CO_TRY(co_await core_.stat(inode, deadline)).attributes.allocated;
    if (size <= allocated || size - allocated <= CO_TRY(co_await core_.usage(deadline)).free_bytes) co_return {};
    co_return fail(Errc::no_space, "the cluster has no room for {} more bytes", size - allocated);
}

Answer OpenFiles::seek(Call call, std::uint64_t number, std::uint64_t offset, client::Seek what) {
    if (const std::optional<std::uint64_t> found = CO_TRY(co_await handle(number).seek(offset, what, call.deadline))) {
        fuse_reply_lseek(call.request, static_cast<off_t>(*found));
    } else {
        fuse_reply_err(call.request, ENXIO);
    }
    co_return {};
}

Task<Result<>> OpenFiles::write_out(Opened& opened, Deadline deadline) {
    const std::uint64_t writes = opened.writes;
    CO_TRY(co_await opened.handle->flush(deadline));
    // Where the bytes now lie can change how many blocks the file has.
    if (std::exchange(opened.flushed_writes, writes) != writes) lends_.end_lend(opened.file->inode);
    co_return {};
}

Answer OpenFiles::sync(Call call, std::uint64_t number) {
    CO_TRY(co_await write_out(open_.at(number), call.deadline));
    call.succeed();
    co_return {};
}

// The locks go first, since the call of an exiting process is given up if it is slow. Their next holder sees what is
// still buffered all the same, as any reader would.
Answer OpenFiles::flush(Call call, std::uint64_t number, std::uint64_t owner) {
    const Result<> unlocked = co_await handle(number).lock({.owner = owner}, client::Blocking::no, call.deadline);
    CO_TRY(co_await write_out(open_.at(number), call.deadline));
    CO_TRY(unlocked);
    call.succeed();
    co_return {};
}

// The locks of `flock` and of the open file description go with the handle, so it is kept only for unflushed writes.
void OpenFiles::release(std::uint64_t number) {
    if (auto node = open_.extract(number); node && node.mapped().writes != node.mapped().flushed_writes) {
        closing_.spawn(close(std::move(node.mapped())));
    }
}

// Pages of a shared mapping are written after the last `close`, and a `close` may have been given up.
Task<> OpenFiles::close(Opened opened) {
    if (const Result<> flushed = co_await opened.handle->flush(never); !flushed) {
        log_.error("writes to inode {} were lost: {}", raw(opened.file->inode), flushed.error().message);
    }
    closed_.notify();
}

Task<Result<>> OpenFiles::close_all(Deadline deadline) {
    while (!open_.empty()) release(open_.begin()->first);
    if (co_await closed_.until([this] { return closing_.empty(); }, deadline)) co_return co_await core_.sync(deadline);
    closing_.cancel();
    co_return fail(Errc::outcome_unknown, "the cluster did not answer in time, so unsynced writes may be lost");
}

}  // namespace gabion::fuse
