#include "libclient/facade/append_queue.h"

#include <gmock/gmock.h>

#include <future>

namespace gabion::facade {
namespace {

class AppendQueues : public testing::Test {
protected:
    AppendQueue::Place add(std::string_view record) { return queue.add(bytes_of(record)).value(); }
    AppendQueue::Place add(std::size_t size) { return add(std::string(size, 'x')); }

    /// As the sender does when it is woken.
    std::vector<AppendQueue::Batch> take_all() {
        std::vector<AppendQueue::Batch> batches;
        while (auto batch = queue.take()) batches.push_back(*batch);
        return batches;
    }

    int wakes = 0;
    AppendQueue queue{"/log", [this] { ++wakes; }};
};

TEST_F(AppendQueues, AnIdleQueueSendsAtOnceAndWakesTheSenderOnce) {
    const auto first = add("one");
    const auto second = add("two");
    EXPECT_EQ(wakes, 1);
    const auto batches = take_all();
    ASSERT_EQ(batches.size(), 1U);
    EXPECT_EQ(text_of(batches[0].records().span()), "onetwo");
    EXPECT_EQ(second.position, 3U);
    EXPECT_FALSE(first.receipt->ready());

    queue.finish(batches[0], 100);
    EXPECT_EQ(second.receipt->wait(), 100U);
    EXPECT_TRUE(queue.drain());
}

TEST_F(AppendQueues, ASmallBatchWaitsForThoseInFlight) {
    add("one");
    const auto in_flight = take_all();
    add("two");
    EXPECT_EQ(wakes, 1);
    EXPECT_TRUE(take_all().empty());
    queue.finish(in_flight.at(0), 0);
    EXPECT_EQ(take_all().size(), 1U);
}

TEST_F(AppendQueues, ALargeBatchIsPipelined) {
    add("one");
    take_all();
    for (std::size_t size = 0; size < AppendQueue::least_worth_sending; size += KiB) add(KiB);
    EXPECT_EQ(wakes, 2);
    EXPECT_EQ(take_all().at(0).size, AppendQueue::least_worth_sending);
}

TEST_F(AppendQueues, ARecordIsNeverSplitAndALargeOneGoesAloneInItsTurn) {
    for (const std::size_t size : {600 * KiB, 600 * KiB, 16 * MiB, 700 * KiB}) add(size);
    std::vector<std::size_t> sizes;
    for (const auto& batch : take_all()) sizes.push_back(batch.size);
    EXPECT_THAT(sizes, testing::ElementsAre(600 * KiB, 600 * KiB, 16 * MiB, 700 * KiB));
}

TEST_F(AppendQueues, ABatchIsWorthSendingAtAboutAThirdOfWhatIsOutstanding) {
    add(700 * KiB);
    take_all();
    add(300 * KiB);
    EXPECT_TRUE(take_all().empty());
    add(24 * KiB);
    EXPECT_EQ(take_all().at(0).size, 324 * KiB);
}

TEST_F(AppendQueues, ARefusedRecordDoesNoHarm) {
    EXPECT_TRUE(failed_with(queue.add({}), Errc::invalid_argument));
    EXPECT_TRUE(failed_with(queue.add(bytes_of(std::string((16 * MiB) + 1, 'x'))), Errc::too_large));
    EXPECT_EQ(wakes, 0);
    EXPECT_EQ(add("one").position, 0U);
}

TEST_F(AppendQueues, NothingIsSentAfterAFailure) {
    const auto lost = add("one");
    const auto in_flight = take_all();
    const auto behind = add("two");
    queue.finish(in_flight.at(0), fail(Errc::outcome_unknown, "no answer"));

    EXPECT_TRUE(take_all().empty());
    EXPECT_TRUE(failed_with(lost.receipt->wait(), Errc::outcome_unknown));
    EXPECT_TRUE(failed_with(behind.receipt->wait(), Errc::closed));
    EXPECT_TRUE(failed_with(queue.add(bytes_of("three")), Errc::closed));
    EXPECT_TRUE(failed_with(queue.drain(), Errc::outcome_unknown));
}

TEST_F(AppendQueues, AddingBlocksWhileMemoryIsFull) {
    for (std::size_t size = 0; size < AppendQueue::max_memory; size += MiB) add(MiB);
    const auto in_flight = take_all();
    EXPECT_EQ(in_flight.size(), AppendQueue::max_in_flight);

    auto blocked = std::async(std::launch::async, [this] { return add("one"); });
    EXPECT_EQ(blocked.wait_for(50ms), std::future_status::timeout);
    queue.finish(in_flight.at(0), 0);
    EXPECT_EQ(blocked.get().position, 0U);
}

}  // namespace
}  // namespace gabion::facade
