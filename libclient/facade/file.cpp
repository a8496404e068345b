#include <unistd.h>

#include <algorithm>

#include "libclient/facade/convert.h"
#include "libclient/facade/impl.h"

namespace gabion {
namespace {

using client::Blocking;
using client::Handle;

constexpr std::size_t piece_size = 1 * MiB;

std::unexpected<Error> read_only_error(const facade::Opened& file) {
    return fail(Errc::permission_denied, "{}: the file was opened only for reading", file.path());
}

LockMode mode_of(LockKind kind) { return kind == LockKind::shared ? LockMode::shared : LockMode::exclusive; }

Result<bool> is_gained(const Result<>& locked) {
    if (failed_with(locked, Errc::would_block)) return false;
    TRY(locked);
    return true;
}

}  // namespace

File::Impl::~Impl() {
    if (!closed && (writable || has_locked)) std::ignore = close();
}

Result<> File::Impl::close() {
    return file.call([this](Handle& handle, Deadline deadline) { return let_go(handle, deadline); });
}

// The locks would go with the handle too, but only some time after the caller has told others that they are free.
Task<Result<>> File::Impl::let_go(Handle& handle, Deadline deadline) {
    file.close();
    closed = true;
    lock_answered.notify();
    Result<> outcome = co_await handle.flush(deadline);
    if (!has_locked) co_return outcome;
    for (const LockFamily family : {LockFamily::fcntl, LockFamily::flock}) {
        const Result<> unlocked = co_await handle.lock({.family = family, .owner = owner}, Blocking::no, deadline);
        if (outcome) outcome = unlocked;
    }
    co_return outcome;
}

Result<> File::Impl::lock(LockFamily family, FileRange range, LockMode mode, Blocking blocking,
                          std::optional<Timeout> timeout) {
    if (family == LockFamily::fcntl && mode == LockMode::exclusive && !writable) return read_only_error(file);
    const std::uint64_t end = range.offset + std::min(range.size, Lock::endless - range.offset);
    if (end == range.offset) return fail(Errc::invalid_argument, "{}: the range is empty", file.path());
    const Lock wanted{family, owner, mode, range.offset, end, static_cast<std::uint32_t>(getpid())};
    has_locked = true;
    return file.call(timeout.value_or(file.timeout()), [&](Handle& handle, Deadline deadline) {
        return lock_unless_closed(handle, wanted, blocking, deadline);
    });
}

Task<Result<>> File::Impl::lock_unless_closed(Handle& handle, Lock wanted, Blocking blocking, Deadline deadline) {
    std::optional<Result<>> answer;
    const auto ask = [&]() -> Task<> {
        answer = co_await handle.lock(wanted, blocking, deadline);
        lock_answered.notify();
    };
    TaskGroup asking(file.session().loop());
    asking.spawn(ask());
    co_await lock_answered.until([&] { return answer || closed; }, never);
    if (closed) co_return fail(Errc::closed, "the file has been closed");
    co_return *answer;
}

File::File(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
File::File(File&& other) noexcept = default;
File& File::operator=(File&& other) noexcept = default;
File::~File() = default;

Result<std::size_t> File::read(std::uint64_t offset, std::span<std::byte> into) const {
    for (std::size_t done = 0;;) {
        const std::size_t wanted = std::min(into.size() - done, piece_size);
        const Buffer piece = TRY(impl_->file.call(
            [&](Handle& handle, Deadline deadline) { return handle.read(offset + done, wanted, deadline); }));
        std::ranges::copy(piece.span(), into.subspan(done).begin());
        done += piece.size();
        if (piece.size() < wanted || done == into.size()) return done;
    }
}

Result<> File::write(std::uint64_t offset, std::span<const std::byte> bytes) {
    if (!impl_->writable) return read_only_error(impl_->file);
    for (std::size_t done = 0;;) {
        const Buffer piece = Buffer::copy_of(bytes.subspan(done, std::min(bytes.size() - done, piece_size)));
        TRY(impl_->file.call(
            [&](Handle& handle, Deadline deadline) { return handle.write(offset + done, piece, deadline); }));
        done += piece.size();
        if (done == bytes.size()) return {};
    }
}

Result<FileInfo> File::stat() const {
    const client::Stat found = TRY(impl_->file.call([this](Handle& handle, Deadline deadline) {
        return impl_->file.session().core().stat(handle.inode(), deadline);
    }));
    return facade::info_of(found.attributes);
}

Result<std::uint64_t> File::size() const { return TRY(stat()).size; }

Result<> File::truncate(std::uint64_t size) {
    if (!impl_->writable) return read_only_error(impl_->file);
    TRY(impl_->file.call([&](Handle& handle, Deadline deadline) {
        return impl_->file.session().core().set_attributes(handle.inode(), {.size = size}, deadline, &handle);
    }));
    return {};
}

Result<> File::punch(FileRange range) {
    if (!impl_->writable) return read_only_error(impl_->file);
    const std::uint64_t offset = std::min(range.offset, max_file_size);
    const std::uint64_t size = std::min(range.size, max_file_size - offset);
    return impl_->file.call([&](Handle& handle, Deadline deadline) { return handle.punch(offset, size, deadline); });
}

Result<std::optional<std::uint64_t>> File::next_data(std::uint64_t offset) const {
    return impl_->file.call(
        [&](Handle& handle, Deadline deadline) { return handle.seek(offset, client::Seek::data, deadline); });
}

Result<std::optional<std::uint64_t>> File::next_hole(std::uint64_t offset) const {
    return impl_->file.call(
        [&](Handle& handle, Deadline deadline) { return handle.seek(offset, client::Seek::hole, deadline); });
}

Result<> File::lock(LockKind kind, std::optional<Timeout> timeout) {
    return impl_->lock(LockFamily::flock, {}, mode_of(kind), Blocking::yes, timeout);
}

Result<> File::lock(FileRange range, LockKind kind, std::optional<Timeout> timeout) {
    return impl_->lock(LockFamily::fcntl, range, mode_of(kind), Blocking::yes, timeout);
}

Result<bool> File::try_lock(LockKind kind) {
    return is_gained(impl_->lock(LockFamily::flock, {}, mode_of(kind), Blocking::no));
}

Result<bool> File::try_lock(FileRange range, LockKind kind) {
    return is_gained(impl_->lock(LockFamily::fcntl, range, mode_of(kind), Blocking::no));
}

Result<> File::unlock() { return impl_->lock(LockFamily::flock, {}, LockMode::none, Blocking::no); }

Result<> File::unlock(FileRange range) { return impl_->lock(LockFamily::fcntl, range, LockMode::none, Blocking::no); }

Result<> File::sync() {
    return impl_->file.call([](Handle& handle, Deadline deadline) { return handle.flush(deadline); });
}

Result<> File::close() { return impl_->close(); }

}  // namespace gabion
