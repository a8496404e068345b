#pragma once

#include <sys/types.h>

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "common/runtime/task_group.h"
#include "libclient/core.h"

namespace gabion::fuse {

/// A system call is several requests: a lookup, then others that name the inode it found. Another client may remove
/// that inode in between. ESTALE makes the kernel walk the path again, but only once, so the second walk must not lose
/// the same race. Therefore the lookups of a thread that was told ESTALE hold on to what they find.
class SecondWalks {
public:
    struct Found {
        client::Stat stat;
        std::string target;                      ///< Of a symbolic link.
        std::unique_ptr<client::Handle> handle;  ///< Keeps a file alive.
    };

    SecondWalks(Loop& loop, client::Core& core) : loop_(loop), core_(core), timers_(loop) {}

    Task<Result<client::Stat>> lookup(pid_t thread, InodeId directory, std::string name, Deadline deadline);

    /// What the thread's last lookup held on to, if that was `inode`.
    [[nodiscard]] const Found* found(pid_t thread, InodeId inode) const;

    /// The error that makes the thread walk its path again.
    std::unexpected<Error> walk_again(pid_t thread);

    /// Passes on the result of a request about `inode`, but has the thread walk again if that inode has vanished.
    template <class T>
    Result<T> check(pid_t thread, InodeId inode, Result<T> result) {
        if (!failed_with(result, Errc::not_found) || misses_again(thread, inode)) return result;
        return walk_again(thread);
    }

    /// The thread's system call needs nothing held any longer.
    void finish(pid_t thread);

    void clear();

private:
    struct Walk {
        Instant expiry;
        InodeId missed{};
        std::optional<Found> found;
    };

    Walk& begin(pid_t thread);
    bool misses_again(pid_t thread, InodeId inode);
    Task<Result<Found>> hold(client::Stat stat, Deadline deadline);
    Task<> expire(pid_t thread);

    Loop& loop_;
    client::Core& core_;
    std::map<pid_t, Walk> walks_;
    TaskGroup timers_;
};

}  // namespace gabion::fuse
