#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "common/runtime/sync.h"
#include "tests/sim/check/lapses.h"
#include "tests/sim/harness/plan.h"

namespace gabion::sim {

/// What the workloads and the faults of one run share, outside the simulated network.
class Stage {
public:
    Stage(World& world, Plan plan) : world_(world), plan_(std::move(plan)) {
        world.trace().watch([this](std::string_view who, std::string_view words) { overhear(who, words); });
    }
    Stage(const Stage&) = delete;
    Stage& operator=(const Stage&) = delete;
    ~Stage() { world_.trace().watch(nullptr); }

    World& world() { return world_; }
    Dice& dice() { return world_.dice(); }
    [[nodiscard]] const Plan& plan() const { return plan_; }

    /// True time, but never the same twice, so that histories keep the order of what happens in one turn.
    Duration stamp() { return last_stamp_ = std::max(last_stamp_ + 1ns, world_.now()); }

    /// Never 0, and never the same twice.
    std::uint64_t new_number() { return ++last_number_; }

    /// Gives the number by which histories know this life of the client.
    std::uint64_t new_life(const Process& client) { return lives_[client.name()] = new_number(); }

    /// The client has crashed, or lost its lease.
    void note_lapse(std::string_view client) {
        if (const auto life = lives_.find(client); life != lives_.end()) lapses_.saw_lapse(life->second, stamp());
    }
    Lapses& lapses() { return lapses_; }

    /// Yields who next reaches one of the probes, or nothing if the deadline comes first.
    Task<std::optional<std::string>> await_probe(const std::vector<std::string_view>& probes, Deadline deadline) {
        const Later<std::string> who;
        for (const std::string_view probe : probes) awaited_.emplace(probe, who);
        return who.get(deadline);
    }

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
    void overhear(std::string_view who, std::string_view words) {
        if (words == "client began a new lease") {
            note_lapse(who);
            if (plan_.flawless()) object(fmt::format("{} lost its lease", who));
        }
        // Only a bug has a streamed change refused, and no seed destroys every copy of a log.
        if (words.starts_with("error: ") &&
            (words.contains("refused a change") || words.contains("logged was refused") ||
             words.contains("lost with its log"))) {
            object(fmt::format("{} logged an {}", who, words));
        }
        while (const auto awaited = awaited_.extract(words)) awaited.mapped().set(std::string(who));
    }

    World& world_;
    Plan plan_;
    Duration last_stamp_{};
    std::uint64_t last_number_ = 0;
    std::optional<std::string> objection_;
    std::map<std::string, std::uint64_t, std::less<>> lives_;
    Lapses lapses_;
    std::multimap<std::string_view, Later<std::string>> awaited_;
    bool stopping_ = false;
    Signal stirred_;
};

}  // namespace gabion::sim
