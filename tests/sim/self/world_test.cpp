#include <gmock/gmock.h>

#include "common/base/scope_exit.h"
#include "tests/support/sim/solo.h"

namespace gabion::sim {
namespace {

Task<> tick(Loop& loop, Duration period, int& ticks) {
    for (;; ++ticks) co_await sleep_until(loop.after(period));
}

TEST(SimWorld, ClocksDriftByUpToOnePercentAndTimersFollowThem) {
    std::set<Duration> lengths;
    for (std::uint64_t seed = 0; seed < 50; ++seed) {
        Solo solo(seed);
        const Instant start = solo.loop().now();
        solo.run([&]() -> Task<> { co_await sleep_until(start + 100s); });
        EXPECT_THAT(solo.loop().now() - start, testing::AllOf(testing::Ge(100s), testing::Lt(100s + 1us)));
        lengths.insert(solo.world().now());
    }
    EXPECT_THAT(*lengths.begin(), testing::AllOf(testing::Ge(99s), testing::Lt(99100ms)));
    EXPECT_THAT(*lengths.rbegin(), testing::AllOf(testing::Gt(100900ms), testing::Le(101011ms)));
}

TEST(SimWorld, WallClockStepsAndTheSteadyOneDoesNot) {
    Solo solo;
    const Instant steady = solo.loop().now();
    const WallTime wall = solo.loop().wall_time();
    solo.process().clock().set_wall_error(-1h);
    EXPECT_EQ(solo.loop().wall_time(), wall - 1h);
    EXPECT_EQ(solo.loop().now(), steady);
}

TEST(SimWorld, TaskThatOnlyYieldsDoesNotStopTime) {
    Solo solo;
    bool rang = false;
    solo.world().after(1ms, [&] { rang = true; });
    solo.run([&]() -> Task<> {
        while (!rang) co_await next_turn();
    });
    EXPECT_GE(solo.world().now(), 1ms);
}

TEST(SimWorld, PausedProcessRunsNothingWhileItsClockGoesOn) {
    int ticks = 0;
    Solo solo;
    solo.spawn(tick(solo.loop(), 1s, ticks));
    solo.run_for(2500ms);
    solo.process().pause();
    const Instant paused_at = solo.loop().now();
    solo.run_for(1min);
    EXPECT_EQ(ticks, 2);
    EXPECT_GT(solo.loop().now() - paused_at, 59s);
    solo.process().resume();
    solo.run_for(1ms);
    EXPECT_EQ(ticks, 3);
}

TEST(SimWorld, CrashDestroysTasksAndThenObjectsInReverse) {
    std::string order;
    Solo solo;
    using Note = ScopeExit<std::function<void()>>;
    solo.process().keep(std::make_unique<Note>([&] { order += "first "; }));
    solo.process().keep(std::make_unique<Note>([&] { order += "second "; }));
    const auto wait_for_ever = [&]() -> Task<> {
        const Note note([&] { order += "task "; });
        co_await sleep_until(never);
    };
    solo.spawn(wait_for_ever());
    solo.run_for(1s);
    solo.crash();
    EXPECT_EQ(order, "task second first ");
}

TEST(SimWorld, TaskThatNeverEndsThrows) {
    Solo solo;
    EXPECT_THROW(solo.run([]() -> Task<> { co_await sleep_until(never); }), Stuck);
}

TEST(SimWorld, ProbesAreCounted) {
    Solo solo;
    solo.env().log.probe("rare");
    solo.env().log.probe("rare");
    EXPECT_EQ(solo.world().trace().reached("rare"), 2);
    EXPECT_EQ(solo.world().trace().reached("other"), 0);
}

TEST(SimWorld, HashFollowsTheSeedTheLogAndTheBytesWritten) {
    const auto hash_of = [](std::uint64_t seed, std::string_view line, std::byte last) {
        Solo solo(seed);
        const Buffer data = Buffer::zeros(block_size);
        data.span().back() = last;
        const auto file = solo.run(solo.disk().open("file", Opening::create)).value();
        EXPECT_TRUE(solo.run(file->write(0, data, Sync::now)));
        solo.env().log.info("{}", line);
        return solo.world().trace().hash();
    };
    const std::uint64_t hash = hash_of(1, "a", std::byte{1});
    EXPECT_EQ(hash_of(1, "a", std::byte{1}), hash);
    EXPECT_NE(hash_of(2, "a", std::byte{1}), hash);
    EXPECT_NE(hash_of(1, "b", std::byte{1}), hash);
    EXPECT_NE(hash_of(1, "a", std::byte{2}), hash);
}

}  // namespace
}  // namespace gabion::sim
