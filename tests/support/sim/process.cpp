#include "tests/support/sim/process.h"

#include <array>

#include "tests/support/sim/network.h"
#include "tests/support/sim/world.h"

namespace gabion::sim {

Process::Process(World& world, std::string name, const PublicKey& key)
    : world_(world),
      name_(std::move(name)),
      key_(key),
      clock_(world),
      loop_(clock_),
      random_(world.dice().roll()),
      disk_(*this),
      network_(make_network(*this)),
      tasks_(loop_) {}

Env Process::env() {
    const auto write = [this](LogLevel level, std::string_view line) {
        constexpr std::array levels{"info", "warning", "error"};
        say(fmt::format("{}: {}", levels.at(std::to_underlying(level)), line));
    };
    const auto probe = [this](std::string_view name) { world_.trace().probe(name_, name); };
    return {loop_, random_, *network_, Log(write, probe)};
}

void Process::say(std::string_view line) { world_.trace().say(name_, line); }

void Process::spawn(Task<> task) {
    GABION_ASSERT(alive_);
    tasks_.spawn(std::move(task));
}

void Process::crash(Crash how) {
    GABION_ASSERT(!in_turn_);
    say(how == Crash::kill ? "* is killed" : "* loses power");
    if (how == Crash::power_loss) powered_ = false;
    destroy_everything();
    const bool a_task_outlived_the_crash = loop_.has_ready() || loop_.next_timer() != never;
    GABION_ASSERT(!a_task_outlived_the_crash);
    disk_.crash(how);
}

void Process::destroy_everything() {
    alive_ = false;
    paused_ = false;
    tasks_.cancel();
    while (!objects_.empty()) objects_.pop_back();
}

void Process::restart() {
    GABION_ASSERT(!alive_);
    say("* restarts");
    alive_ = true;
    clock_.reboot();
    convert_timer();
    if (!std::exchange(powered_, true)) world_.fabric().retransmit();
}

void Process::pause() {
    if (!alive_) return;
    say("* is paused");
    paused_ = true;
}

void Process::resume() {
    if (std::exchange(paused_, false)) say("* goes on");
}

void Process::convert_timer() {
    timer_ = loop_.next_timer();
    timer_in_true_time_ = timer_ == never ? Duration::max() : clock_.true_time_of(timer_);
}

void Process::take_turn() {
    in_turn_ = true;
    loop_.run_ready();
    in_turn_ = false;
    // A turn takes time, so that a task that keeps calling next_turn() cannot stop the world's clock.
    busy_until_ = world_.now() + world_.dice().between(1us, 20us);
}

}  // namespace gabion::sim
