#include <gmock/gmock.h>

#include "tests/support/sim/solo.h"

namespace gabion::sim {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Buffer blocks_of(char letter, std::size_t count = 1) {
    return Buffer::copy_of(bytes_of(std::string(count * block_size, letter)));
}

/// A world with the file "folder/file", which holds one durable block of 'a'.
struct OneFile : Solo {
    explicit OneFile(std::uint64_t seed = 1) : Solo(seed), file(run(disk().open(name, Opening::create)).value()) {
        write(0, 'a', Sync::now).value();
    }

    Result<> write(std::uint64_t block, char letter, Sync sync) {
        return run(file->write(block * block_size, blocks_of(letter), sync));
    }

    void start_write(char letter) {
        spawn([](DiskFile& target, Buffer data) -> Task<> { (co_await target.write(0, data, Sync::now)).value(); }(
                                                    *file, blocks_of(letter)));
    }

    /// A letter for each `unit` of bytes: the one it is filled with, '0' for zeros or '?' for anything else.
    std::string content(std::size_t unit = block_size) {
        const Buffer data = run(file->read(0, 1 * MiB)).value();
        std::string letters;
        for (std::size_t start = 0; start < data.size(); start += unit) {
            const std::string_view part = text_of(data.span()).substr(start, unit);
            const bool uniform = part.find_first_not_of(part[0]) == std::string_view::npos;
            letters += uniform ? std::max(part[0], '0') : '?';
        }
        return letters;
    }

    std::string name = "folder/file";
    std::shared_ptr<DiskFile> file;
};

/// All that `trial` yields over many seeds.
template <class Trial>
auto outcomes(Trial trial) {
    std::set<std::invoke_result_t<Trial, OneFile&>> seen;
    for (std::uint64_t seed = 0; seed < 300; ++seed) {
        OneFile world(seed);
        seen.insert(trial(world));
    }
    return seen;
}

TEST(SimDisk, SyncedWritesAndHolesSurvivePowerLoss) {
    const auto seen = outcomes([](OneFile& world) {
        world.write(2, 'b', Sync::later).value();
        world.run(world.file->sync()).value();
        world.write(3, 'c', Sync::now).value();
        world.crash();
        return world.content();
    });
    EXPECT_THAT(seen, ElementsAre("a0bc"));
}

TEST(SimDisk, PowerLossLeavesEachUnsyncedSectorOldNewOrGarbage) {
    const auto seen = outcomes([](OneFile& world) {
        world.write(0, 'b', Sync::later).value();
        world.crash();
        const std::string sectors = world.content(FileImage::sector_size);
        const std::set<char> kinds(sectors.begin(), sectors.end());
        return std::string(kinds.begin(), kinds.end());
    });
    EXPECT_THAT(seen, testing::IsSupersetOf({"a", "b", "ab", "?", "?ab"}));
}

TEST(SimDisk, DurableWriteDoesNotSyncItsNeighbours) {
    const auto seen = outcomes([](OneFile& world) {
        world.write(1, 'b', Sync::later).value();
        world.write(2, 'c', Sync::now).value();
        world.crash();
        return world.content();
    });
    EXPECT_THAT(seen, ElementsAre("a0c", "a?c", "abc"));
}

TEST(SimDisk, KillKeepsUnsyncedWritesVisibleButNotSafe) {
    const auto seen = outcomes([](OneFile& world) {
        world.write(1, 'b', Sync::later).value();
        world.crash(Crash::kill);
        EXPECT_EQ(world.content(), "ab");
        world.crash(Crash::power_loss);
        return world.content();
    });
    EXPECT_THAT(seen, ElementsAre("a", "a0", "a?", "ab"));
}

TEST(SimDisk, OverlappingWritesEndInEitherOrder) {
    const auto seen = outcomes([](OneFile& world) {
        world.start_write('b');
        world.start_write('c');
        world.run_for(1s);
        return world.content();
    });
    EXPECT_THAT(seen, ElementsAre("b", "c"));
}

TEST(SimDisk, CancelledWriteStillLands) {
    OneFile world;
    {
        TaskGroup group(world.loop());
        const auto write = [&]() -> Task<> { (co_await world.file->write(0, blocks_of('b'), Sync::now)).value(); };
        world.run_for(1ms);
        group.spawn(write());
        world.run_for(1us);
        EXPECT_EQ(text_of(world.disk().image(world.name).read(0, 1).span()), "a");
    }
    world.run_for(1s);
    EXPECT_EQ(world.content(), "b");
}

TEST(SimDisk, RemovedNameMayComeBackOnlyAfterPowerLoss) {
    const auto seen = outcomes([](OneFile& world) {
        world.run(world.disk().remove(world.name)).value();
        EXPECT_EQ(world.content(), "a");
        world.crash(Crash::kill);
        EXPECT_TRUE(failed_with(world.run(world.disk().open(world.name, Opening::existing)), Errc::not_found));
        world.crash(Crash::power_loss);
        return world.run(world.disk().list("folder")).value();
    });
    EXPECT_THAT(seen, ElementsAre(IsEmpty(), ElementsAre("file")));
}

TEST(SimDisk, FullDiskRefusesNewBlocksButNotOverwrites) {
    OneFile world;
    world.disk().set_capacity(2 * block_size);
    EXPECT_TRUE(world.write(1'000'000, 'b', Sync::now));
    EXPECT_EQ(world.run(world.disk().space())->free_bytes, 0);
    EXPECT_TRUE(failed_with(world.write(1, 'c', Sync::now), Errc::no_space));
    EXPECT_TRUE(world.write(0, 'd', Sync::now));
    world.run(world.disk().remove(world.name)).value();
    EXPECT_EQ(world.run(world.disk().space())->free_bytes, 2 * block_size);
}

TEST(SimDisk, FailedSyncLosesItsPagesAndTheNextOneSucceeds) {
    OneFile world;
    world.write(0, 'b', Sync::later).value();
    world.disk().fail_next_sync();
    EXPECT_TRUE(failed_with(world.run(world.file->sync()), Errc::io_error));
    EXPECT_TRUE(world.run(world.file->sync()));
    EXPECT_EQ(world.content(), "a");
}

TEST(SimDisk, DamageShowsInReads) {
    OneFile world;
    world.write(1, 'b', Sync::now).value();
    world.disk().misdirect_next_write("folder/");
    EXPECT_TRUE(world.write(1, 'c', Sync::now));
    EXPECT_EQ(world.content(), "cb");
    world.disk().image(world.name).flip_bits(block_size + 7, std::byte{1});
    EXPECT_EQ(world.content(), "c?");
    world.disk().image(world.name).truncate(100);
    EXPECT_EQ(world.run(world.file->read(0, block_size))->size(), 100);
}

TEST(SimDisk, FailsOrHangsUntilItsFaultsEnd) {
    OneFile world;
    world.disk().device().set_error_odds(1);
    EXPECT_TRUE(failed_with(world.write(0, 'b', Sync::now), Errc::io_error));
    world.disk().end_faults();
    world.disk().device().set_hung(true);
    world.start_write('c');
    world.run_for(1min);
    EXPECT_EQ(text_of(world.disk().image(world.name).read(0, 1).span()), "a");
    world.disk().end_faults();
    world.run_for(1s);
    EXPECT_EQ(world.content(), "c");
}

TEST(SimDiskDeathTest, UnalignedWriteIsABug) {
    OneFile world;
    EXPECT_DEATH(std::ignore = world.file->write(512, blocks_of('b'), Sync::now), "block_size");
}

std::string keys_of(Solo& solo, Store& store) {
    const auto entries = solo.run(read_store(store, [&] { return store.scan({"", "z"}, 100); })).value();
    std::string keys;
    for (const KeyValue& entry : entries) keys += entry.key;
    return keys;
}

TEST(MemoryStore, CrashKeepsAnyPrefixOfTheUnflushedBatches) {
    const auto seen = outcomes([](OneFile& world) {
        auto store = world.run(world.disk().open_store(Opening::create)).value();
        world.run(store->write({.changes = {{"a", ""}, {"b", ""}}})).value();
        world.run(store->flush()).value();
        world.run(store->write({.erased_ranges = {{"a", "c"}}, .changes = {{"b", ""}, {"c", ""}}})).value();
        world.run(store->write({.changes = {{"b", std::nullopt}, {"d", ""}}})).value();
        store.reset();
        world.crash();
        return keys_of(world, *world.run(world.disk().open_store(Opening::existing)).value());
    });
    EXPECT_THAT(seen, ElementsAre("ab", "bc", "cd"));
}

TEST(MemoryStore, LongSeriesOfReadsMeetsColdKeysAndGetsThrough) {
    Solo solo;
    const auto store = solo.run(solo.disk().open_store(Opening::create)).value();
    int attempts = 0;
    EXPECT_TRUE(solo.run(read_store(*store, [&] {
        ++attempts;
        for (int key = 0; key < 500; ++key) store->get(std::to_string(key));
        return true;
    })));
    EXPECT_GT(attempts, 1);
}

}  // namespace
}  // namespace gabion::sim
