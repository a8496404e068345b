// What the leader reports: counts, rates, warnings, clients and the places of a file's bytes.
#include <gmock/gmock.h>

#include "chunkserver/disk/watched_disk.h"
#include "common/wire/report_messages.h"
#include "metamaster/status/inquiry.h"
#include "tests/sim/directed/fixture.h"
#include "tests/support/sim/solo.h"

namespace gabion::sim {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using enum ProblemKind;

std::vector<ProblemKind> kinds_of(const std::vector<Problem>& problems) {
    std::vector<ProblemKind> kinds;
    for (const Problem& problem : problems) {
        EXPECT_THAT(problem.next, testing::Not(IsEmpty())) << problem.text;
        kinds.push_back(problem.kind);
    }
    return kinds;
}

class Status : public Directed {
protected:
    std::uint64_t sum_of(std::uint64_t Sample::* member, GetHistory request = {}) {
        std::uint64_t sum = 0;
        for (const Sample& sample : must(administer(request)).samples) sum += sample.*member;
        return sum;
    }

    void await_down(const std::string& server) {
        await_status([server](const ClusterStatus& now) {
            return std::ranges::count(now.problems, server, &Problem::subject) > 0 && now.chunks_to_repair > 0;
        });
    }

    /// Counted from the files on the disks that run.
    std::vector<std::uint64_t> files_by_copies(std::uint64_t chunks) {
        std::vector<std::uint64_t> counts{chunks, 0, 0, 0};
        for (const auto& [chunk, disks] : holders()) {
            --counts[0];
            ++counts.at(disks.size());
        }
        return counts;
    }

    void set_capacity(const std::string& server, std::uint64_t bytes) {
        node(server).process.disk().set_capacity(bytes);
        world_.run_for(2s);
    }
};

TEST_F(Status, ChunksAreCountedByTheCopiesThatAreLeft) {
    start({.chunk_servers = 5, .hosts = 5, .tuning = tuning_with(&Tuning::repair_delay, 1h)});
    store("file", noise(40 * 64 * KiB));
    EXPECT_THAT(status().chunks_by_copies, ElementsAre(0, 0, 0, 40));

    // With two servers left, the chunks that still have a copy get a second one, and no more.
    const Nodes lost{&node("chunk1"), &node("chunk2"), &node("chunk3")};
    crash(lost);
    world_.run_for(30s);
    const ClusterStatus now = status();
    const std::vector<std::uint64_t> expected = files_by_copies(40);
    ASSERT_GT(expected[0], 0);
    EXPECT_EQ(now.chunks_by_copies, expected);
    EXPECT_EQ(now.repair.blocked, 40);
    EXPECT_THAT(kinds_of(now.problems),
                ElementsAre(chunks_lost, server_down, server_down, server_down, repair_blocked));

    restart(lost);
    await_health();
    EXPECT_THAT(status().chunks_by_copies, ElementsAre(0, 0, 0, 40));
}

TEST_F(Status, TheCountFollowsCopiesDeletionsAndANewLeader) {
    start();
    const InodeId file = store("few", noise(3 * 64 * KiB));
    store("many", noise(2 * 64 * KiB));
    run(0, core(0).set_copies(file, 1, never));
    await([&] { return chunk_files(node("chunk1")).size() < 5 || chunk_files(node("chunk2")).size() < 5; });
    world_.run_for(10s);
    crash({&leader()});
    EXPECT_THAT(status().chunks_by_copies, ElementsAre(0, 3, 0, 2));
    run(0, core(0).unlink(root_inode, "few", never));
    await_status([](const ClusterStatus& now) { return now.chunks == 2; });
    EXPECT_THAT(status().chunks_by_copies, ElementsAre(0, 0, 0, 2));
}

TEST_F(Status, ASlowCountNeitherHoldsTheAnswerUpNorHidesTheTrouble) {
    start({.masters = 1, .chunk_servers = 1, .tuning = tuning_with(&Tuning::copies, 1)});
    const InodeId file = make("file");
    constexpr std::uint64_t chunks = 800;
    for (std::uint64_t index = 0; index < chunks; ++index) must(write(file, index * MiB, "x"));
    world_.run_for(10s);
    must(administer(ChangeNode{"chunk1", NodeAction::drain}));
    node("master1").process.disk().device().set_latency({100ms, 100ms, 100ms});

    const ClusterStatus early = status();
    EXPECT_GT(early.chunks_to_repair, 0);
    EXPECT_EQ(early.repair.blocked, 0) << "the count was not to have ended yet";
    await_status([](const ClusterStatus& now) { return now.repair.blocked == chunks; });
}

TEST(DiskCounters, CountFailuresOfTheDeviceButNotMissingFiles) {
    Solo solo;
    chunk::WatchedDisk disk(solo.env().loop, solo.disk());
    EXPECT_FALSE(solo.run(disk.open("missing", Opening::existing)));
    const auto file = must(solo.run(disk.open("file", Opening::create)));
    EXPECT_EQ(disk.io_errors(), 0);
    solo.disk().device().set_error_odds(1);
    EXPECT_FALSE(solo.run(file->read(0, block_size)));
    EXPECT_EQ(disk.io_errors(), 1);
}

TEST_F(Status, ANewLeaderDoesNotCallTheDisksDown) {
    start();
    Node& old = leader();
    crash({&old});
    const ClusterStatus now = status();
    EXPECT_NE(now.leader, old.server);
    EXPECT_TRUE(std::ranges::all_of(now.disks, &DiskStatus::up));
}

TEST_F(Status, AWriterThatIsKeptWaitingDoesNotMakeALastCopyLookLost) {
    start();
    const InodeId file = store("file", noise(8 * KiB));
    crash(disks_but(node("chunk1")));
    await_down("chunk2");
    client::Handle& handle = open(0, file, Access::write);
    begin(0, handle.append(buffer_of("more"), never));
    world_.run_for(10s);
    const ClusterStatus now = status();
    EXPECT_EQ(now.health, Health::unavailable);
    EXPECT_THAT(now.chunks_by_copies, ElementsAre(0, 1, 0, 0));
    EXPECT_THAT(kinds_of(now.problems), ElementsAre(too_few_servers, server_down, server_down, repair_blocked));
}

TEST_F(Status, AChunkWhoseEveryReplicaIsDamagedCountsAsLost) {
    start();
    const InodeId file = store("file", noise(32 * KiB));
    for (Node* disk : cluster().disks())
        disk->process.disk().image(chunk_files(*disk).at(0)).flip_bits(9, std::byte{1});
    await_status([](const ClusterStatus& now) { return now.chunks_by_copies[0] == 1; });
    const ClusterStatus now = status();
    EXPECT_THAT(kinds_of(now.problems), ElementsAre(chunks_lost));
    EXPECT_THAT(kinds_of(now.notices), ElementsAre(disk_errors, disk_errors, disk_errors));
    EXPECT_EQ(now.disks[0].damaged_replicas, 1);
    EXPECT_THAT(must(administer(LocateFile{file})).extents.at(0).replicas,
                testing::Each(testing::Field(&ReplicaPlace::health, ReplicaHealth::damaged)));
}

TEST_F(Status, RepairShowsItsDelayAndThenItsProgress) {
    start({.chunk_servers = 5, .hosts = 5, .tuning = tuning_with(&Tuning::repair_delay, 30s)});
    store("file", noise(40 * 64 * KiB));
    const std::uint64_t held = chunk_files(node("chunk1")).size();
    const std::uint64_t moved = sum_of(&Sample::repair_bytes);
    crash({&node("chunk1")});
    await_down("chunk1");
    const ClusterStatus waiting = status();
    EXPECT_THAT(kinds_of(waiting.problems), ElementsAre(server_down, repairing));
    EXPECT_EQ(waiting.chunks_to_repair, held);
    EXPECT_THAT(waiting.repair.delay, testing::AllOf(testing::Gt(25s), testing::Le(30s)));

    // Slowly, so that it can be seen halfway.
    for (Node* disk : cluster().disks()) disk->process.disk().device().set_latency({100ms, 100ms, 100ms});
    await_status([held](const ClusterStatus& now) {
        return now.repair.delay == 0s && now.repair.done > 0 && now.chunks_to_repair > 0 && now.chunks_to_repair < held;
    });

    await_status([](const ClusterStatus& later) { return later.chunks_to_repair == 0; });
    world_.run_for(2 * GetHistory::fine_period);
    EXPECT_GE(sum_of(&Sample::repair_bytes) - moved, held * 64 * KiB);
    EXPECT_EQ(status().repair.done, 0);
}

TEST_F(Status, RepairHasARateWhileSomeOfItIsLeft) {
    start({.chunk_servers = 4, .hosts = 4});
    // Its chunks can never have the five copies that they are to have, but each gets a fourth.
    run(0, core(0).set_copies(store("file", noise(10 * 64 * KiB)), 5, never));
    await_status([](const ClusterStatus& now) { return now.repair.blocked == 10 && now.repair.chunks_per_minute > 0; });
    const ClusterStatus now = status();
    EXPECT_EQ(now.repair.done, 10);
    EXPECT_GT(now.repair.bytes_per_second, 0);
    EXPECT_THAT(now.chunks_by_copies, ElementsAre(0, 0, 0, 0, 10));
}

TEST_F(Status, HistoryCountsEachByteOnceThroughARestart) {
    start();
    world_.run_for(GetHistory::fine_period);
    const InodeId file = store("file", noise(512 * KiB));
    EXPECT_EQ(sum_of(&Sample::written_bytes), 512 * KiB);
    crash(cluster().disks(), Crash::kill);
    restart(cluster().disks());
    await_health();
    store("second", noise(128 * KiB));
    must(read(file));
    world_.run_for(GetHistory::coarse_period + 5s);
    for (const GetHistory request : {GetHistory{}, GetHistory{.coarse = true}}) {
        EXPECT_EQ(sum_of(&Sample::written_bytes, request), 640 * KiB);
        EXPECT_EQ(sum_of(&Sample::read_bytes, request), 512 * KiB);
    }
    for (const Sample& sample : must(administer(GetHistory{})).samples) {
        EXPECT_EQ(sample.write_median > 0s, sample.writes > 0);
        EXPECT_LE(sample.write_median, sample.write_p99);
    }
}

TEST_F(Status, ANewLeadersHistoryLeavesOutWhatWentBefore) {
    start();
    store("file", noise(256 * KiB));
    crash({&leader()});
    world_.run_for(10s);
    EXPECT_THAT(must(administer(GetHistory{})).samples, testing::Not(IsEmpty()));
    EXPECT_EQ(sum_of(&Sample::written_bytes), 0);
}

TEST_F(Status, HistoryIsBounded) {
    start({.masters = 1, .chunk_servers = 1, .tuning = tuning_with(&Tuning::copies, 1)});
    world_.run_for((History::max_samples + 10) * GetHistory::fine_period);
    EXPECT_EQ(must(administer(GetHistory{})).samples.size(), History::max_samples);
}

TEST_F(Status, UsableSpaceIsLimitedByTheSmallServer) {
    start();
    set_capacity("chunk1", SimDisk::default_capacity / 4);
    const ClusterStatus now = status();
    EXPECT_EQ(now.usage.total_bytes, now.disks[0].total_bytes);
    EXPECT_EQ(now.usage.free_bytes, now.disks[0].free_bytes);
}

TEST_F(Status, UsableSpaceIsLimitedByTheSecondHost) {
    start({.hosts = 2, .tuning = tuning_with(&Tuning::copies, 2)});
    set_capacity("chunk2", SimDisk::default_capacity / 4);
    const ClusterStatus now = status();
    ASSERT_EQ(now.disks[0].host, now.disks[2].host);
    EXPECT_EQ(now.usage.free_bytes, now.disks[1].free_bytes);
}

TEST_F(Status, OneDiskOfAServerIsNamedByItsAddress) {
    start({.disks_per_server = 2});
    Node& disk = node("chunk2b");
    crash({&disk});
    await_status([](const ClusterStatus& now) { return now.health != Health::ok; });
    const ClusterStatus now = status();
    ASSERT_THAT(kinds_of(now.problems), ElementsAre(disk_down));
    EXPECT_EQ(now.problems[0].next.back().command, "gabion node remove " + disk.address());
}

TEST_F(Status, WithoutAQuorumTheMastersThatAnswerAreNamed) {
    start();
    crash({&node("master1"), &node("master3")});
    world_.run_for(5s);
    Process& admin = cluster().admin();
    MasterLink& link = admin.keep(std::make_unique<MasterLink>(admin.env(), cluster().settings()));
    const ClusterStatus now = world_.run(admin, master::inquire(link, admin.loop().after(5s)));
    EXPECT_EQ(now.health, Health::unavailable);
    EXPECT_THAT(kinds_of(now.problems), ElementsAre(no_leader, master_down, master_down));
    ASSERT_EQ(now.masters.size(), 3);
    for (const MasterStatus& master : now.masters) EXPECT_EQ(master.up, master.name == "master2");
}

TEST_F(Status, ClientsAreListedWithWhatTheyHoldAndTheStatusNamesNoneOfIt) {
    start();
    const InodeId folder = make("secret-folder", InodeKind::directory);
    const InodeId file = make("secret-file", InodeKind::file, folder);
    open(0, file, Access::write);
    const Lock lock{.owner = 1, .mode = LockMode::exclusive, .begin = 10, .end = 20};
    run(1, open(1, file, Access::write).lock(lock, client::Blocking::no, never));
    world_.run_for(2s);

    const ClientPage page = must(administer(ListClients{}));
    ASSERT_EQ(page.clients.size(), 2);
    EXPECT_EQ(page.clients[1].key, process(1).name());
    ASSERT_EQ(page.clients[1].holds.size(), 1);
    const HoldReport& hold = page.clients[1].holds[0];
    EXPECT_EQ(hold.path, "/secret-folder/secret-file");
    EXPECT_EQ(hold.wish, HoldWish{HoldMode::write});
    EXPECT_THAT(hold.locks, ElementsAre(testing::Field(&Lock::end, 20)));
    EXPECT_FALSE(encode(status()).contains("secret"));
    EXPECT_EQ(error_of(raw().ask(ListClients{})), Errc::permission_denied);

    run(0, core(0).unlink(folder, "secret-file", never));
    world_.run_for(2s);
    EXPECT_EQ(must(administer(ListClients{})).clients.at(1).holds.at(0).path, "");
}

TEST_F(Status, ClientsAndTheirHoldsComeInPages) {
    start();
    for (int number = 0; number < 5; ++number) open(1, make(fmt::format("file{}", number)), Access::write);
    world_.run_for(2s);
    const ClientPage first = must(administer(ListClients{.clients = 1}));
    ASSERT_EQ(first.clients.size(), 1);
    ASSERT_NE(first.next, ClientId{});

    std::vector<std::string> paths;
    for (const ClientId id : {first.clients[0].id, first.next}) {
        ListClients request{.first = id, .clients = 1, .holds_each = 2};
        do {
            const ClientReport client = must(administer(request)).clients.at(0);
            EXPECT_LE(client.holds.size(), 2);
            for (const HoldReport& hold : client.holds) paths.push_back(hold.path);
            request.first_hold = client.next_hold;
        } while (request.first_hold != InodeId{});
    }
    EXPECT_THAT(paths, ElementsAre("/file0", "/file1", "/file2", "/file3", "/file4"));
}

TEST_F(Status, OnlyTheEndOfAVeryLongPathIsGiven) {
    start();
    InodeId folder = root_inode;
    for (int depth = 0; depth < 20; ++depth)
        folder = make(std::string(max_name_size, 'd'), InodeKind::directory, folder);
    open(0, make("file", InodeKind::file, folder), Access::write);
    world_.run_for(2s);
    const std::string path = must(administer(ListClients{})).clients.at(0).holds.at(0).path;
    EXPECT_THAT(path, testing::AllOf(testing::StartsWith(".../d"), testing::EndsWith("d/file")));
    EXPECT_LE(path.size(), max_path_size + 3);
}

TEST_F(Status, AFilesReplicasAreListedWhereTheyAre) {
    start({.chunk_servers = 5, .hosts = 5, .tuning = tuning_with(&Tuning::repair_delay, 1h)});
    const InodeId file = store("file", noise(10 * 64 * KiB));
    const std::size_t held = chunk_files(node("chunk1")).size();
    crash({&node("chunk1")});
    await_down("chunk1");

    std::vector<ReplicaPlace> replicas;
    LocateFile request{.inode = file, .limit = 4};
    for (bool more = true; more;) {
        const FileLayout page = must(administer(request));
        EXPECT_LE(page.extents.size(), 4);
        for (const PlacedExtent& placed : page.extents) {
            EXPECT_EQ(std::exchange(request.offset, placed.extent.end()), placed.extent.offset);
            replicas.insert(replicas.end(), placed.replicas.begin(), placed.replicas.end());
        }
        more = page.more;
    }
    EXPECT_EQ(replicas.size(), 30);
    EXPECT_EQ(std::ranges::count(replicas, ReplicaHealth::down, &ReplicaPlace::health), held);
    for (const Node* disk : cluster().disks())
        EXPECT_EQ(std::ranges::count(replicas, disk->server, &ReplicaPlace::server), chunk_files(*disk).size());
}

}  // namespace
}  // namespace gabion::sim
