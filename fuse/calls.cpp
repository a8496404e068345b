#include "fuse/calls.h"

#include <csignal>
#include <fstream>

namespace gabion::fuse {
namespace {

constexpr Duration check_period = 1s;

/// The kernel reports every signal, harmless ones too, and does not restart the call. A failover takes less than this,
/// so it fails no call even in a program that is full of timers.
constexpr Duration signal_patience = 6s;

/// Whether the thread was killed or is exiting, so that nobody will hear the answer. The kernel does not say: it sends
/// the same interrupt for every signal, and none for the closes of an exiting process, which cannot be killed either.
/// Of the files that tell, only `status` takes no lock that the thread may be holding while it waits for us.
bool is_dying(pid_t thread) {
    std::ifstream status(fmt::format("/proc/{}/status", thread));
    for (std::string line; std::getline(status, line);) {
        if (line == "FDSize:\t0") return true;
        if (constexpr std::string_view label = "SigPnd:"; line.starts_with(label)) {
            return (std::strtoull(&line[label.size()], nullptr, 16) & (1U << (SIGKILL - 1U))) != 0;
        }
    }
    return false;
}

}  // namespace

void Calls::start(fuse_req_t request, Effect effect, Answer answer) {
    if (stopped_) {
        fuse_reply_err(request, ENOTCONN);
        return;
    }
    tasks_.spawn(supervise(request, effect, std::move(answer)));
}

Task<> Calls::stop() {
    stopped_ = true;
    co_await tasks_.join();
}

Task<> Calls::supervise(fuse_req_t request, Effect effect, Answer answer) {
    std::optional<Result<>> result;
    Signal ended;
    const auto work = [&]() -> Task<> {
        result = co_await answer;
        ended.notify();
    };
    TaskGroup worker(loop_);
    worker.spawn(work());

    for (Duration stall = check_period;; stall += check_period) {
        co_await ended.wait(loop_.after(check_period));
        if (result) break;
        if (should_give_up(request, stall)) {
            fuse_reply_err(request, effect == Effect::may_land ? EIO : stopped_ ? ENOTCONN : EINTR);
            co_return;
        }
    }
    if (!*result) refuse(request, result->error());
}

bool Calls::should_give_up(fuse_req_t request, Duration stall) const {
    return stopped_ || (stall >= signal_patience && fuse_req_interrupted(request) != 0) ||
           is_dying(fuse_req_ctx(request)->pid);
}

void Calls::refuse(fuse_req_t request, const Error& error) const {
    const int number = error.code == Errc::stale ? ESTALE : to_errno(error.code);
    // These numbers do not tell the program what went wrong.
    if (number == EIO || number == ETIMEDOUT || number == EHOSTUNREACH) log_.warning("{}", error.message);
    fuse_reply_err(request, number);
}

}  // namespace gabion::fuse
