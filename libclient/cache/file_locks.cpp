#include "libclient/cache/file_locks.h"

#include <algorithm>

#include "common/base/scope_exit.h"
#include "libclient/cache/file_table.h"

namespace gabion::client {
namespace {

/// The kernel ends a descriptor's `flock` only after `close` has returned, so a holder is given this long to be heard.
constexpr Duration close_delay = 20ms;

std::unexpected<Error> still_locked() { return fail(Errc::timed_out, "the lock did not become free in time"); }

}  // namespace

std::optional<Lock> FileLocks::own_conflict(const Lock& wanted) const {
    const auto found = std::ranges::find_if(locks_, [&](const Lock& held) {
        return !posix::have_same_owner(held, wanted) && posix::collide(held, wanted);
    });
    return found == locks_.end() ? std::nullopt : std::optional(*found);
}

bool FileLocks::has_locks(const Lock& owner) const {
    return std::ranges::any_of(locks_, [&](const Lock& held) { return posix::have_same_owner(held, owner); });
}

Task<Result<>> FileLocks::replace(OpenFile& file, posix::Locks locks) {
    // The file may let go of it while this waits.
    const std::shared_ptr<Tenure> tenure = file.tenure();  // NOLINT(performance-unnecessary-copy-initialization)
    const bool stays_here = file.is_exclusive();
    if (tenure && !stays_here) {
        const Result<Outcome> outcome =
            co_await tenure->io.session().submit(SetLocks{file.inode(), locks}, ChangeQueue::prompt, never);
        if (!tenure->io.session().is_lost()) CO_TRY(outcome);
    }
    if (!tenure || tenure->io.session().is_lost()) co_return Session::lost();
    locks_ = std::move(locks);
    unpublished_ = stays_here;
    changed_.notify();
    co_return {};
}

// It runs apart from its caller, so that a lock which is granted too late is given back.
Task<> FileLocks::attempt(std::shared_ptr<OpenFile> file, Lock wanted, Later<Result<>> result, Later<bool> heard) {
    const std::weak_ptr<Tenure> asked_under = file->tenure();
    const Semaphore::Permit turn = co_await changing_.acquire();
    const posix::Locks before = locks_;
    const posix::Locks after = posix::with_lock(before, wanted);
    if (after == before) co_return result.set({});
    if (wanted.mode != LockMode::none && heard.ready()) co_return;
    // The lease has ended meanwhile, and the next one may not have its hold yet.
    if (wanted.mode != LockMode::none && asked_under.lock() != file->tenure()) co_return result.set(Session::lost());
    if (own_conflict(wanted)) co_return result.set(fail(Errc::would_block, "another owner has the lock"));
    if (after.size() > max_locks)
        co_return result.set(fail(Errc::too_many_locks, "a client may have at most {} locks on a file", max_locks));

    const Result<> replaced = co_await replace(*file, after);

    result.set(replaced);
    if (replaced && wanted.mode != LockMode::none && !co_await heard.get_or(never, false))
        std::ignore = co_await replace(*file, before);
}

Task<Result<>> FileLocks::try_set(OpenFile& file, Lock wanted, Deadline deadline) {
    const Later<Result<>> result;
    const Later<bool> heard;
    const ScopeExit leave([&] { heard.set(false); });
    file.table().tasks.spawn(attempt(file.shared_from_this(), wanted, result, heard));
    const std::optional<Result<>> outcome = co_await result.get(deadline);
    heard.set(outcome.has_value());
    if (!outcome) co_return Session::unanswered();
    co_return *outcome;
}

// What went with the lease needs no unlocking, but others can have it only once the masters have cleared that lease
// away. They grant the next one no sooner.
Task<Result<>> FileLocks::unlock(OpenFile& file, Lock wanted, Deadline deadline) {
    const Result<> outcome = has_locks(wanted) ? co_await try_set(file, wanted, deadline) : Result<>();
    if (!failed_with(outcome, Errc::lease_lost)) CO_TRY(outcome);
    if (losses_ > 0) CO_TRY(co_await file.table().lease.await_successor(deadline));
    co_return {};
}

Task<Result<>> FileLocks::await_chance(OpenFile& file, Lock wanted, Deadline deadline) {
    if (own_conflict(wanted)) co_return co_await changed_.wait(deadline) ? Result<>() : still_locked();
    const std::shared_ptr<Tenure> tenure = CO_TRY(co_await file.ready(Access::read, deadline));
    const auto found =
        co_await tenure->io.session().call(FindLock{.inode = file.inode(), .wanted = wanted, .wait = true}, deadline);
    if (failed_with(found, Errc::timed_out)) co_return still_locked();
    if (!failed_with(found, Errc::lease_lost)) CO_TRY(found);
    co_return {};
}

Task<Result<>> FileLocks::set(OpenFile& file, const HeldFile* through, Lock wanted, Blocking blocking, Check check,
                              Deadline deadline) {
    const Owner owner{wanted.family, wanted.owner};
    const ScopeExit tidy([&] {
        if (!has_locks(wanted)) handles_.erase(owner);
    });
    if (wanted.mode == LockMode::none) co_return co_await unlock(file, wanted, deadline);

    const Loop& loop = file.table().context.env.loop;
    for (bool first = true;;) {
        CO_TRY(co_await file.ready(Access::read, deadline));
        CO_TRY(check());
        const Result<> outcome = co_await try_set(file, wanted, deadline);
        if (outcome) handles_[owner] = through;
        if (failed_with(outcome, Errc::lease_lost)) continue;
        if (!failed_with(outcome, Errc::would_block)) co_return outcome;
        // As on Linux. Two who both want to turn a shared lock into an exclusive one would otherwise wait for ever.
        if (wanted.family == LockFamily::flock && has_locks(wanted))
            CO_TRY(co_await unlock(file, {wanted.family, wanted.owner}, deadline));
        if (blocking == Blocking::yes) {
            CO_TRY(co_await await_chance(file, wanted, deadline));
        } else if (!std::exchange(first, false) || wanted.family != LockFamily::flock || own_conflict(wanted) ||
                   !co_await await_chance(file, wanted, std::min(deadline, loop.after(close_delay)))) {
            co_return outcome;
        }
    }
}

Task<Result<std::optional<Lock>>> FileLocks::find(OpenFile& file, Lock wanted, Deadline deadline) {
    for (;;) {
        // Locks that are going with a handle that has just been closed go first.
        co_await next_turn();
        if (!co_await changing_.acquire(1, deadline)) co_return Session::unanswered();
        const std::shared_ptr<Tenure> tenure = CO_TRY(co_await file.ready(Access::read, deadline));
        if (const std::optional<Lock> own = own_conflict(wanted); own || file.is_exclusive()) co_return own;
        auto found = co_await tenure->io.session().call(FindLock{.inode = file.inode(), .wanted = wanted}, deadline);
        if (!failed_with(found, Errc::lease_lost)) co_return found;
    }
}

void FileLocks::release(OpenFile& file, const HeldFile* through) {
    std::erase_if(handles_, [&](const auto& entry) {
        if (entry.second != through) return false;
        file.table().tasks.spawn(attempt(file.shared_from_this(), {entry.first.first, entry.first.second}, {}, {}));
        return true;
    });
}

Task<> FileLocks::publish(OpenFile& file) {
    const Semaphore::Permit turn = co_await changing_.acquire();
    if (unpublished_) std::ignore = co_await replace(file, locks_);
}

void FileLocks::clear() {
    locks_.clear();
    unpublished_ = false;
    handles_.clear();
    changed_.notify();
}

bool FileLocks::lose() {
    const bool had_locks = !locks_.empty();
    losses_ += had_locks ? 1 : 0;
    clear();
    return had_locks;
}

}  // namespace gabion::client
