#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <type_traits>

#include "common/runtime/env.h"
#include "common/runtime/task_group.h"

namespace asio {
class io_context;
}

namespace gabion {

class FileQueue;

/// Drives a Loop with Asio, on the real clock. Only `post` and `detach` may be called from another thread.
/// It does not survive `fork`. Destroying it waits for the file operations and worker jobs that have started.
class EventLoop {
public:
    EventLoop();
    ~EventLoop();

    Loop& loop();
    Random& random();
    asio::io_context& io();
    FileQueue& files();

    /// Runs everything on this loop, on the calling thread, until `task` ends.
    void run(Task<> task);

    template <class T>
    T run(Task<T> task) {
        std::optional<T> result;
        run([](Task<T> inner, std::optional<T>& slot) -> Task<> { slot.emplace(co_await inner); }(std::move(task),
                                                                                                  result));
        return std::move(*result);
    }

    /// Has `action` called on the loop's thread, in the order posted. It is dropped if the loop never runs again.
    void post(std::move_only_function<void()> action);

    /// Runs blocking `work` on a worker thread. It finishes even if the caller is cancelled, so it must own what it
    /// uses.
    Task<> offload(std::move_only_function<void()> work);

    /// Like `offload`, for work that has a result. Yields nothing if the deadline came first.
    template <class Work, class T = std::invoke_result_t<Work>>
    Task<std::optional<T>> compute(Work work, Deadline deadline) {
        const auto slot = std::make_shared<std::optional<T>>();
        const Later<bool> done = start([slot, work = std::move(work)]() mutable { slot->emplace(work()); });
        if (!co_await done.get(deadline)) co_return std::nullopt;
        co_return std::move(*slot);
    }

    template <class Work, class T = std::invoke_result_t<Work>>
    Task<T> compute(Work work) {
        co_return *co_await compute(std::move(work), never);
    }

    /// Runs and then destroys `work` on a worker thread, with nobody waiting for it.
    void detach(std::move_only_function<void()> work);

    /// Lets everything else that is ready run first, with no system call in between. This is the moment to hand the
    /// kernel what the turn has gathered.
    Wait end_of_turn();

    /// Returns on SIGINT or SIGTERM.
    Task<> termination();

private:
    Later<bool> start(std::move_only_function<void()> work);

    struct Impl;
    std::unique_ptr<Impl> impl_;
};

/// Waits for a descriptor that somebody else owns and reads. Waiting makes the descriptor non-blocking.
class ReadWatch {
public:
    ReadWatch(EventLoop& loop, int descriptor);
    ~ReadWatch();

    /// Returns once the descriptor is readable or has failed, and sometimes for no reason.
    Task<> readable();

    /// Makes a waiting `readable` return.
    void interrupt();

private:
    struct Impl;
    std::unique_ptr<Impl> impl_;
};

}  // namespace gabion
