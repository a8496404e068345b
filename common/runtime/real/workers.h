#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace gabion {

/// Threads for blocking work. One is started only when a job finds none free, so a client that never blocks has none.
/// They block every signal, and so do the threads that their jobs start. Thread-safe.
class Workers {
public:
    ~Workers() { finish(); }

    /// Jobs start in the order submitted.
    void submit(std::move_only_function<void()> job);

    /// Returns once every job has ended, including those that other jobs submit meanwhile. Later jobs never run.
    void finish();

private:
    static constexpr std::size_t max_threads = 16;

    void start_thread();
    void serve();

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<std::move_only_function<void()>> jobs_;
    std::size_t running_ = 0;
    bool stopping_ = false;
    std::vector<std::thread> threads_;
};

}  // namespace gabion
