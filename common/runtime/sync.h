#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>

#include "common/runtime/task.h"

// Ways for the coroutines of one loop to wait for each other. None is for use across threads.
namespace gabion {

/// A condition variable. It keeps no memory of past notifications, so check the condition before waiting.
class Signal {
public:
    Wait wait(Deadline deadline = never) { return {&waiters_, deadline}; }

    /// Yields whether `condition` holds, once it does or the deadline has passed.
    template <class Condition>
    Task<bool> until(Condition condition, Deadline deadline = never) {
        while (!condition()) {
            if (!co_await wait(deadline)) co_return condition();
        }
        co_return true;
    }

    /// Wakes every waiter, in the order they came.
    void notify() {
        while (!waiters_.alone()) static_cast<Waiter*>(waiters_.next())->wake();
    }

private:
    Link waiters_;
};

/// A value that arrives later. Copies share it, so either side may be cancelled without harming the other.
template <class T>
class Later {
public:
    /// Only the first value counts.
    void set(T value) const {
        if (!state_->value) state_->value.emplace(std::move(value));
        state_->arrived.notify();
    }

    [[nodiscard]] bool ready() const { return state_->value.has_value(); }

    /// A copy of the value, or nothing if the deadline came first.
    [[nodiscard]] Task<std::optional<T>> get(Deadline deadline) const { return await(state_, deadline); }

    /// A copy of the value, or `otherwise` if the deadline came first.
    [[nodiscard]] Task<T> get_or(Deadline deadline, T otherwise) const {
        std::optional<T> value = co_await get(deadline);
        co_return value ? std::move(*value) : std::move(otherwise);
    }

private:
    struct State {
        std::optional<T> value;
        Signal arrived;
    };

    static Task<std::optional<T>> await(std::shared_ptr<State> state, Deadline deadline) {
        if (!state->value) co_await state->arrived.wait(deadline);
        co_return state->value;
    }

    std::shared_ptr<State> state_ = std::make_shared<State>();
};

/// Hands out a limited amount, first come first served. With a capacity of one it is a mutex.
/// It must outlive its permits.
class Semaphore {
public:
    class Permit {
    public:
        Permit() = default;
        Permit(Permit&& other) noexcept : owner_(std::exchange(other.owner_, nullptr)), amount_(other.amount_) {}
        Permit& operator=(Permit other) noexcept;
        ~Permit();

        explicit operator bool() const { return owner_ != nullptr; }

    private:
        friend class Semaphore;
        Permit(Semaphore& owner, std::uint64_t amount);

        Semaphore* owner_ = nullptr;
        std::uint64_t amount_ = 0;
    };

    explicit Semaphore(std::uint64_t capacity = 1) : capacity_(capacity) {}

    /// An empty permit if the deadline came first. More than the capacity is granted once nothing else is held.
    Task<Permit> acquire(std::uint64_t amount = 1, Deadline deadline = never);

    /// An empty permit if the caller would have to wait.
    Permit try_acquire(std::uint64_t amount = 1);

    [[nodiscard]] bool idle() const { return held_ == 0 && queue_.empty(); }

private:
    [[nodiscard]] bool fits(std::uint64_t amount) const { return held_ == 0 || held_ + amount <= capacity_; }
    void wake_first();

    std::uint64_t capacity_;
    std::uint64_t held_ = 0;
    std::list<Signal> queue_;
};

/// A mutex for each key, kept only while somebody holds or awaits it.
template <class Key>
class KeyedMutex {
public:
    struct Guard {
        std::shared_ptr<Semaphore> mutex;
        Semaphore::Permit permit;
    };

    /// The guard's permit is empty if the deadline came first.
    Task<Guard> lock(Key key, Deadline deadline = never) {
        std::shared_ptr<Semaphore> mutex = mutexes_[key].lock();
        if (!mutex) {
            mutex = {new Semaphore, [this, key](const Semaphore* unused) {
                         mutexes_.erase(key);
                         delete unused;
                     }};
            mutexes_[key] = mutex;
        }
        Semaphore::Permit permit = co_await mutex->acquire(1, deadline);
        co_return Guard{std::move(mutex), std::move(permit)};
    }

    [[nodiscard]] bool locked(const Key& key) const { return mutexes_.contains(key); }

private:
    std::map<Key, std::weak_ptr<Semaphore>> mutexes_;
};

}  // namespace gabion
