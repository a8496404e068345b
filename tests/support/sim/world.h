#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/support/sim/dice.h"
#include "tests/support/sim/fabric.h"
#include "tests/support/sim/process.h"
#include "tests/support/sim/trace.h"

namespace gabion::sim {

/// Thrown when a task that a test waits for does not end.
struct Stuck : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Processes, their disks and the network between them, in one thread and in virtual time. All that happens follows
/// from the seed. Time passes only inside the `run` functions, which are for the test's own body, not for its tasks.
class World {
public:
    explicit World(std::uint64_t seed, Verbosity verbosity = verbosity_from_environment());
    World(const World&) = delete;
    World& operator=(const World&) = delete;
    ~World();

    /// True time since the world began. No process's clock shows it.
    [[nodiscard]] Duration now() const { return now_; }

    Dice& dice() { return dice_; }
    Trace& trace() { return trace_; }
    Fabric& fabric() { return fabric_; }

    /// Arbitrary bytes, since the simulated network compares keys and encrypts nothing.
    PublicKey make_key();

    /// A running process with no tasks and an empty disk. It has a key of its own unless it is given one.
    Process& add_process(std::string name, std::optional<PublicKey> key = {});

    /// Calls `action` from outside every process. Actions due at the same time are called in the order given.
    void after(Duration delay, std::move_only_function<void()> action);

    /// Yields whether `condition` came to hold before `limit` had passed.
    bool run_until(const std::function<bool()>& condition, Duration limit);
    void run_for(Duration time);

    /// Runs the world until `task` has ended in `process`. If it has not within `limit`, kills the process and throws.
    void run(Process& process, Task<> task, Duration limit = 1h);

    template <class T>
    T run(Process& process, Task<T> task, Duration limit = 1h) {
        std::optional<T> result;
        const auto fill = [](Task<T> inner, std::optional<T>& slot) -> Task<> { slot.emplace(co_await inner); };
        run(process, fill(std::move(task), result), limit);
        return std::move(*result);
    }

    /// Actions and turns of a loop so far.
    [[nodiscard]] std::uint64_t steps() const { return steps_; }

private:
    struct Event {
        Duration time;
        std::uint64_t serial;
        std::move_only_function<void()> action;
    };
    static bool later(const Event& left, const Event& right);

    /// Does the next thing, unless that is after `end`.
    bool step(Duration end);

    Duration now_{};
    std::uint64_t steps_ = 0;
    std::uint64_t next_serial_ = 0;
    Dice dice_;
    Trace trace_;
    Fabric fabric_;
    std::vector<std::unique_ptr<Process>> processes_;
    std::vector<Event> events_;  ///< A heap.
};

}  // namespace gabion::sim
