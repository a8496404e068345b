#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>

#include "common/runtime/task_group.h"
#include "libclient/core.h"
#include "tests/sim/check/call.h"
#include "tests/sim/harness/kernel.h"

namespace gabion::sim {

struct Request {
    std::string what;      ///< For the trace. Its first word also names probes.
    Call* call = nullptr;  ///< Where to record its times and its effect.
    /// Errors that are answers. The actor adds those that the run's faults can cause, and objects to any other.
    std::function<bool(Errc)> expected;
    /// For a call that waits for other clients: its deadline. It is not held to the limit on stalls.
    std::optional<Duration> wait;
    bool patient = false;  ///< It gets no short deadline, and is not cancelled.
    InodeId changes{};     ///< The scope, in the kernel's cache, of what it may change.
};

enum class Part : std::uint8_t {
    worker,
    auditor,  ///< Comes after the healing. Its calls must succeed, but may wait for a dead client's lease.
};

/// One life of one client. Every call goes through it, to be timed and judged.
class Actor {
public:
    Actor(Stage& stage, Process& process, Part part)
        : stage_(stage), process_(process), part_(part), number_(stage.new_life(process)) {}

    /// Tries until it gets through.
    Task<> connect(SimCluster& cluster);
    Task<> disconnect();
    Task<> sync();

    Stage& stage() { return stage_; }
    Dice& dice() { return stage_.dice(); }
    Process& process() { return process_; }
    client::Core& core() { return *core_; }
    Kernel& kernel() { return *kernel_; }
    [[nodiscard]] std::uint64_t number() const { return number_; }

    /// Whether faults may make its calls fail.
    [[nodiscard]] bool troubled() const { return part_ == Part::worker && !stage_.plan().flawless(); }

    /// Awaits `start(deadline)`. Calls start in the order they are awaited. A cancelled one has an unknown outcome.
    template <class Start>
    std::invoke_result_t<Start, Deadline> call(Request request, Start start);

    Task<> rest(Duration longest = 4s);
    Task<> rest_now_and_then();

private:
    struct Terms {
        Deadline deadline = never;
        Deadline cancellation = never;
    };

    Terms draw_terms(const Request& request);
    void judge(const Request& request, const Terms& terms, const Error* error);
    [[nodiscard]] bool may_fail_with(Errc code) const;

    Stage& stage_;
    Process& process_;
    Part part_;
    std::uint64_t number_;
    std::optional<Kernel> kernel_;
    std::unique_ptr<client::Core> core_;
};

template <class Start>
std::invoke_result_t<Start, Deadline> Actor::call(Request request, Start start) {
    Call unrecorded;
    if (request.call == nullptr) request.call = &unrecorded;
    const Terms terms = draw_terms(request);
    std::optional<decltype(start(never).await_resume())> result;
    Signal ended;
    const auto attempt = [&]() -> Task<> {
        process_.say("> " + request.what);
        request.call->start = stage_.stamp();
        result.emplace(co_await start(terms.deadline));
        request.call->end = stage_.stamp();
        ended.notify();
    };
    TaskGroup group(process_.loop());
    if (request.changes != InodeId{}) kernel_->begin_change(request.changes);
    group.spawn(attempt());
    co_await ended.wait(terms.cancellation);
    group.cancel();
    if (request.changes != InodeId{}) kernel_->end_change(request.changes);
    if (!result) {
        request.call->end = stage_.stamp();
        result.emplace(fail(Errc::outcome_unknown, "cancelled"));
    }
    judge(request, terms, *result ? nullptr : &result->error());
    co_return std::move(*result);
}

}  // namespace gabion::sim
