#pragma once

#include <gabion/client.h>

#include <atomic>
#include <future>
#include <memory>
#include <thread>
#include <type_traits>

#include "common/config/files.h"
#include "common/runtime/real/event_loop.h"
#include "common/transport/network.h"
#include "libclient/core.h"

namespace gabion::facade {

/// A client core and the thread that runs it. Users' objects share it, and the last of them ends it by joining that
/// thread, so nothing that runs there may own it.
class Session {
public:
    static Result<std::shared_ptr<Session>> connect(ClientConfig config, const ClientOptions& options);

    Session(const SecretKey& key, Duration timeout);
    Session(const Session&) = delete;
    Session& operator=(const Session&) = delete;
    ~Session();

    /// Runs the coroutine `work(deadline)` on the loop, and blocks until it yields. So it may refer to the caller's
    /// locals.
    template <class Work>
    auto call(Duration timeout, Work work) {
        std::promise<decltype(work(never).await_resume())> promise;
        auto future = promise.get_future();
        post([&] { spawn(fulfil(work(loop().after(timeout)), std::move(promise))); });
        return future.get();
    }

    Result<> sync(Duration timeout);

    /// As `sync`, when nobody is left to return a failure to.
    void sync_or_complain();

    std::uint64_t new_lock_owner() { return ++lock_owners_; }

    /// Actions run on the loop, in the order posted.
    void post(std::move_only_function<void()> action) { events_.post(std::move(action)); }

    // These are for the loop's thread.
    Loop& loop() { return events_.loop(); }
    client::Core& core() { return *core_; }
    void spawn(Task<> task) { calls_.spawn(std::move(task)); }

private:
    template <class T>
    static Task<> fulfil(Task<T> task, std::promise<T> promise) {
        promise.set_value(co_await task);
    }

    Task<> serve();

    Duration timeout_;
    std::atomic<std::uint64_t> lock_owners_ = 0;
    EventLoop events_;
    std::unique_ptr<Network> network_;
    std::unique_ptr<client::Core> core_;
    Later<bool> ended_;
    TaskGroup calls_{events_.loop()};
    std::thread thread_;
};

/// What File, Appender and Follower have in common: a handle that lives on a session's loop.
class Opened {
public:
    Opened(std::shared_ptr<Session> session, Duration timeout, std::string_view path,
           std::shared_ptr<client::Handle> handle)
        : session_(std::move(session)), timeout_(timeout), path_(path), handle_(std::move(handle)) {}
    Opened(const Opened&) = delete;
    Opened& operator=(const Opened&) = delete;
    ~Opened();

    /// As Session::call, for `work(handle, deadline)`. A failure names the path.
    template <class Work>
    auto call(Duration timeout, Work work) {
        using Step = std::invoke_result_t<Work, client::Handle&, Deadline>;
        return in_context(path_, session_->call(timeout, [&](Deadline deadline) -> Step {
            const std::shared_ptr<client::Handle> handle = handle_;
            if (!handle) co_return fail(Errc::closed, "the file has been closed");
            co_return co_await work(*handle, deadline);
        }));
    }

    template <class Work>
    auto call(Work work) {
        return call(timeout_, std::move(work));
    }

    [[nodiscard]] Session& session() const { return *session_; }
    [[nodiscard]] Duration timeout() const { return timeout_; }
    [[nodiscard]] const std::string& path() const { return path_; }

    // These are for the loop's thread. Calls that have begun keep the handle until they end.
    [[nodiscard]] client::Handle& handle() const { return *handle_; }
    void close() { handle_.reset(); }

private:
    std::shared_ptr<Session> session_;
    Duration timeout_;
    std::string path_;
    std::shared_ptr<client::Handle> handle_;
};

}  // namespace gabion::facade
