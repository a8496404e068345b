#include <map>

#include "tests/support/sim/solo.h"
#include "tests/unit/platform/store_support.h"

namespace gabion {
namespace {

using namespace std::string_literals;

/// What the simulator's store and RocksDB must agree on.
template <class Machine>
class StoreContract : public testing::Test {
protected:
    StoreContract() { must(on.open(Opening::create)); }

    StoreOn<Machine> on;
};

using Machines = testing::Types<RealMachine, sim::Solo>;
TYPED_TEST_SUITE(StoreContract, Machines);

TYPED_TEST(StoreContract, AMissingStoreIsNotFoundAndNotCreated) {
    StoreOn<TypeParam> empty;
    EXPECT_TRUE(fails(empty.open(Opening::existing), Errc::not_found));
    EXPECT_TRUE(fails(empty.open(Opening::existing), Errc::not_found));
    EXPECT_TRUE(must(empty.machine.run(empty.machine.disk().list(""))).empty());
}

TYPED_TEST(StoreContract, AnOpenStoreCannotBeOpenedAgain) {
    auto& on = this->on;
    on.put("a", "1");
    EXPECT_FALSE(on.open(Opening::existing));
    EXPECT_FALSE(on.open(Opening::create));
    EXPECT_EQ(on.get("a"), "1");
}

TYPED_TEST(StoreContract, AnEmptyValueIsNotAMissingOne) {
    auto& on = this->on;
    on.write({.changes = {{"empty", ""}, {"gone", "1"}, {"never", std::nullopt}}});
    on.write({.changes = {{"gone", std::nullopt}}});
    EXPECT_EQ(on.get("empty"), "");
    EXPECT_EQ(on.get("gone"), std::nullopt);
    EXPECT_EQ(on.get("never"), std::nullopt);
}

TYPED_TEST(StoreContract, ScansGoByUnsignedBytesFromBeginToBeforeEnd) {
    auto& on = this->on;
    const Entries all{{"a", "1"}, {"a\0"s, "\0"s}, {"b", "3"}, {"\x7f", "4"}, {"\x80", "5"}};
    for (const auto& [key, value] : all) on.put(key, value);
    EXPECT_EQ(on.scan(), all);
    EXPECT_EQ(on.scan({"a\0"s, "\x7f"}), (Entries{all[1], all[2]}));
    EXPECT_EQ(on.scan(all_keys, 2), (Entries{all[0], all[1]}));
    EXPECT_EQ(on.scan(all_keys, 0), Entries{});
    EXPECT_EQ(on.scan({"b", "b"}), Entries{});
}

TYPED_TEST(StoreContract, RangesAreErasedBeforeTheChangesOfTheirBatch) {
    auto& on = this->on;
    for (const std::size_t count : {5, 500}) {
        for (std::size_t number = 0; number <= count; ++number) on.put(numbered(number), "old");
        on.write({.erased_ranges = {{numbered(1), numbered(count)}, {"z", "z"}}, .changes = {{numbered(2), "new"}}});
        EXPECT_EQ(on.scan(), (Entries{{numbered(0), "old"}, {numbered(2), "new"}, {numbered(count), "old"}}));
        EXPECT_EQ(on.get(numbered(1)), std::nullopt);
    }
}

TYPED_TEST(StoreContract, ACrashKeepsWholeBatchesUpToSomePointAfterTheLastFlush) {
    auto& on = this->on;
    for (std::size_t number = 0; number < 20; ++number) {
        on.write({.changes = {{numbered(number), "x"}, {"last", std::to_string(number)}}});
        if (number == 9) on.flush();
    }
    on.restart();
    const std::size_t last = std::stoul(on.get("last").value_or("0"));
    EXPECT_GE(last, 9);
    Entries expected;
    for (std::size_t number = 0; number <= last; ++number) expected.emplace_back(numbered(number), "x");
    EXPECT_EQ(on.scan({"key", "kez"}), expected);
}

TYPED_TEST(StoreContract, CreatingAnExistingStoreKeepsItsContent) {
    auto& on = this->on;
    on.put("a", "1");
    on.flush();
    on.store.reset();
    must(on.open(Opening::create));
    EXPECT_EQ(on.get("a"), "1");
}

TYPED_TEST(StoreContract, ACheckpointSeesNoLaterChange) {
    auto& on = this->on;
    on.write({.changes = {{"a", "1"}, {"b", "2"}, {"c", "3"}}});
    const std::unique_ptr<Checkpoint> checkpoint = on.store->checkpoint();
    on.write({.erased_ranges = {all_keys}, .changes = {{"b", "new"}, {"d", "4"}}});
    on.flush();
    EXPECT_EQ(on.scan(*checkpoint), (Entries{{"a", "1"}, {"b", "2"}, {"c", "3"}}));
    EXPECT_EQ(on.scan(*checkpoint, {"b", "z"}, 1), (Entries{{"b", "2"}}));
    EXPECT_EQ(on.scan(), (Entries{{"b", "new"}, {"d", "4"}}));
}

TYPED_TEST(StoreContract, RandomBatchesMatchAnOrderedMap) {
    auto& on = this->on;
    std::map<std::string, std::string> model;
    std::mt19937 dice(7);
    const auto any_key = [&] { return numbered(dice() % 400); };
    const auto any_range = [&] {
        const std::size_t first = dice() % 400;
        return KeyRange{numbered(first), numbered(first + (dice() % 200))};
    };
    for (int step = 1; step <= 600; ++step) {
        StoreBatch batch;
        if (dice() % 20 == 0) batch.erased_ranges.push_back(any_range());
        for (int change = 0; change < 8; ++change) batch.changes[any_key()] = std::to_string(step);
        batch.changes[any_key()] = std::nullopt;
        for (const auto& [begin, end] : batch.erased_ranges)
            model.erase(model.lower_bound(begin), model.lower_bound(end));
        for (const auto& [key, value] : batch.changes) {
            model.erase(key);
            if (value) model.emplace(key, *value);
        }
        on.write(std::move(batch));
        if (step % 50 == 0) on.flush();
        if (step % 200 == 0) on.restart();

        const std::string key = any_key();
        ASSERT_EQ(on.get(key), model.contains(key) ? std::optional(model[key]) : std::nullopt);
        const KeyRange range = any_range();
        ASSERT_EQ(on.scan(range), Entries(model.lower_bound(range.begin), model.lower_bound(range.end)));
    }
}

}  // namespace
}  // namespace gabion
