#include "common/runtime/real/workers.h"

#include <pthread.h>

#include <csignal>

#include "common/base/scope_exit.h"

namespace gabion {

void Workers::finish() {
    {
        const std::lock_guard lock(mutex_);
        stopping_ = true;
    }
    changed_.notify_all();
    for (std::thread& thread : threads_) thread.join();
    threads_.clear();
}

void Workers::submit(std::move_only_function<void()> job) {
    {
        const std::lock_guard lock(mutex_);
        jobs_.push_back(std::move(job));
        if (!stopping_ && threads_.size() < std::min(running_ + jobs_.size(), max_threads)) start_thread();
    }
    changed_.notify_one();
}

void Workers::start_thread() {
    // A thread inherits its mask, so this leaves no moment in which it could take a signal meant for the program.
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &previous);
    const ScopeExit restore([&] { pthread_sigmask(SIG_SETMASK, &previous, nullptr); });
    threads_.emplace_back([this] { serve(); });
}

void Workers::serve() {
    pthread_setname_np(pthread_self(), "gabion-worker");
    std::unique_lock lock(mutex_);
    for (;;) {
        changed_.wait(lock, [this] { return stopping_ || !jobs_.empty(); });
        if (jobs_.empty()) return;
        auto job = std::move(jobs_.front());
        jobs_.pop_front();
        ++running_;
        lock.unlock();
        job();
        job = nullptr;
        lock.lock();
        --running_;
    }
}

}  // namespace gabion
