#include <sys/eventfd.h>
#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <latch>
#include <numeric>
#include <thread>

#include "tests/unit/platform/support.h"

namespace gabion {
namespace {

class RealLoop : public LoopTest {
protected:
    void make_readable() { ASSERT_EQ(eventfd_write(event.get(), 1), 0); }

    Descriptor event{eventfd(0, EFD_CLOEXEC)};
    ReadWatch watch{loop, event.get()};
    std::vector<std::string> log;
    TaskGroup tasks{loop.loop()};
};

TEST_F(RealLoop, TimersFireInOrderAndNeverEarly) {
    const Instant start = loop.loop().now();
    const auto note_after = [&](Duration time, std::string name) -> Task<> {
        co_await sleep_until(start + time);
        EXPECT_GE(loop.loop().now(), start + time);
        log.push_back(std::move(name));
    };
    tasks.spawn(note_after(30ms, "third"));
    tasks.spawn(note_after(10ms, "first"));
    tasks.spawn(note_after(20ms, "second"));
    loop.run(tasks.join());
    EXPECT_THAT(log, testing::ElementsAre("first", "second", "third"));
}

TEST_F(RealLoop, ATimerFiresAlthoughTheAlarmWasSetForALaterOne) {
    tasks.spawn(sleep_for(24h));
    loop.run(loop.offload([] { std::this_thread::sleep_for(5ms); }));
    loop.run(sleep_for(1ms));
    EXPECT_FALSE(tasks.empty());
}

TEST_F(RealLoop, ASleepingLoopNeitherSpinsNorWakes) {
    const auto usage = [] {
        rusage now{};
        getrusage(RUSAGE_THREAD, &now);
        return std::pair(now.ru_nvcsw, std::chrono::microseconds(now.ru_utime.tv_usec + now.ru_stime.tv_usec) +
                                           std::chrono::seconds(now.ru_utime.tv_sec + now.ru_stime.tv_sec));
    };
    loop.run(sleep_for(1ms));
    const auto [waits_before, cpu_before] = usage();
    loop.run(sleep_for(300ms));
    const auto [waits, cpu] = usage();
    EXPECT_LE(waits - waits_before, 3);
    EXPECT_LT(cpu - cpu_before, 50ms);
}

TEST_F(RealLoop, AnAnswerThatCameDuringAPauseIsSeenBeforeTheTimeout) {
    Signal answered;
    const auto read_answer = [&]() -> Task<> {
        co_await watch.readable();
        answered.notify();
    };
    const auto pause = [&]() -> Task<> {
        make_readable();
        std::this_thread::sleep_for(20ms);
        co_return;
    };
    const auto ask = [&]() -> Task<bool> {
        tasks.spawn(read_answer());
        tasks.spawn(pause());
        co_return co_await answered.wait(loop.loop().after(10ms));
    };
    EXPECT_TRUE(loop.run(ask()));
}

TEST_F(RealLoop, EndOfTurnComesAfterAllThatTheTurnWakes) {
    const auto flush = [&]() -> Task<> {
        co_await loop.end_of_turn();
        log.emplace_back("flush");
    };
    const std::function<Task<>(int)> hop = [&](int left) -> Task<> {
        log.emplace_back("hop");
        if (left > 0) tasks.spawn(hop(left - 1));
        co_return;
    };
    tasks.spawn(flush());
    tasks.spawn(hop(2));
    loop.run(tasks.join());
    EXPECT_THAT(log, testing::ElementsAre("hop", "hop", "hop", "flush"));
}

TEST_F(RealLoop, BusyCoroutinesDoNotStarveInputOrTimers) {
    const std::function<Task<>()> spin = [&]() -> Task<> {
        tasks.spawn(spin());
        co_return;
    };
    tasks.spawn(spin());
    make_readable();
    loop.run(watch.readable());
    loop.run(sleep_for(1ms));
    EXPECT_FALSE(tasks.empty());
    tasks.cancel();
}

TEST_F(RealLoop, PostsFromAnotherThreadRunOnTheLoopInOrder) {
    std::vector<int> expected(10'000);
    std::iota(expected.begin(), expected.end(), 0);
    std::vector<int> seen;
    const std::thread::id loop_thread = std::this_thread::get_id();
    const Later<bool> done;
    const std::jthread poster([&] {
        for (const int number : expected) {
            loop.post([&, number] { seen.push_back(std::this_thread::get_id() == loop_thread ? number : -1); });
        }
        loop.post([&] { done.set(true); });
    });
    ASSERT_TRUE(loop.run(done.get(soon())));
    EXPECT_EQ(seen, expected);
}

TEST_F(RealLoop, BlockedJobsHoldUpNeitherEachOtherNorTheLoop) {
    std::latch together(5);
    for (int job = 0; job < 4; ++job) tasks.spawn(loop.offload([&] { together.arrive_and_wait(); }));
    loop.run(sleep_for(1ms));
    EXPECT_FALSE(tasks.empty());
    together.count_down();
    loop.run(tasks.join());
}

TEST_F(RealLoop, ComputeGivesUpAtItsDeadline) {
    const auto gate = std::make_shared<std::latch>(1);
    const auto work = [gate] {
        gate->wait();
        return 7;
    };
    EXPECT_EQ(loop.run(loop.compute(work, loop.loop().after(1ms))), std::nullopt);
    gate->count_down();
    EXPECT_EQ(loop.run(loop.compute(work, soon())), 7);
}

TEST_F(RealLoop, WorkersStartOnlyWhenNeededAndTakeNoSignals) {
    const std::size_t threads = numbers_in("/proc/self/task").size();
    loop.run(sleep_for(1ms));
    EXPECT_LE(numbers_in("/proc/self/task").size(), threads);
    const auto blocks_sigint = [] {
        sigset_t mask;
        pthread_sigmask(SIG_BLOCK, nullptr, &mask);
        return sigismember(&mask, SIGINT) == 1;
    };
    EXPECT_TRUE(loop.run(loop.compute(blocks_sigint)));
    EXPECT_FALSE(blocks_sigint());
}

TEST_F(RealLoop, DestroyingALoopWaitsForJobsWhoseCallersAreGone) {
    std::atomic<int> finished = 0;
    {
        EventLoop other;
        for (int job = 0; job < 40; ++job) {
            const auto work = [&] {
                std::this_thread::sleep_for(5ms);
                other.detach([&] { ++finished; });
                return true;
            };
            other.run(other.compute(work, Instant::min()));
        }
    }
    EXPECT_EQ(finished, 40);
}

TEST_F(RealLoop, AWatchReportsInputForAsLongAsItIsUnread) {
    tasks.spawn(watch.readable());
    run_turns(3);
    EXPECT_FALSE(tasks.empty());
    make_readable();
    loop.run(tasks.join());
    loop.run(watch.readable());
}

TEST_F(RealLoop, AWatchSurvivesCancellationAndLeavesItsDescriptorOpen) {
    cancel_after(2, watch.readable());
    make_readable();
    loop.run(watch.readable());

    const Descriptor other(eventfd(0, EFD_CLOEXEC));
    {
        ReadWatch doomed(loop, other.get());
        cancel_after(2, doomed.readable());
    }
    EXPECT_EQ(eventfd_write(other.get(), 1), 0);
    run_turns(2);
}

TEST_F(RealLoop, TerminationReturnsOnEitherSignal) {
    for (const int signal : {SIGINT, SIGTERM}) {
        tasks.spawn(loop.termination());
        run_turns(2);
        EXPECT_FALSE(tasks.empty());
        ASSERT_EQ(raise(signal), 0);
        loop.run(tasks.join());
    }
}

TEST_F(RealLoop, RandomNumbersDoNotRepeat) {
    EventLoop other;
    std::set<std::uint64_t> numbers;
    for (int draw = 0; draw < 1000; ++draw) numbers.insert({loop.random().next(), other.random().next()});
    EXPECT_EQ(numbers.size(), 2000);
}

}  // namespace
}  // namespace gabion
