#include "common/runtime/loop.h"

namespace gabion {

void Waiter::suspend(Loop& loop, std::coroutine_handle<> coroutine, Deadline deadline) {
    loop_ = &loop;
    coroutine_ = coroutine;
    if (deadline != never) timer_ = loop.timers_.emplace(deadline, this);
}

void Waiter::wake() {
    disarm();
    loop_->ready_.push_back(*this);
}

void Waiter::disarm() {
    if (timer_) loop_->timers_.erase(*timer_);
    timer_.reset();
}

void Loop::run_ready() {
    fire_timers(now());
    resume_ready();
}

void Loop::fire_timers(Instant time) {
    while (next_timer() <= time) {
        Waiter& waiter = *timers_.begin()->second;
        waiter.timed_out_ = true;
        waiter.wake();
    }
}

void Loop::resume_ready() {
    constexpr int max_resumptions = 1024;
    for (int count = 0; count < max_resumptions && has_ready(); ++count) {
        auto& waiter = static_cast<Waiter&>(*ready_.next());
        waiter.unlink();
        waiter.coroutine_.resume();
    }
}

}  // namespace gabion
