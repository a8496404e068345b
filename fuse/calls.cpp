#include "fuse/calls.h"

#include <linux/capability.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <filesystem>
#include <fstream>

#include "common/base/scope_exit.h"

namespace gabion::fuse {
namespace {

constexpr Duration check_period = 1s;

/// The kernel reports every signal, harmless ones too, and does not restart the call. A failover takes less than this,
/// so it fails no call even in a program that is full of timers.
constexpr Duration signal_patience = 6s;

Task<> deliver(Task<Result<>> work, std::optional<Result<>>& result, Signal& ended) {
    result = co_await work;
    ended.notify();
}

/// Whether the thread was killed or is exiting, so that nobody will hear the answer. The kernel does not say: it sends
/// the same interrupt for every signal, and none for the closes of an exiting process, which cannot be killed either.
bool is_dying(pid_t thread) {
    const std::uint64_t pending = std::strtoull(thread_status(thread, "SigPnd").c_str(), nullptr, 16);
    return (pending & (1U << (SIGKILL - 1U))) != 0 || thread_status(thread, "FDSize") == "0";
}

}  // namespace

// Anybody can have capabilities in a user namespace of their own.
Result<> Call::check_acts_as_owner(const Attributes& inode) const {
    if (is_root() || caller.uid == inode.uid) return {};
    const std::uint64_t capabilities = std::strtoull(thread_status(caller.pid, "CapEff").c_str(), nullptr, 16);
    std::error_code hidden;
    if (!squashed && (capabilities & (CAP_TO_MASK(CAP_CHOWN) | CAP_TO_MASK(CAP_FOWNER))) != 0 &&
        std::filesystem::equivalent(fmt::format("/proc/{}/ns/user", caller.pid), "/proc/self/ns/user", hidden)) {
        return {};
    }
    return fail(Errc::not_permitted, "only the owner may do that");
}

bool Call::lacks_setgid_group(const Attributes& inode) const {
    if ((inode.mode & S_ISGID) == 0 || caller.gid == inode.gid) return false;
    if (squashed) return true;
    std::vector<gid_t> groups(NGROUPS_MAX);
    groups.resize(std::clamp(fuse_req_getgroups(request, NGROUPS_MAX, groups.data()), 0, NGROUPS_MAX));
    return std::ranges::find(groups, inode.gid) == groups.end();
}

std::string thread_status(pid_t thread, std::string_view label) {
    const std::string start = fmt::format("{}:\t", label);
    std::ifstream status(fmt::format("/proc/{}/status", thread));
    for (std::string line; std::getline(status, line);) {
        if (line.starts_with(start)) return line.substr(start.size());
    }
    return {};
}

Task<std::optional<Result<>>> until_interrupted(Loop& loop, fuse_req_t request, Task<Result<>> wait) {
    std::optional<Result<>> result;
    Signal changed;
    fuse_req_interrupt_func(
        request, [](fuse_req_t, void* signal) { static_cast<Signal*>(signal)->notify(); }, &changed);
    const ScopeExit stop_listening([&] { fuse_req_interrupt_func(request, nullptr, nullptr); });
    TaskGroup worker(loop);
    worker.spawn(deliver(std::move(wait), result, changed));
    co_await changed.until([&] { return result || fuse_req_interrupted(request) != 0; });
    co_return result;
}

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
    TaskGroup worker(loop_);
    worker.spawn(deliver(std::move(answer), result, ended));

    for (Duration stall = check_period;; stall += check_period) {
        co_await ended.wait(loop_.after(check_period));
        if (result) break;
        if (should_give_up(request, stall)) {
            // The work may use the request as it is cancelled, and answering frees that.
            worker.cancel();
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
