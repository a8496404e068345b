#pragma once

#include <coroutine>
#include <cstddef>
#include <map>
#include <optional>

#include "common/base/link.h"
#include "common/base/units.h"

namespace gabion {

class Clock {
public:
    virtual ~Clock() = default;

    /// Never goes back, and keeps counting while the process or the machine is suspended.
    [[nodiscard]] virtual Instant now() const = 0;
    [[nodiscard]] virtual WallTime wall_time() const = 0;
};

class Loop;

/// A suspended coroutine. It is resumed only from the loop, never from inside the code that woke it.
class Waiter : public Link {
public:
    Waiter() = default;
    ~Waiter() { disarm(); }

    void suspend(Loop& loop, std::coroutine_handle<> coroutine, Deadline deadline);
    void wake();
    [[nodiscard]] bool timed_out() const { return timed_out_; }

private:
    friend class Loop;
    void disarm();

    Loop* loop_ = nullptr;
    std::coroutine_handle<> coroutine_;
    std::optional<std::multimap<Instant, Waiter*>::iterator> timer_;
    bool timed_out_ = false;
};

/// The coroutines of one thread that are ready to run, and their timers. It does no I/O: a driver (Asio in production,
/// or the simulator) calls `run_ready`, and waits for the world in between. It must outlive its coroutines.
class Loop {
public:
    explicit Loop(const Clock& clock) : clock_(clock) {}

    [[nodiscard]] Instant now() const { return clock_.now(); }
    [[nodiscard]] WallTime wall_time() const { return clock_.wall_time(); }
    [[nodiscard]] Deadline after(Duration wait) const { return wait >= never - now() ? never : now() + wait; }

    /// Fires the timers that are due, then resumes ready coroutines in the order they were woken.
    /// Stops after a bounded number, so that I/O is not starved.
    void run_ready();

    /// The two halves of `run_ready`, for a driver that lets I/O go before timers.
    void fire_timers(Instant time);
    void resume_ready();

    [[nodiscard]] bool has_ready() const { return !ready_.alone(); }
    [[nodiscard]] Deadline next_timer() const { return timers_.empty() ? never : timers_.begin()->first; }

private:
    friend class Waiter;

    const Clock& clock_;
    Link ready_;
    std::multimap<Instant, Waiter*> timers_;
};

}  // namespace gabion
