#include "common/runtime/task_group.h"

namespace gabion {

/// The outermost coroutine of a spawned task. It frees itself when it ends.
struct TaskGroup::Member {
    struct promise_type : Link {
        Member get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        static std::suspend_always initial_suspend() noexcept { return {}; }
        static std::suspend_never final_suspend() noexcept { return {}; }
        static void return_void() {}
        [[noreturn]] static void unhandled_exception() noexcept { std::terminate(); }

        Loop* loop = nullptr;
        Waiter start;
    };

    std::coroutine_handle<promise_type> coroutine;
};

TaskGroup::Member TaskGroup::run(Task<> task) {
    co_await task;
    emptied_.notify();
}

void TaskGroup::spawn(Task<> task) {
    const auto coroutine = run(std::move(task)).coroutine;
    auto& promise = coroutine.promise();
    promise.loop = &loop_;
    members_.push_back(promise);
    promise.start.suspend(loop_, coroutine, never);
    promise.start.wake();
}

void TaskGroup::cancel() {
    while (!empty()) {
        auto& promise = static_cast<Member::promise_type&>(*members_.next());
        std::coroutine_handle<Member::promise_type>::from_promise(promise).destroy();
    }
    emptied_.notify();
}

Task<> TaskGroup::join() {
    while (!empty()) co_await emptied_.wait();
}

}  // namespace gabion
