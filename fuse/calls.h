#pragma once

#include <fuse_lowlevel.h>

#include "common/base/result.h"
#include "common/runtime/env.h"
#include "common/runtime/task_group.h"

namespace gabion::fuse {

/// One request of the kernel.
struct Call {
    fuse_req_t request = nullptr;
    Deadline deadline;

    /// The thread that waits for the answer. Valid until the request is answered.
    [[nodiscard]] const fuse_ctx& caller() const { return *fuse_req_ctx(request); }

    void succeed() const { fuse_reply_err(request, 0); }
};

/// The work for one Call. It either answers the request as its last step, or fails and leaves that to Calls.
/// Errc::stale becomes ESTALE, which has the kernel walk the path again.
using Answer = Task<Result<>>;

/// Whether a call that is given up may still take effect. If so, its caller must not be told to try again.
enum class Effect : std::uint8_t { none, may_land };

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
