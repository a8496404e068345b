#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "common/runtime/sync.h"
#include "tests/sim/harness/plan.h"

namespace gabion::sim {

/// What the workloads and the faults of one run share, outside the simulated network.
class Stage {
public:
    Stage(World& world, Plan plan) : world_(world), plan_(std::move(plan)) {}

    World& world() { return world_; }
    Dice& dice() { return world_.dice(); }
    [[nodiscard]] const Plan& plan() const { return plan_; }

    /// True time, but never the same twice, so that histories keep the order of what happens in one turn.
    Duration stamp() { return last_stamp_ = std::max(last_stamp_ + 1ns, world_.now()); }

    /// Never 0, and never the same twice.
    std::uint64_t new_number() { return ++last_number_; }

    /// Fails the run. Only the first reason is kept.
    void object(const std::string& reason) {
        world_.trace().say("checker", reason);
        if (!objection_) objection_ = reason;
    }
    [[nodiscard]] const std::optional<std::string>& objection() const { return objection_; }

    /// Clients mostly rest, which keeps a run cheap. A fault wakes them first, so that it finds calls under way.
    Wait rest_until(Deadline deadline) { return stirred_.wait(deadline); }
    void stir() { stirred_.notify(); }

    void stop() {
        stopping_ = true;
        stir();
    }
    [[nodiscard]] bool stopping() const { return stopping_; }

private:
    World& world_;
    Plan plan_;
    Duration last_stamp_{};
    std::uint64_t last_number_ = 0;
    std::optional<std::string> objection_;
    bool stopping_ = false;
    Signal stirred_;
};

}  // namespace gabion::sim
