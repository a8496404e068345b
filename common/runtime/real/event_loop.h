#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "common/runtime/env.h"
#include "common/runtime/task_group.h"

namespace asio {
class io_context;
}

namespace gabion {

/// Drives a Loop with Asio, on the real clock. Only `post` may be called from another thread.
class EventLoop {
public:
    EventLoop();
    ~EventLoop();

    Loop& loop();
    Random& random();
    asio::io_context& io();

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

    /// Returns on SIGINT or SIGTERM.
    Task<> termination();

private:
    struct Impl;
    std::unique_ptr<Impl> impl_;
};

/// Waits for a descriptor that somebody else owns and reads.
class ReadWatch {
public:
    ReadWatch(EventLoop& loop, int descriptor);
    ~ReadWatch();

    /// Returns once the descriptor is readable or has failed, and sometimes for no reason.
    Task<> readable();

private:
    struct Impl;
    std::unique_ptr<Impl> impl_;
};

}  // namespace gabion
