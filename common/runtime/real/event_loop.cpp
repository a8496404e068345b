#include "common/runtime/real/event_loop.h"

#include <sys/timerfd.h>

#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/signal_set.hpp>
#include <csignal>
#include <mutex>
#include <system_error>
#include <vector>

#include "common/base/result.h"
#include "common/runtime/real/file_queue.h"
#include "common/runtime/real/system.h"
#include "common/runtime/real/workers.h"

namespace gabion {
namespace {

using Action = std::move_only_function<void()>;

/// Ends the loop's wait for I/O at a deadline. Asio's own timers stand still while the machine is suspended.
class Alarm {
public:
    explicit Alarm(asio::io_context& io) : timer_(io, create_timer()) {}

    /// Most deadlines are cancelled long before they come, so the alarm is never put off. Ringing
    /// once for nothing is cheaper than a system call for each request.
    void ring_by(Deadline deadline) {
        if (deadline >= set_for_) return;
        const auto seconds = std::chrono::floor<std::chrono::seconds>(deadline);
        const itimerspec setting{.it_value = {seconds.time_since_epoch().count(), (deadline - seconds).count()}};
        GABION_ASSERT(timerfd_settime(timer_.native_handle(), TFD_TIMER_ABSTIME, &setting, nullptr) == 0);
        if (std::exchange(set_for_, deadline) != never) return;
        timer_.async_wait(asio::posix::descriptor_base::wait_read, [this](std::error_code) { set_for_ = never; });
    }

private:
    static int create_timer() {
        const int timer = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC);
        if (timer < 0) throw std::system_error(errno, std::generic_category(), "cannot create a timer");
        return timer;
    }

    asio::posix::stream_descriptor timer_;
    Deadline set_for_ = never;
};

/// Actions from other threads. They are taken once a turn, so that a busy poster cannot starve the coroutines.
class Inbox {
public:
    explicit Inbox(asio::io_context& io) : io_(io) {}

    void add(Action action) {
        // Asio is called under the lock because the action may lead to the loop's destruction.
        const std::lock_guard lock(mutex_);
        if (waiting_.empty()) asio::post(io_, [this] { announced_ = true; });
        waiting_.push_back(std::move(action));
    }

    void deliver() {
        if (!std::exchange(announced_, false)) return;
        {
            const std::lock_guard lock(mutex_);
            taken_.swap(waiting_);
        }
        for (Action& action : taken_) std::exchange(action, nullptr)();
        taken_.clear();
    }

private:
    asio::io_context& io_;
    std::mutex mutex_;
    std::vector<Action> waiting_;
    std::vector<Action> taken_;
    bool announced_ = false;
};

}  // namespace

struct EventLoop::Impl {
    void wait_for_work() {
        if (loop.has_ready() || !turn_end.alone() || loop.next_timer() <= clock.now()) return;
        alarm.ring_by(loop.next_timer());
        io.run_one();
    }

    /// A timer fires only after a poll that began past its deadline, and after what that poll woke has run. So a
    /// process that was busy or paused reads the answers that came meanwhile before it gives up on them.
    void turn() {
        const Instant start = clock.now();
        io.poll();
        inbox.deliver();
        loop.resume_ready();
        while (!turn_end.alone()) static_cast<Waiter*>(turn_end.next())->wake();
        loop.resume_ready();
        loop.fire_timers(start);
    }

    SystemClock clock;
    SystemRandom random;
    Loop loop{clock};
    Link turn_end;
    asio::io_context io{1};
    asio::executor_work_guard<asio::io_context::executor_type> keep_waiting{io.get_executor()};
    Alarm alarm{io};
    Inbox inbox{io};
    Workers workers;
    std::unique_ptr<FileQueue> files;
};

EventLoop::EventLoop() : impl_(std::make_unique<Impl>()) {}

EventLoop::~EventLoop() {
    // What is still in flight calls back into this object: files are closed by workers, and workers post.
    impl_->files.reset();
    impl_->workers.finish();
}

Loop& EventLoop::loop() { return impl_->loop; }
Random& EventLoop::random() { return impl_->random; }
asio::io_context& EventLoop::io() { return impl_->io; }

FileQueue& EventLoop::files() {
    if (!impl_->files) impl_->files = make_file_queue(*this);
    return *impl_->files;
}

void EventLoop::run(Task<> task) {
    TaskGroup group(loop());
    group.spawn(std::move(task));
    while (!group.empty()) {
        impl_->wait_for_work();
        impl_->turn();
    }
}

void EventLoop::post(Action action) { impl_->inbox.add(std::move(action)); }
void EventLoop::detach(Action work) { impl_->workers.submit(std::move(work)); }
Wait EventLoop::end_of_turn() { return {&impl_->turn_end, never}; }

Later<bool> EventLoop::start(Action work) {
    const Later<bool> done;
    detach([this, done = Later<bool>(done), work = std::move(work)]() mutable {
        std::exchange(work, nullptr)();
        post([done = std::move(done)] { done.set(true); });
    });
    return done;
}

Task<> EventLoop::offload(Action work) { co_await start(std::move(work)).get(never); }

Task<> EventLoop::termination() {
    const Later<bool> received;
    asio::signal_set signals(io(), SIGINT, SIGTERM);
    signals.async_wait([received](std::error_code /*aborted*/, int /*signal*/) { received.set(true); });
    co_await received.get(never);
}

struct ReadWatch::Impl {
    /// Shared with Asio's handler, which may run after the watch is gone.
    struct State {
        Signal woken;
        bool armed = false;
    };

    asio::posix::stream_descriptor descriptor;
    std::shared_ptr<State> state = std::make_shared<State>();
};

ReadWatch::ReadWatch(EventLoop& loop, int descriptor)
    : impl_(std::make_unique<Impl>(asio::posix::stream_descriptor(loop.io(), descriptor))) {}

ReadWatch::~ReadWatch() { impl_->descriptor.release(); }

Task<> ReadWatch::readable() {
    if (!std::exchange(impl_->state->armed, true)) {
        impl_->descriptor.async_wait(asio::posix::descriptor_base::wait_read, [state = impl_->state](std::error_code) {
            state->armed = false;
            state->woken.notify();
        });
    }
    co_await impl_->state->woken.wait();
}

void ReadWatch::interrupt() { impl_->state->woken.notify(); }

}  // namespace gabion
