#pragma once

#include "common/posix/locks.h"
#include "libclient/core.h"
#include "libclient/lease/session.h"

namespace gabion::client {

class HeldFile;
class OpenFile;

/// This client's locks on one file. Its own owners are kept apart here, and other clients' by the masters, who get the
/// whole set with each change. Under an exclusive delegation there are no others, so they are told only when it ends.
class FileLocks {
public:
    /// Asked just before a lock is taken.
    using Check = std::function<Result<>()>;

    Task<Result<>> set(OpenFile& file, const HeldFile* through, Lock wanted, Blocking blocking, Check check,
                       Deadline deadline);
    Task<Result<std::optional<Lock>>> find(OpenFile& file, Lock wanted, Deadline deadline);

    /// Removes the locks of the owners that last locked through that handle.
    void release(OpenFile& file, const HeldFile* through);

    /// Tells the masters what they have not heard.
    Task<> publish(OpenFile& file);

    /// For a hold that has been given up, and its locks with it.
    void clear();

    /// Forgets all, and says whether there were any.
    bool lose();
    [[nodiscard]] std::uint64_t losses() const { return losses_; }

private:
    using Owner = std::pair<LockFamily, std::uint64_t>;

    [[nodiscard]] std::optional<Lock> own_conflict(const Lock& wanted) const;
    [[nodiscard]] bool has_locks(const Lock& owner) const;
    Task<Result<>> try_set(OpenFile& file, Lock wanted, Deadline deadline);
    Task<Result<>> unlock(OpenFile& file, Lock wanted, Deadline deadline);
    Task<> attempt(std::shared_ptr<OpenFile> file, Lock wanted, Later<Result<>> result, Later<bool> heard);
    Task<Result<>> replace(OpenFile& file, posix::Locks locks);
    Task<Result<>> await_chance(OpenFile& file, Lock wanted, Deadline deadline);

    posix::Locks locks_;
    std::map<Owner, const HeldFile*> handles_;
    bool unpublished_ = false;
    std::uint64_t losses_ = 0;
    Semaphore changing_;
    Signal changed_;
};

}  // namespace gabion::client
