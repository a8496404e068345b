#pragma once

#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

#include "common/runtime/loop.h"

namespace gabion {

namespace detail {

struct PromiseBase {
    struct Finish : std::suspend_always {
        template <class Promise>
        std::coroutine_handle<> await_suspend(std::coroutine_handle<Promise> self) noexcept {
            return self.promise().caller;
        }
    };

    static std::suspend_always initial_suspend() noexcept { return {}; }
    static Finish final_suspend() noexcept { return {}; }
    [[noreturn]] static void unhandled_exception() noexcept { std::terminate(); }

    Loop* loop = nullptr;
    std::coroutine_handle<> caller;
};

template <class T>
struct Promise : PromiseBase {
    void return_value(T result) { value.emplace(std::move(result)); }
    T take() { return std::move(*value); }

    std::optional<T> value;
};

template <>
struct Promise<void> : PromiseBase {
    static void return_void() {}
    static void take() {}
};

}  // namespace detail

/// A coroutine that starts when it is awaited, or spawned in a TaskGroup.
///
/// Cancellation is destruction: destroying a suspended task destroys its locals and the tasks it awaits, and none of
/// them runs again. So work that must finish belongs in the group of a longer-lived object, and whatever the kernel or
/// another thread still uses must be owned by the operation, not by the coroutine.
///
/// A reference parameter must outlive the task, so a spawned task takes values. A lambda that is a coroutine must
/// outlive its task too, since its captures live in the lambda.
template <class T = void>
class [[nodiscard]] Task {
public:
    struct promise_type : detail::Promise<T> {
        Task get_return_object() { return Task(std::coroutine_handle<promise_type>::from_promise(*this)); }
    };

    Task(Task&& other) noexcept : coroutine_(std::exchange(other.coroutine_, {})) {}
    Task& operator=(Task&&) = delete;
    ~Task() {
        if (coroutine_) coroutine_.destroy();
    }

    [[nodiscard]] bool await_ready() const noexcept { return false; }

    template <class Promise>
    std::coroutine_handle<> await_suspend(std::coroutine_handle<Promise> caller) noexcept {
        coroutine_.promise().loop = caller.promise().loop;
        coroutine_.promise().caller = caller;
        return coroutine_;
    }

    T await_resume() { return coroutine_.promise().take(); }

private:
    explicit Task(std::coroutine_handle<promise_type> coroutine) : coroutine_(coroutine) {}

    std::coroutine_handle<promise_type> coroutine_;
};

/// Suspends until woken from `list`, or until the deadline. Yields false if the deadline came first.
class [[nodiscard]] Wait {
public:
    Wait(Link* list, Deadline deadline) : list_(list), deadline_(deadline) {}

    [[nodiscard]] static bool await_ready() noexcept { return false; }

    template <class Promise>
    void await_suspend(std::coroutine_handle<Promise> coroutine) {
        waiter_.suspend(*coroutine.promise().loop, coroutine, deadline_);
        if (list_ != nullptr) list_->push_back(waiter_);
    }

    bool await_resume() const noexcept { return !waiter_.timed_out(); }  // NOLINT(modernize-use-nodiscard)

private:
    Link* list_;
    Deadline deadline_;
    Waiter waiter_;
};

inline Wait sleep_until(Deadline deadline) { return {nullptr, deadline}; }

/// Lets the driver poll for I/O, and everything that is ready run, before going on.
inline Wait next_turn() { return {nullptr, Instant::min()}; }

}  // namespace gabion
