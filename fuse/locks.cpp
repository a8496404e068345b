#include "fuse/locks.h"

#include <sys/file.h>

namespace gabion::fuse {

using client::Blocking;

// libfuse gives the range from the start of the file, with a length of zero if it has no end.
Lock to_lock(const struct flock& range, std::uint64_t owner) {
    const auto begin = static_cast<std::uint64_t>(range.l_start);
    const LockMode held = range.l_type == F_RDLCK ? LockMode::shared : LockMode::exclusive;
    return {.family = LockFamily::fcntl,
            .owner = owner,
            .mode = range.l_type == F_UNLCK ? LockMode::none : held,
            .begin = begin,
            .end = range.l_len == 0 ? Lock::endless : begin + range.l_len,
            .pid = static_cast<std::uint32_t>(range.l_pid)};
}

Lock to_lock(int operation, std::uint64_t owner) {
    const LockMode held = (operation & LOCK_SH) != 0 ? LockMode::shared : LockMode::exclusive;
    return {.family = LockFamily::flock, .owner = owner, .mode = (operation & LOCK_UN) != 0 ? LockMode::none : held};
}

Answer Locks::find(Call call, client::Handle& handle, Lock wanted) {
    struct flock range{.l_type = F_UNLCK};
    if (const std::optional<Lock> found = CO_TRY(co_await handle.find_lock(wanted, call.deadline))) {
        range.l_type = found->mode == LockMode::shared ? F_RDLCK : F_WRLCK;
        range.l_start = static_cast<off_t>(found->begin);
        range.l_len = found->end > INT64_MAX ? 0 : static_cast<off_t>(found->end - found->begin);
        range.l_pid = static_cast<pid_t>(found->pid);
    }
    fuse_reply_lock(call.request, &range);
    co_return {};
}

// A lock that is free is taken whatever signals come, as on a local disk. Only the wait for its holder ends at once.
Answer Locks::set(Call call, client::Handle& handle, Lock wanted, Blocking blocking) {
    std::optional<Result<>> result = co_await handle.lock(wanted, Blocking::no, call.deadline);
    // Locking may have ended the delegation that the attributes were lent under.
    if (!handle.delegated()) lends_.end_lend(handle.inode());
    if (failed_with(*result, Errc::would_block)) {
        // `flock` gives up the lock that it had, so that two holders who both want more do not wait for each other.
        if (wanted.family == LockFamily::flock) {
            CO_TRY(co_await handle.lock(to_lock(LOCK_UN, wanted.owner), Blocking::no, call.deadline));
        }
        if (blocking == Blocking::yes) {
            result = co_await until_interrupted(loop_, call.request, handle.lock(wanted, Blocking::yes, never));
        }
    }
    if (result) CO_TRY(*result);
    fuse_reply_err(call.request, result ? 0 : EINTR);
    co_return {};
}

}  // namespace gabion::fuse
