#include "tests/unit/platform/store_support.h"

namespace gabion {
namespace {

class Rocks : public testing::Test, public StoreOn<RealMachine> {
protected:
    Rocks() { must(open(Opening::create)); }

    /// More than the block cache of a process holds.
    static constexpr std::size_t flood_values = 100;

    static void flood(StoreOn& target) {
        for (std::size_t number = 0; number < flood_values; ++number) {
            target.put(numbered(number), std::string(MiB, static_cast<char>(number)));
        }
        target.flush();
    }

    static void empty_the_cache() {
        StoreOn other;
        must(other.open(Opening::create));
        flood(other);
        // A block that has been hit gives way only to others that have.
        for (std::size_t read = 0; read < 2 * flood_values; ++read) other.get(numbered(read / 2));
    }

    void put_small_values(std::size_t count) {
        for (std::size_t number = 0; number < count; ++number) put(numbered(number), small_value(number));
    }

    static std::string small_value(std::size_t number) { return std::string(text_of(noise(100, number).span())); }

    /// Erases all of 1000 keys but the first and the last, in a table that still holds them.
    void bury_the_middle() {
        put_small_values(1000);
        const std::unique_ptr<Checkpoint> keeps_them = store->checkpoint();
        write({.erased_ranges = {{numbered(1), numbered(999)}}});
        flush();
    }

    void damage_the_table() {
        store.reset();
        for (const auto& entry : fs::directory_iterator(directory())) {
            if (entry.path().extension() != ".sst") continue;
            std::fstream(entry.path()).seekp(static_cast<std::streamoff>(entry.file_size() / 2)) << "damage";
        }
        empty_the_cache();
        must(open(Opening::existing));
    }

    fs::path directory() { return fs::path(machine.disk().path()) / "store"; }
};

TEST_F(Rocks, AReadThatNeedsTheDiskThrowsUntilItIsWarmed) {
    put_small_values(20'000);
    flush();
    empty_the_cache();
    const KeyRange range{numbered(10'000), numbered(12'000)};
    EXPECT_THROW(store->get(numbered(7)), ColdRead);
    EXPECT_THROW(store->scan(range, no_limit), ColdRead);
    EXPECT_EQ(get(numbered(7)), small_value(7));
    EXPECT_EQ(get(numbered(5000) + "x"), std::nullopt);
    EXPECT_EQ(scan(range).size(), 2000);

    EXPECT_EQ(store->get(numbered(7)), small_value(7));
    EXPECT_EQ(store->get(numbered(5000) + "x"), std::nullopt);
    EXPECT_EQ(store->scan(range, no_limit).size(), 2000);

    empty_the_cache();
    EXPECT_THROW(store->scan(range, no_limit), ColdRead);
}

TEST_F(Rocks, AReaderThatNeedsMoreThanTheCacheHoldsGetsThrough) {
    flood(*this);
    EXPECT_EQ(scan().size(), flood_values);
    const auto total = read([&] {
        std::size_t size = 0;
        for (std::size_t first = 0; first < flood_values; first += 20) {
            size += store->get(numbered(first)).value_or("").size();
            for (const KeyValue& entry : store->scan({numbered(first + 1), "z"}, 19)) size += entry.value.size();
        }
        return size;
    });
    EXPECT_EQ(must(total), flood_values * MiB);
}

TEST_F(Rocks, AValueLargerThanTheCacheIsRead) {
    const std::string value(60 * MiB, 'v');
    put("large", value);
    flush();
    EXPECT_TRUE(get("large") == value);
}

TEST_F(Rocks, AScanDoesNotStepOverAColdBlockBehindAnErasedRange) {
    bury_the_middle();
    empty_the_cache();
    EXPECT_EQ(get(numbered(0)), small_value(0));
    EXPECT_EQ(scan(), (Entries{{numbered(0), small_value(0)}, {numbered(999), small_value(999)}}));
}

TEST_F(Rocks, AScanDoesNotStepOverADamagedBlockBehindAnErasedRange) {
    bury_the_middle();
    damage_the_table();
    EXPECT_TRUE(fails(machine.run(store->checkpoint()->scan(all_keys, no_limit)), Errc::damaged));
}

TEST_F(Rocks, DamageIsReportedAndNeverReturned) {
    put_small_values(1000);
    flush();
    damage_the_table();
    EXPECT_TRUE(fails(read([&] { return store->scan(all_keys, no_limit); }), Errc::damaged, directory().native()));
    std::size_t damaged = 0;
    for (std::size_t number = 0; number < 1000; ++number) {
        const auto value = read([&] { return store->get(numbered(number)); });
        damaged += value ? 0 : 1;
        EXPECT_TRUE(value == small_value(number) || failed_with(value, Errc::damaged));
    }
    EXPECT_GT(damaged, 0);
}

TEST_F(Rocks, WritersThatOutrunFlushingWaitInOrderWhileTheLoopRuns) {
    const std::string value(text_of(noise(MiB).span()));
    TaskGroup writers(machine.loop());
    std::vector<std::size_t> finished;
    const auto writer = [&](std::size_t number) -> Task<> {
        EXPECT_TRUE(co_await store->write({.changes = {{numbered(number), value}}}));
        finished.push_back(number);
    };
    for (std::size_t number = 0; number < 100; ++number) writers.spawn(writer(number));
    machine.run(writers.join());
    EXPECT_TRUE(std::ranges::is_sorted(finished));
    for (std::size_t number = 0; number < 100; ++number) ASSERT_TRUE(get(numbered(number)) == value);
}

TEST_F(Rocks, AStoreDestroyedInMidFlushCanBeOpenedAtOnce) {
    for (std::size_t round = 0; round < 5; ++round) {
        put_small_values(5000);
        {
            TaskGroup flusher(machine.loop());
            flusher.spawn(discard(store->flush()));
            put("turns", "the loop");
        }
        restart();
        EXPECT_EQ(get(numbered(4999)), small_value(4999));
    }
}

TEST_F(Rocks, ASecondServerIsToldThatTheDirectoryIsInUse) {
    EXPECT_TRUE(fails(open(Opening::existing), Errc::exists, "in use by another server"));
    EXPECT_EQ(fs::status(directory()).permissions(), fs::perms::owner_all);
}

TEST_F(Rocks, TablesWithoutTheirRecordAreNeitherMissingNorReplaced) {
    put("a", "1");
    flush();
    store.reset();
    fs::rename(directory() / "CURRENT", directory() / "kept");
    EXPECT_TRUE(fails(open(Opening::existing), Errc::damaged, "CURRENT"));
    EXPECT_TRUE(fails(open(Opening::create), Errc::damaged, "CURRENT"));
    fs::rename(directory() / "kept", directory() / "CURRENT");
    must(open(Opening::existing));
    EXPECT_EQ(get("a"), "1");
}

}  // namespace
}  // namespace gabion
