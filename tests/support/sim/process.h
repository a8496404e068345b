#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/runtime/env.h"
#include "common/runtime/task_group.h"
#include "common/transport/network.h"
#include "tests/support/sim/clock.h"
#include "tests/support/sim/dice.h"
#include "tests/support/sim/disk.h"

namespace gabion::sim {

class World;

/// One loop, with its own clock, randomness, key, log and disk. It outlasts its crashes; what it runs does not.
class Process {
public:
    Process(World& world, std::string name, const PublicKey& key);

    World& world() { return world_; }
    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] const PublicKey& key() const { return key_; }

    Env env();
    Loop& loop() { return loop_; }
    SimClock& clock() { return clock_; }
    SimDisk& disk() { return disk_; }
    Network& network() { return *network_; }

    /// Starts a task that runs until it ends or the process crashes.
    void spawn(Task<> task);

    /// Holds `object` until the process crashes. Objects go after the tasks, the last one kept first.
    template <class T>
    T& keep(std::unique_ptr<T> object) {
        T& kept = *object;
        objects_.emplace_back(std::move(object));
        return kept;
    }

    /// Destroys every task and kept object, and nothing that their destructors send leaves the process. Whatever else
    /// has tasks on the loop, or the Store open, must be destroyed first. A process cannot crash itself.
    /// One that is down already can still lose power.
    void crash(Crash how);

    /// Brings a crashed process up again, with no tasks and a new steady clock.
    void restart();

    /// As SIGSTOP and SIGCONT: clocks run on, disk operations finish and frames queue up.
    void pause();
    void resume();

    [[nodiscard]] bool alive() const { return alive_; }
    [[nodiscard]] bool paused() const { return paused_; }
    [[nodiscard]] bool powered() const { return powered_; }

    /// Adds a line to the trace, under this process's name.
    void say(std::string_view line);

private:
    friend class World;

    /// In true time, or Duration::max() if it has nothing to do.
    Duration next_turn_at(Duration now) {
        if (paused_) return Duration::max();
        if (loop_.has_ready()) return std::max(now, busy_until_);
        if (loop_.next_timer() != timer_) convert_timer();
        return std::max({now, busy_until_, timer_in_true_time_});
    }
    void convert_timer();
    void take_turn();
    void destroy_everything();

    World& world_;
    std::string name_;
    PublicKey key_;
    bool alive_ = true;
    bool paused_ = false;
    bool powered_ = true;
    bool in_turn_ = false;
    Duration busy_until_{};
    Deadline timer_ = never;
    Duration timer_in_true_time_ = Duration::max();

    SimClock clock_;
    Loop loop_;
    Dice random_;
    SimDisk disk_;
    std::unique_ptr<Network> network_;
    std::vector<std::shared_ptr<void>> objects_;
    TaskGroup tasks_;
};

}  // namespace gabion::sim
