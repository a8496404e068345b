#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "common/runtime/sync.h"
#include "common/runtime/task.h"

namespace gabion {

/// Owns tasks that run alongside their spawner, and cancels those that are left when it is destroyed. Declare it as
/// its owner's last member, so that the tasks go before what they use. A task must not destroy its own group.
class TaskGroup {
public:
    explicit TaskGroup(Loop& loop) : loop_(loop) {}
    ~TaskGroup() { cancel(); }

    /// Tasks start on a later turn of the loop, in the order they were spawned.
    void spawn(Task<> task);

    void cancel();
    Task<> join();
    [[nodiscard]] bool empty() const { return members_.alone(); }

private:
    struct Member;
    Member run(Task<> task);

    Loop& loop_;
    Link members_;
    Signal emptied_;
};

/// Runs the tasks side by side, and yields their results in the same order.
template <class T>
Task<std::vector<T>> all_of(Loop& loop, std::vector<Task<T>> tasks) {
    std::vector<std::optional<T>> slots(tasks.size());
    TaskGroup group(loop);
    const auto fill = [](Task<T> task, std::optional<T>& slot) -> Task<> { slot.emplace(co_await task); };
    for (std::size_t index = 0; index < tasks.size(); ++index) group.spawn(fill(std::move(tasks[index]), slots[index]));
    co_await group.join();
    std::vector<T> results;
    results.reserve(slots.size());
    for (auto& slot : slots) results.push_back(std::move(*slot));
    co_return results;
}

}  // namespace gabion
