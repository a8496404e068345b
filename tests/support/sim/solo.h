#pragma once

#include <concepts>
#include <cstdint>
#include <utility>

#include "tests/support/sim/world.h"

namespace gabion::sim {

/// A world of one process with a disk, for unit tests. `run` blocks, so a test reads top to bottom:
///
///     Solo solo(seed);
///     auto file = solo.run(solo.disk().open("a", Opening::create)).value();
///     solo.spawn(keep_writing(file));
///     solo.run_for(3ms);
///     solo.crash(Crash::power_loss);
///     solo.run([&]() -> Task<> { EXPECT_TRUE(co_await recover(solo.disk())); });
///
/// Declare it before the objects that use it.
class Solo {
public:
    explicit Solo(std::uint64_t seed = 1) : world_(seed), process_(world_.add_process("solo")) {}

    World& world() { return world_; }
    Process& process() { return process_; }
    Env env() { return process_.env(); }
    Loop& loop() { return process_.loop(); }
    SimDisk& disk() { return process_.disk(); }
    Dice& dice() { return world_.dice(); }

    /// Runs a task to its end, and yields its result. Throws Stuck if it takes an hour of virtual time.
    template <class T>
    T run(Task<T> task) {
        return world_.run(process_, std::move(task));
    }

    /// The same for a lambda that is a coroutine.
    template <std::invocable Body>
    auto run(Body body) {
        return run(body());
    }

    /// Starts a task that runs alongside the others, until it ends or the process crashes.
    void spawn(Task<> task) { process_.spawn(std::move(task)); }
    void run_for(Duration time) { world_.run_for(time); }

    /// Crashes and restarts. First destroy whatever the test itself holds that has tasks or a Store. No time passes
    /// between the two, so it is all one crash.
    void crash(Crash how = Crash::power_loss) {
        process_.crash(how);
        process_.restart();
    }

private:
    World world_;
    Process& process_;
};

}  // namespace gabion::sim
