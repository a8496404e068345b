#include "tests/support/sim/world.h"

#include <algorithm>
#include <tuple>

namespace gabion::sim {

World::World(std::uint64_t seed, Verbosity verbosity) : dice_(seed), trace_(now_, verbosity), fabric_(*this) {}

World::~World() {
    for (const auto& process : processes_) process->destroy_everything();
}

PublicKey World::make_key() {
    PublicKey key;
    dice_.fill(key.control);
    dice_.fill(key.data);
    return key;
}

Process& World::add_process(std::string name, std::optional<PublicKey> key) {
    if (!key) key = make_key();
    return *processes_.emplace_back(std::make_unique<Process>(*this, std::move(name), *key));
}

bool World::later(const Event& left, const Event& right) {
    return std::tie(left.time, left.serial) > std::tie(right.time, right.serial);
}

void World::after(Duration delay, std::move_only_function<void()> action) {
    GABION_ASSERT(delay >= 0s);
    events_.push_back({now_ + delay, next_serial_++, std::move(action)});
    std::ranges::push_heap(events_, later);
}

bool World::step(Duration end) {
    Duration time = events_.empty() ? Duration::max() : events_.front().time;
    Process* next = nullptr;
    for (const auto& process : processes_) {
        if (const Duration due = process->next_turn_at(now_); due < time) {
            time = due;
            next = process.get();
        }
    }
    if (time > end) return false;
    now_ = time;
    ++steps_;
    if (next != nullptr) {
        next->take_turn();
        return true;
    }
    std::ranges::pop_heap(events_, later);
    auto action = std::move(events_.back().action);
    events_.pop_back();
    action();
    return true;
}

bool World::run_until(const std::function<bool()>& condition, Duration limit) {
    const Duration end = now_ + limit;
    while (!condition()) {
        if (!step(end)) {
            now_ = end;
            return condition();
        }
    }
    return true;
}

void World::run_for(Duration time) {
    run_until([] { return false; }, time);
}

void World::run(Process& process, Task<> task, Duration limit) {
    bool ended = false;
    process.spawn([](Task<> inner, bool& flag) -> Task<> {
        co_await inner;
        flag = true;
    }(std::move(task), ended));
    if (run_until([&] { return ended; }, limit)) return;
    // The task refers to the stack that is about to unwind.
    process.destroy_everything();
    throw Stuck(fmt::format("a task of {} did not end within {} s", process.name(), seconds_text(limit)));
}

}  // namespace gabion::sim
