#pragma once

#include <fuse_lowlevel.h>

#include "common/base/result.h"
#include "common/runtime/env.h"
#include "common/runtime/task_group.h"
#include "common/wire/files.h"

namespace gabion::fuse {

/// One request of the kernel.
struct Call {
    fuse_req_t request = nullptr;
    Deadline deadline;
    fuse_ino_t node = 0;    ///< What the request is about, or the directory of its name.
    fuse_ctx caller{};      ///< The thread that waits for the answer, with the ids that count for it.
    bool squashed = false;  ///< The kernel took the caller for root, but it counts as nobody.

    [[nodiscard]] bool is_root() const { return caller.uid == 0; }

    /// The kernel goes by the owner that it last heard of, however long ago, so it may let a former owner through.
    [[nodiscard]] Result<> check_acts_as_owner(const Attributes& inode) const;

    /// Whether the inode is setgid to a group that the caller is not in.
    [[nodiscard]] bool lacks_setgid_group(const Attributes& inode) const;

    void succeed() const { fuse_reply_err(request, 0); }
};

/// The work for one Call. It either answers the request as its last step, or fails and leaves that to Calls.
/// Errc::stale becomes ESTALE, which has the kernel walk the path again.
using Answer = Task<Result<>>;

/// Whether a call that is given up may still take effect. If so, its caller must not be told to try again.
enum class Effect : std::uint8_t { none, may_land };

/// A value from the thread's /proc/ID/status, or nothing if the thread is gone. Of the files that tell about a thread,
/// only that one takes no lock that the thread may be holding while it waits for us.
std::string thread_status(pid_t thread, std::string_view label);

/// For a wait that the program asked for: yields nothing, and cancels `wait`, as soon as the caller gets a signal.
Task<std::optional<Result<>>> until_interrupted(Loop& loop, fuse_req_t request, Task<Result<>> wait);

/// Runs each request as a task, and sees to it that the request is answered even if the cluster is not there.
class Calls {
public:
    explicit Calls(const Env& env) : log_(env.log), loop_(env.loop), tasks_(env.loop) {}

    void start(fuse_req_t request, Effect effect, Answer answer);

    /// Refuses new requests from now on. Those under way get a moment to finish, and are then given up.
    Task<> stop();

private:
    Task<> supervise(fuse_req_t request, Effect effect, Answer answer);
    [[nodiscard]] bool should_give_up(fuse_req_t request, Duration stall) const;
    void refuse(fuse_req_t request, const Error& error) const;

    Log log_;
    Loop& loop_;
    bool stopped_ = false;
    TaskGroup tasks_;
};

}  // namespace gabion::fuse
