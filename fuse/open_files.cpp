#include "fuse/open_files.h"

#include <fcntl.h>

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

void OpenFiles::enlist(std::unique_ptr<client::Handle> handle, fuse_file_info& info) {
    const Access access = access_for(info.flags);
    info.fh = ++last_number_;
    info.direct_io = handle->delegated() && cache_.suits(info.flags) ? 0 : 1;
    info.noflush = access == Access::read ? 1 : 0;
    std::shared_ptr<KernelCache::File> file = cache_.track(handle->inode());
    open_.emplace(info.fh, Opened{.handle = std::move(handle), .access = access, .file = std::move(file)});
}

// O_TRUNC never arrives here: the kernel follows the open with a `setattr`.
Answer OpenFiles::open(Call call, InodeId inode, fuse_file_info info) {
    const pid_t thread = call.caller().pid;
    enlist(CO_TRY(walks_.check(thread, inode, co_await core_.open(inode, access_for(info.flags), call.deadline))),
           info);
    walks_.finish(thread);
    if (fuse_reply_open(call.request, &info) != 0) release(info.fh);
    co_return {};
}

Answer OpenFiles::create(Call call, InodeId directory, std::string name, NewInode inode, fuse_file_info info) {
    Result<client::Created> result;
    while (true) {
        result = co_await core_.create(directory, name, inode, access_for(info.flags), call.deadline);
        if (!failed_with(result, Errc::exists) || (info.flags & O_EXCL) != 0) break;
        result = co_await open_taken_name(call, directory, name, info.flags);
        if (!failed_with(result, Errc::not_found)) break;
    }
    client::Created created = CO_TRY(std::move(result));
    enlist(std::move(created.handle), info);
    walks_.finish(call.caller().pid);
    const fuse_entry_param entry = to_entry(created.stat.attributes);
    if (fuse_reply_create(call.request, &entry, &info) != 0) release(info.fh);
    co_return {};
}

// Another client took the name after the kernel looked it up. The kernel checks no permission on what it takes for a
// new file, and follows no link. So all but the plain case is left to its second walk.
Task<Result<client::Created>> OpenFiles::open_taken_name(Call call, InodeId directory, std::string name, int flags) {
    client::Stat stat = CO_TRY(co_await core_.lookup(directory, std::move(name), call.deadline));
    if (!owner_may_open(stat.attributes, call.caller().uid, flags)) co_return walks_.walk_again(call.caller().pid);

    const InodeId inode = stat.attributes.inode;
    std::unique_ptr<client::Handle> handle = CO_TRY(co_await core_.open(inode, access_for(flags), call.deadline));
    if ((flags & O_TRUNC) != 0) stat = CO_TRY(co_await core_.set_attributes(inode, {.size = 0}, call.deadline));
    co_return client::Created{stat, std::move(handle)};
}

Answer OpenFiles::read(Call call, std::uint64_t number, std::uint64_t offset, std::size_t size) {
    const Buffer bytes = CO_TRY(co_await open_.at(number).handle->read(offset, size, call.deadline));
    fuse_reply_buf(call.request, reinterpret_cast<const char*>(bytes.data()), bytes.size());
    co_return {};
}

// The flags are those of this write, not those of the open.
Answer OpenFiles::write(Call call, fuse_file_info info, std::uint64_t offset, WriteData data) {
    Opened& opened = open_.at(info.fh);
    const std::size_t size = data.bytes.size();
    if (data.drops_privileges) CO_TRY(co_await drop_privileges(*opened.file, call.deadline));
    if ((info.flags & O_APPEND) != 0 && info.writepage == 0) {
        CO_TRY(co_await append(opened, std::move(data.bytes), call.deadline));
    } else {
        CO_TRY(co_await opened.handle->write(offset, std::move(data.bytes), call.deadline));
        // O_SYNC includes this bit. The kernel follows only cached writes with an `fsync`.
        if ((info.flags & O_DSYNC) != 0) CO_TRY(co_await opened.handle->flush(call.deadline));
    }
    fuse_reply_write(call.request, size);
    co_return {};
}

Task<Result<>> OpenFiles::drop_privileges(KernelCache::File& file, Deadline deadline) {
    if (loop_.now() < file.unprivileged_until) co_return {};
    const std::uint32_t mode = CO_TRY(co_await core_.stat(file.inode, deadline)).attributes.mode;
    if (mode != without_privileges(mode)) {
        CO_TRY(co_await core_.set_attributes(file.inode, {.mode = without_privileges(mode)}, deadline));
        co_await cache_.drop(file.inode);
    }
    file.unprivileged_until = loop_.after(privilege_check_period);
    co_return {};
}

Task<Result<>> OpenFiles::append(Opened& opened, Buffer record, Deadline deadline) {
    if (opened.access != Access::append && !opened.appender) {
        auto appender = CO_TRY(co_await core_.open(opened.file->inode, Access::append, deadline));
        if (!opened.appender) opened.appender = std::move(appender);
    }
    CO_TRY(co_await (opened.appender ? opened.appender : opened.handle)->append(std::move(record), deadline));
    co_return {};
}

Answer OpenFiles::flush(Call call, std::uint64_t number) {
    CO_TRY(co_await open_.at(number).handle->flush(call.deadline));
    call.succeed();
    co_return {};
}

void OpenFiles::release(std::uint64_t number) {
    if (auto node = open_.extract(number); node && node.mapped().access != Access::read) {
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
    if (co_await closed_.until([this] { return closing_.empty(); }, deadline)) co_return {};
    closing_.cancel();
    co_return fail(Errc::outcome_unknown, "the cluster did not answer in time, so unsynced writes may be lost");
}

}  // namespace gabion::fuse
