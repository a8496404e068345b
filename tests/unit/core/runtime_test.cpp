#include <gmock/gmock.h>

#include "common/base/scope_exit.h"
#include "tests/support/sim/solo.h"

namespace gabion {
namespace {

using testing::ElementsAre;

/// Its tasks note in `story` when they start (the letter given), finish ("+") and are destroyed (".").
class Runtime : public testing::Test {
protected:
    Task<> work(char name, Duration time) {
        const ScopeExit leave([this] { story += '.'; });
        story += name;
        co_await sleep_until(solo.loop().after(time));
        story += '+';
    }

    Task<> work_holding(Semaphore& semaphore, std::uint64_t amount, char name) {
        const Semaphore::Permit permit = co_await semaphore.acquire(amount);
        co_await work(name, 10s);
    }

    Task<> work_locking(KeyedMutex<int>& mutex, int key, char name) {
        const auto guard = co_await mutex.lock(key);
        co_await work(name, 10s);
    }

    const std::string& story_after(Duration time) {
        solo.run_for(time);
        return story;
    }

    std::string story;
    sim::Solo solo;
};

TEST_F(Runtime, ATaskDoesNothingUntilItIsAwaited) {
    Task<> task = work('a', 1s);
    EXPECT_EQ(story_after(2s), "");
    solo.run(std::move(task));
    EXPECT_EQ(story, "a+.");
}

TEST_F(Runtime, SpawnedTasksStartLaterInOrderAndJoinWaitsForAll) {
    TaskGroup group(solo.loop());
    group.spawn(work('a', 2s));
    group.spawn(work('b', 1s));
    EXPECT_EQ(story, "");
    solo.run(group.join());
    EXPECT_EQ(story, "ab+.+.");
    EXPECT_TRUE(group.empty());
}

TEST_F(Runtime, CancellingDestroysTheLocalsOfAwaitedTasksAndNothingRunsAgain) {
    Semaphore mutex;
    {
        TaskGroup group(solo.loop());
        group.spawn(work_holding(mutex, 1, 'a'));
        EXPECT_EQ(story_after(1s), "a");
        group.spawn(work('b', 1s));
    }
    EXPECT_EQ(story, "a.");
    EXPECT_TRUE(mutex.idle());
    EXPECT_EQ(story_after(1min), "a.");
}

TEST_F(Runtime, AllOfKeepsTheOrderOfItsTasksWhicheverEndsFirst) {
    const auto after = [this](int seconds) -> Task<int> {
        co_await work('a', seconds * 1s);
        co_return seconds;
    };
    std::vector<Task<int>> tasks;
    for (const int seconds : {3, 1, 2}) tasks.push_back(after(seconds));
    EXPECT_THAT(solo.run(all_of(solo.loop(), std::move(tasks))), ElementsAre(3, 1, 2));
    EXPECT_EQ(story, "aaa+.+.+.");
}

TEST_F(Runtime, ASmallRequestDoesNotOvertakeALargeOne) {
    Semaphore semaphore(3);
    TaskGroup group(solo.loop());
    group.spawn(work_holding(semaphore, 2, 'a'));
    group.spawn(work_holding(semaphore, 100, 'b'));
    group.spawn(work_holding(semaphore, 1, 'c'));
    group.spawn(work_holding(semaphore, 2, 'd'));
    EXPECT_EQ(story_after(1s), "a");
    EXPECT_FALSE(semaphore.try_acquire(1));
    EXPECT_EQ(story_after(1min), "a+.b+.cd+.+.");
    EXPECT_TRUE(semaphore.idle());
}

TEST_F(Runtime, AWaiterThatIsCancelledJustAfterItsTurnCamePassesItOn) {
    Semaphore mutex;
    Semaphore::Permit held = mutex.try_acquire();
    TaskGroup first(solo.loop());
    TaskGroup second(solo.loop());
    first.spawn(work_holding(mutex, 1, 'a'));
    second.spawn(work_holding(mutex, 1, 'b'));
    EXPECT_EQ(story_after(1s), "");
    held = {};
    first.cancel();
    EXPECT_EQ(story_after(1s), "b");
}

TEST_F(Runtime, AWaiterThatTimesOutGetsNoPermitAndLeavesTheQueue) {
    Semaphore semaphore(2);
    const Semaphore::Permit held = semaphore.try_acquire();
    EXPECT_FALSE(solo.run(semaphore.acquire(2, solo.loop().after(1s))));
    EXPECT_TRUE(semaphore.try_acquire());
}

TEST_F(Runtime, KeyedMutexOrdersEachKeyAloneAndForgetsUnusedKeys) {
    KeyedMutex<int> mutex;
    TaskGroup group(solo.loop());
    group.spawn(work_locking(mutex, 1, 'a'));
    group.spawn(work_locking(mutex, 1, 'b'));
    group.spawn(work_locking(mutex, 1, 'c'));
    group.spawn(work_locking(mutex, 2, 'x'));
    EXPECT_EQ(story_after(1s), "ax");
    EXPECT_FALSE(solo.run(mutex.lock(1, solo.loop().after(1s))).permit);
    EXPECT_EQ(story_after(10s), "ax+.+.b");
    EXPECT_TRUE(mutex.locked(1));
    EXPECT_FALSE(mutex.locked(2));
    group.cancel();
    EXPECT_FALSE(mutex.locked(1));
}

TEST_F(Runtime, LaterKeepsItsFirstValueForEveryReaderThatIsLeft) {
    const Later<char> later;
    EXPECT_EQ(solo.run(later.get(solo.loop().after(1s))), std::nullopt);
    EXPECT_EQ(solo.run(later.get_or(solo.loop().after(1s), 'x')), 'x');
    const auto read = [&]() -> Task<> { story += co_await later.get_or(never, 'x'); };
    TaskGroup cancelled(solo.loop());
    TaskGroup kept(solo.loop());
    for (TaskGroup* group : {&kept, &cancelled, &kept}) group->spawn(read());
    EXPECT_EQ(story_after(1s), "");
    later.set('a');
    later.set('b');
    cancelled.cancel();
    kept.spawn(read());
    EXPECT_EQ(story_after(1s), "aaa");
}

}  // namespace
}  // namespace gabion
