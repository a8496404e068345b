// What disks do to their data.
#include "chunkserver/disk/chunk_file.h"
#include "chunkserver/disk_server.h"
#include "common/journal/journal.h"
#include "metamaster/master.h"
#include "tests/sim/directed/fixture.h"
#include "tests/support/sim/solo.h"

namespace gabion::sim {
namespace {

/// A journal on a disk of its own.
class Journaled {
public:
    explicit Journaled(std::uint64_t seed = 1)
        : solo(seed), start_(must(solo.run(Journal::create(solo.env(), solo.disk(), 256 * KiB)))) {
        must(recover(Crash::kill));
    }

    Result<> commit(std::string record) { return solo.run(journal_->sync(journal_->append(std::move(record)))); }

    /// Returns while the record is being written.
    void begin(std::string record) {
        solo.disk().device().set_hung(true);
        journal_->append(std::move(record));
        solo.run_for(1ms);
    }

    /// Crashes, and gives the records that are found afterwards.
    Result<std::vector<std::string>> recover(Crash how) {
        journal_.reset();
        solo.crash(how);
        solo.disk().end_faults();
        Journal::Opened opened = TRY(solo.run(Journal::open(solo.env(), solo.disk(), start_)));
        journal_ = std::move(opened.journal);
        std::vector<std::string> records;
        std::ranges::transform(opened.records, std::back_inserter(records), string_of);
        return records;
    }

    void damage_batch(std::uint64_t index) {
        solo.disk().image("journal").flip_bits(start_.position + (index * block_size) + 1, std::byte{1});
    }

    Solo solo;

private:
    JournalStart start_;
    std::unique_ptr<Journal> journal_;
};

TEST(ChunkFiles, OneThatIsRemovedAfterItsFirstWriteWasCancelledIsNotLeftBehind) {
    for (std::uint64_t seed = 1; seed <= 40; ++seed) {
        Solo solo(seed);
        const JournalStart start = must(solo.run(Journal::create(solo.env(), solo.disk(), 256 * KiB)));
        const Journal::Opened opened = must(solo.run(Journal::open(solo.env(), solo.disk(), start)));
        chunk::WatchedDisk disk(solo.loop(), solo.disk());
        chunk::DiskContext context{solo.env(), {}, disk, *opened.journal};
        chunk::ChunkFile file(context, ChunkId{1}, 1);
        solo.run([&]() -> Task<> {
            TaskGroup writing(solo.loop());
            writing.spawn([](chunk::ChunkFile& target) -> Task<> { std::ignore = co_await target.sync(); }(file));
            co_await sleep_until(solo.loop().after(1us));
            writing.cancel();
            co_await file.remove();
        });
        solo.run_for(1s);
        EXPECT_TRUE(solo.disk().names_in(chunk::ChunkFile::folder).empty()) << "seed " << seed;
    }
}

TEST(Journals, OneFailedSyncFailsEveryLaterOne) {
    Journaled journal;
    journal.solo.disk().fail_next_sync();
    EXPECT_EQ(error_of(journal.commit("first")), Errc::io_error);
    EXPECT_EQ(error_of(journal.commit("second")), Errc::io_error);
}

TEST(Journals, WhatIsRecoveredAfterAKillSurvivesAPowerLoss) {
    int recovered = 0;
    for (std::uint64_t seed = 1; seed <= 40; ++seed) {
        Journaled journal(seed);
        journal.begin("unsynced");
        const std::vector<std::string> records = must(journal.recover(Crash::kill));
        recovered += records.empty() ? 0 : 1;
        EXPECT_EQ(must(journal.recover(Crash::power_loss)), records) << "seed " << seed;
    }
    EXPECT_GT(recovered, 0);
}

TEST(Journals, ATornBatchCostsNoEarlierRecord) {
    int torn = 0;
    for (std::uint64_t seed = 1; seed <= 40; ++seed) {
        Journaled journal(seed);
        must(journal.commit("acknowledged"));
        journal.begin(std::string(3 * block_size, 'x'));
        const std::vector<std::string> records = must(journal.recover(Crash::power_loss));
        EXPECT_EQ(records.at(0), "acknowledged") << "seed " << seed;
        torn += records.size() == 1 ? 1 : 0;
    }
    EXPECT_GT(torn, 0);
}

TEST(Journals, DamageIsNotTakenForATornTail) {
    for (const std::uint64_t batch : {0, 1, 2}) {
        Journaled journal;
        for (const char* record : {"first", "second", "last"}) must(journal.commit(record));
        journal.solo.run_for(1s);
        journal.damage_batch(batch);
        EXPECT_EQ(error_of(journal.recover(Crash::power_loss)), Errc::damaged) << "batch " << batch;
    }
}

TEST(Stamps, ServersRefuseADirectoryThatIsEmptyOrAnotherClusters) {
    const ClusterSettings ours{ClusterId{1}, {{"master", "host:1"}}};
    const ClusterSettings theirs{ClusterId{2}, ours.masters};
    Solo disk;
    EXPECT_EQ(error_of(disk.run(chunk::start(disk.env(), disk.disk(), {ours}))), Errc::not_found);
    EXPECT_EQ(error_of(disk.run(master::start(disk.env(), disk.disk(), {ours, "master"}))), Errc::not_found);
    EXPECT_TRUE(disk.disk().names_in("").empty());
    must(disk.run(chunk::format(disk.env(), disk.disk(), {.cluster = theirs, .tuning = small_tuning()})));
    EXPECT_EQ(error_of(disk.run(chunk::start(disk.env(), disk.disk(), {ours}))), Errc::invalid_argument);
    EXPECT_EQ(error_of(disk.run(chunk::format(disk.env(), disk.disk(), {ours}))), Errc::exists);

    Solo master;
    must(master.run(master::format(master.env(), master.disk(), {theirs, "master", "", small_tuning()}, {})));
    EXPECT_EQ(error_of(master.run(master::start(master.env(), master.disk(), {ours, "master"}))),
              Errc::invalid_argument);
}

class Storage : public Directed {
protected:
    /// With no other copy to hide a loss.
    void start_alone() { start({.masters = 1, .chunk_servers = 1, .tuning = tuning_with(&Tuning::copies, 1)}); }
    void start_without_scrub() { start({.tuning = tuning_with(&Tuning::scrub_period, 1000h)}); }

    static FileImage& first_chunk(Node& disk) { return disk.process.disk().image(chunk_files(disk).at(0)); }

    void cycle_power(const Nodes& nodes) {
        crash(nodes);
        restart(nodes);
    }

    /// `damage(disk, file)` strikes one replica, and no client reads before it is mended.
    void expect_scrub_mends(const std::function<void(Node&, InodeId, std::string&)>& damage) {
        start();
        std::string bytes = noise(64 * KiB);
        const InodeId file = store("file", bytes);
        damage(node("chunk1"), file, bytes);
        await_probe("replica found damaged");
        await_probe("replica copied");
        await_health();
        EXPECT_TRUE(fsck().empty());
        crash(disks_but(node("chunk1")));
        EXPECT_EQ(must(read(file)), bytes);
    }
};

TEST_F(Storage, ADiskStopsServingAfterOneFailedSync) {
    start();
    const InodeId file = make("log");
    client::Handle& log = open(0, file, Access::append);
    Node& disk = node("chunk1");
    disk.suspect = true;
    std::string bytes;
    // The small record is synced in the journal, and the large one in the chunk's file.
    for (const std::string& record : {noise(10), noise(32 * KiB)}) {
        append(0, log, "+");
        const std::uint64_t starts = disk.starts;
        disk.process.disk().fail_next_sync();
        append(0, log, record);
        bytes += "+" + record;
        await([&] { return disk.starts > starts; });
        await_health();
    }
    EXPECT_TRUE(fsck().empty());
    EXPECT_EQ(must(read(file)), bytes);
}

TEST_F(Storage, DeletedFilesThatACrashBringsBackAreRemovedAgain) {
    start();
    store("file", noise(512 * KiB));
    run(0, core(0).unlink(root_inode, "file", never));
    await([&] { return holders().empty(); });
    cycle_power(cluster().disks());
    ASSERT_FALSE(holders().empty());
    await([&] { return holders().empty(); });
    EXPECT_GT(reached("stray chunk file removed"), 0);
}

TEST_F(Storage, ATearInAChunksLastBlockCostsNoAcknowledgedByte) {
    start_alone();
    const InodeId file = store("file", "acknowledged");
    crash(cluster().disks());
    first_chunk(node("chunk1")).flip_bits(0, std::byte{0xff});
    restart(cluster().disks());
    EXPECT_EQ(must(read(file)), "acknowledged");
}

TEST_F(Storage, DataAndChecksumsAgreeWheneverAnAppendLosesPower) {
    start_alone();
    const InodeId file = make("log");
    client::Handle& log = open(0, file, Access::append);
    std::string bytes;
    for (Duration delay = 0us; delay < 3ms; delay += 50us) {
        append(0, log, "+");
        const std::string record = noise(20 * KiB);
        const auto appended = begin(0, log.append(buffer_of(record), never));
        world_.run_for(delay);
        cycle_power(cluster().disks());
        EXPECT_EQ(must(finish(appended)), bytes.size() + 1);
        bytes += "+" + record;
    }
    EXPECT_TRUE(must(read(file)) == bytes);
    EXPECT_GT(reached("repeated mutation recognised"), 0);
    EXPECT_EQ(reached("replica found damaged"), 0);
}

TEST_F(Storage, OverwritesSurviveAPowerLossAtAnyStepOfACheckpoint) {
    start_alone();
    const InodeId file = store("file", noise(32 * KiB));
    for (Duration delay = 0us; delay < 3ms; delay += 100us) {
        const std::string bytes = noise(32 * KiB);
        must(write(file, 0, bytes));
        await([&] { return bytes.starts_with(string_of(first_chunk(node("chunk1")).read(0, block_size))); });
        world_.run_for(delay);
        cycle_power(cluster().disks());
        ASSERT_TRUE(must(read(file)) == bytes) << delay / 1us << " us after the write-back";
    }
}

TEST_F(Storage, AReadThatAWriteBackOvertakesIsNotTakenForDamage) {
    start(
        {.masters = 1, .chunk_servers = 1, .tuning = {.copies = 1, .chunk_size = 64 * KiB, .journal_size = 512 * KiB}});
    const InodeId file = store("file", noise(32 * KiB));
    const ChunkPlace place = raw().open_chunk(file);
    client::Handle& writer = open(0, file, Access::append);
    const std::string bytes = noise(32 * KiB);
    Device& device = node("chunk1").process.disk().device();
    device.set_latency({1s, 1s, 1s});
    world_.after(20ms, [&] {
        device.set_latency(Device::healthy);
        // Enough to call for a checkpoint.
        for (int count = 0; count < 6; ++count) begin(0, writer.write(0, buffer_of(bytes), never));
    });
    EXPECT_TRUE(must(raw().read(node("chunk1"), place)) == bytes.substr(0, block_size));
    EXPECT_GT(reached("read raced a write-back"), 0);
    EXPECT_EQ(reached("replica found damaged"), 0);
}

TEST_F(Storage, AReplicaLostWithAJournalsLastBatchIsMadeAgain) {
    start();
    const InodeId file = make("file");
    Node& disk = *disks_but(primary_of(raw().open_chunk(file))).front();
    crash({&disk});
    disk.process.disk().image("journal").flip_bits(block_size, std::byte{1});
    restart({&disk});
    await_probe("lost replica made again");
    must(write(file, 0, noise(32 * KiB)));
    await([&] { return every_chunk_has(3); });
}

TEST_F(Storage, ScrubMendsAFlippedBit) {
    expect_scrub_mends([](Node& disk, auto&&...) { first_chunk(disk).flip_bits(9000, std::byte{4}); });
}

TEST_F(Storage, ScrubMendsATruncatedFile) {
    expect_scrub_mends([](Node& disk, auto&&...) { first_chunk(disk).truncate(2 * block_size); });
}

TEST_F(Storage, ScrubMendsADeletedFile) {
    expect_scrub_mends([](Node& disk, auto&&...) { disk.process.disk().delete_file(chunk_files(disk).at(0)); });
}

TEST_F(Storage, ScrubMendsAMisdirectedWrite) {
    expect_scrub_mends([this](Node& disk, InodeId file, std::string& bytes) {
        disk.process.disk().misdirect_next_write(chunk_folder);
        bytes.replace(0, block_size, noise(block_size));
        must(write(file, 0, bytes.substr(0, block_size)));
    });
}

TEST_F(Storage, ReplicasDamagedInDifferentPlacesMakeSoundCopies) {
    start_without_scrub();
    const std::string bytes = noise(64 * KiB);
    const InodeId file = store("file", bytes);
    for (std::uint64_t offset = 0; Node * disk : cluster().disks())
        first_chunk(*disk).flip_bits(offset += 2 * block_size, std::byte{1});
    EXPECT_FALSE(fsck().empty());
    await_probe("copy pieced together from damaged replicas");
    await_health();
    EXPECT_TRUE(fsck().empty());
    EXPECT_TRUE(must(read(file)) == bytes);
}

TEST_F(Storage, ABlockDamagedEverywhereIsAnErrorAndFsckNamesItsFile) {
    start_without_scrub();
    const InodeId file = store("victim", noise(64 * KiB));
    for (Node* disk : cluster().disks()) first_chunk(*disk).flip_bits(100, std::byte{1});
    EXPECT_EQ(error_of(read(file)), Errc::damaged);
    EXPECT_TRUE(std::ranges::any_of(
        fsck(), [](const Finding& finding) { return finding.serious && finding.text.starts_with("victim"); }));
}

TEST_F(Storage, APartialOverwriteGivesDamageNoFreshChecksum) {
    start_alone();
    const InodeId file = store("file", noise(64 * KiB));
    first_chunk(node("chunk1")).flip_bits(100, std::byte{1});
    EXPECT_EQ(error_of(write(file, 2000, "patch")), Errc::damaged);
    EXPECT_EQ(error_of(read(file)), Errc::damaged);
}

TEST_F(Storage, AFullClusterRefusesWritesAtOnceButRestartsReadsAndDeletes) {
    start();
    for (Node* disk : cluster().disks()) disk->process.disk().set_capacity(3 * MiB + 512 * KiB);
    const std::string bytes = noise(100 * KiB);
    const InodeId kept = store("kept", bytes);
    const InodeId filler = make("filler");
    Result<> written;
    Duration began{};
    for (std::uint64_t offset = 0; written && offset < 4 * MiB; offset += 64 * KiB) {
        began = world_.now();
        written = write(filler, offset, noise(64 * KiB));
    }
    ASSERT_EQ(error_of(written), Errc::no_space);
    EXPECT_LE(world_.now() - began, Plan::longest_stall);

    cycle_power(cluster().disks());
    EXPECT_TRUE(must(read(kept)) == bytes);
    run(0, core(0).unlink(root_inode, "filler", never));
    await_health();
    EXPECT_TRUE(must(read(store("later", bytes))) == bytes);
}

TEST_F(Storage, AWipedDiskIsListedOnceAndKeepsANewLeaderFromCallingTheClusterHealthy) {
    start();
    store("file", noise(100 * KiB));
    for (int round = 0; round < 6; ++round) {
        Node& old = leader();
        Node& disk = *cluster().disks().at(round % 3);
        SimCluster::wipe(disk);
        crash({&old}, Crash::kill);
        restart({&disk, &old});
        await_status([](const ClusterStatus& now) { return now.health == Health::ok || now.disks.size() > 3; });
        EXPECT_TRUE(every_chunk_has(3)) << round;
    }
}

TEST_F(Storage, TheClusterIsFullOnceOnlyOneHostHasRoom) {
    start({.chunk_servers = 6, .hosts = 2});
    for (const char* name : {"chunk2", "chunk4", "chunk6"}) node(name).process.disk().set_capacity(0);
    world_.run_for(2s);
    EXPECT_EQ(error_of(write(make("file"), 0, noise(40 * KiB))), Errc::no_space);
}

TEST_F(Storage, AHungDiskFallsSilentAndWritingGoesOn) {
    start();
    client::Handle& log = open(0, make("log"), Access::append);
    append(0, log, "a");
    node("chunk1").process.disk().device().set_hung(true);
    const Duration began = world_.now();
    EXPECT_EQ(append(0, log, "b"), 1);
    EXPECT_LE(world_.now() - began, Plan::longest_stall);
    EXPECT_GT(reached("hung disk fell silent"), 0);
    EXPECT_FALSE(status().disks.at(0).up);
}

TEST_F(Storage, AFailedDiskIsMadeUpForWhileItsServersOtherDiskServes) {
    start({.disks_per_server = 2});
    const std::string bytes = noise(1 * MiB);
    const InodeId file = store("file", bytes);
    Node& failed = node("chunk1a");
    ASSERT_FALSE(chunk_files(failed).empty());
    failed.suspect = true;
    failed.process.disk().device().set_error_odds(1);
    await([&] { return chunk_files(node("chunk1b")).size() == 16; });
    await_status([](const ClusterStatus& now) { return now.chunks_to_repair == 0; });
    for (const char* server : {"chunk2", "chunk3"}) crash(cluster().named(server));
    EXPECT_TRUE(must(read(file)) == bytes);
}

}  // namespace
}  // namespace gabion::sim
