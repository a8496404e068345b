// Placement, repair, what an operator does, and who may do what.
#include "chunkserver/replica/peer_messages.h"
#include "metamaster/raft/storage.h"
#include "metamaster/state/schema.h"
#include "tests/sim/directed/fixture.h"

namespace gabion::sim {
namespace {

class Operation : public Directed {
protected:
    std::size_t fewest_distinct(std::string DiskSettings::* place) {
        std::size_t fewest = cluster().disks().size();
        for (const auto& [chunk, disks] : holders()) {
            std::set<std::string> places;
            for (const Node* disk : disks) places.insert(std::get<DiskSettings>(disk->settings).*place);
            fewest = std::min(fewest, places.size());
        }
        return fewest;
    }

    void admit_server(const Nodes& nodes) {
        must(world_.run(cluster().admin(), admit(cluster(), nodes)));
        await_health();
    }

    Result<Done> change(std::string name, NodeAction action) { return administer(ChangeNode{std::move(name), action}); }
    bool may_stop(std::vector<std::string> names) { return must(administer(OkToStop{std::move(names)})).empty(); }

    Node& follower() { return node(&leader() == &node("master1") ? "master2" : "master1"); }

    /// More changes than the Raft log keeps.
    void outrun_log() {
        for (int count = 0; count < 40; ++count) make(fmt::format("name{}", ++names_));
    }

    /// Makes it the only master, so that nobody else's state can answer.
    void expect_complete_state_on(Node& master) {
        for (Node* other : cluster().masters()) {
            if (other == &master) continue;
            await_status([](const ClusterStatus& now) { return now.health == Health::ok; });
            must(change(other->server, NodeAction::remove));
            crash({other});
        }
        EXPECT_EQ(&leader(), &master);
        EXPECT_EQ(status().usage.inodes, names_ + 1);
        EXPECT_TRUE(attempt(0, core(0).lookup(root_inode, fmt::format("name{}", names_), never)));
    }

private:
    std::size_t names_ = 0;
};

TEST_F(Operation, ReplicasGoToDifferentRacks) {
    start({.chunk_servers = 6, .hosts = 6, .racks = 3});
    store("file", noise(1 * MiB));
    EXPECT_TRUE(every_chunk_has(3));
    EXPECT_EQ(fewest_distinct(&DiskSettings::rack), 3);
}

TEST_F(Operation, WithTooFewRacksReplicasGoToDifferentHosts) {
    start({.chunk_servers = 8, .disks_per_server = 2, .hosts = 4, .racks = 2});
    store("file", noise(1 * MiB));
    EXPECT_EQ(fewest_distinct(&DiskSettings::rack), 2);
    EXPECT_EQ(fewest_distinct(&DiskSettings::host), 3);
}

TEST_F(Operation, ADiskWithMoreRoomGetsMoreReplicas) {
    start({.chunk_servers = 2, .tuning = tuning_with(&Tuning::copies, 1)});
    node("chunk1").process.disk().set_capacity(SimDisk::default_capacity / 8);
    world_.run_for(2s);
    const InodeId file = make("file");
    for (std::uint64_t chunk = 0; chunk < 60; ++chunk) must(write(file, chunk * 64 * KiB, noise(64 * KiB)));
    EXPECT_GT(chunk_files(node("chunk1")).size(), 0);
    EXPECT_GT(chunk_files(node("chunk2")).size(), 3 * chunk_files(node("chunk1")).size());
}

TEST_F(Operation, RepairWaitsForAServerThatMayReturn) {
    start({.chunk_servers = 4, .hosts = 4, .tuning = tuning_with(&Tuning::repair_delay, 30s)});
    store("file", noise(512 * KiB));
    const std::uint64_t copied = reached("replica copied");
    crash({&node("chunk1")});
    world_.run_for(29s);
    EXPECT_EQ(reached("replica copied"), copied);
    ASSERT_FALSE(every_chunk_has(3));
    await([&] { return every_chunk_has(3); });
}

TEST_F(Operation, LastCopiesAreMendedWithoutDelay) {
    start({.chunk_servers = 5, .hosts = 5, .tuning = tuning_with(&Tuning::repair_delay, 1h)});
    store("file", noise(2 * MiB));
    crash({&node("chunk1"), &node("chunk2")});
    const auto before = holders();
    ASSERT_TRUE(std::ranges::any_of(before, [](const auto& chunk) { return chunk.second.size() == 1; }));
    world_.run_for(10s);
    for (const auto& [chunk, disks] : holders()) EXPECT_EQ(disks.size(), before.at(chunk).size() == 2 ? 2 : 3) << chunk;
}

TEST_F(Operation, RestartingEveryServerCopiesNothingEvenIfOneIsLate) {
    start({.chunk_servers = 4, .hosts = 4, .tuning = tuning_with(&Tuning::repair_delay, 30s)});
    store("file", noise(512 * KiB));
    const std::uint64_t copied = reached("replica copied");
    crash(cluster().nodes());
    Node& late = node("chunk4");
    restart(cluster().masters());
    for (Node* disk : disks_but(late)) {
        world_.run_for(2s);
        restart({disk});
    }
    world_.run_for(20s);
    restart({&late});
    await_health();
    EXPECT_EQ(reached("replica copied"), copied);
}

TEST_F(Operation, DeletionIsPaced) {
    start({.masters = 1, .chunk_servers = 1, .tuning = tuning_with(&Tuning::copies, 1)});
    store("file", noise(81 * 64 * KiB));
    run(0, core(0).unlink(root_inode, "file", never));
    await([&] { return holders().size() < 81; });
    const Duration began = world_.now();
    await([&] { return holders().empty(); });
    EXPECT_GE(world_.now() - began, 80ms);
}

TEST_F(Operation, ANewServerGetsItsShareOfTheReplicas) {
    start({.hosts = 4});
    const std::string bytes = noise(2 * MiB);
    const InodeId file = store("file", bytes);
    admit_server(cluster().new_chunk_server());
    await([&] { return chunk_files(node("chunk4")).size() >= 20 && every_chunk_has(3); });
    world_.run_for(20s);
    const std::uint64_t moves = reached("replica rebalanced");
    world_.run_for(20s);
    EXPECT_EQ(reached("replica rebalanced"), moves);
    EXPECT_TRUE(must(read(file)) == bytes);
}

TEST_F(Operation, ChunksOfAOneHostClusterCanBeWrittenOnceItHasASecondHost) {
    start({.hosts = 1});
    const InodeId file = store("file", "a");
    const Nodes added = cluster().new_chunk_server();
    std::get<DiskSettings>(added.front()->settings).host = "host2";
    admit_server(added);
    must(write(file, 1, "b"));
    EXPECT_EQ(must(read(file)), "ab");
    await([&] { return every_chunk_has(3) && fewest_distinct(&DiskSettings::host) == 2; });
}

TEST_F(Operation, AServerCanBeRemovedOnlyOnceItIsDrained) {
    start({.chunk_servers = 4, .hosts = 4});
    store("file", noise(512 * KiB));
    EXPECT_EQ(error_of(change("chunk1", NodeAction::remove)), Errc::not_empty);
    must(change("chunk1", NodeAction::drain));
    await([&] { return chunk_files(node("chunk1")).empty(); });
    store("later", noise(512 * KiB));
    EXPECT_TRUE(chunk_files(node("chunk1")).empty());
    must(change("chunk1", NodeAction::remove));
    world_.run_for(5s);
    EXPECT_EQ(status().disks.size(), 3);
    EXPECT_TRUE(every_chunk_has(3));
    EXPECT_TRUE(fsck().empty());
}

TEST_F(Operation, ADeadServerWithALastCopyCannotBeRemoved) {
    start({.tuning = tuning_with(&Tuning::copies, 1)});
    store("file", noise(64 * KiB));
    Node& holder = *holders().begin()->second.at(0);
    crash({&holder});
    world_.run_for(5s);
    EXPECT_EQ(error_of(change(holder.server, NodeAction::remove)), Errc::not_empty);
}

TEST_F(Operation, OkToStopHoldsARollingRestartBackUntilCopiesAreWhole) {
    start();
    store("file", noise(128 * KiB));
    EXPECT_TRUE(may_stop({"chunk1", "master1"}));
    EXPECT_FALSE(may_stop({"chunk1", "chunk2"}));
    EXPECT_FALSE(may_stop({"master1", "master2"}));
    crash(cluster().named("host1"));
    store("later", noise(128 * KiB));
    EXPECT_FALSE(may_stop({"master2"}));
    // It is back and in touch, but cannot fetch what it missed.
    partition({&node("chunk1")}, cluster().disks());
    restart(cluster().named("host1"));
    await_status([](const ClusterStatus& now) { return now.disks.at(0).up; });
    EXPECT_FALSE(may_stop({"chunk2"}));
    world_.fabric().heal();
    await_health();
    EXPECT_TRUE(may_stop({"chunk2", "master2"}));
}

TEST_F(Operation, CopiesAreInheritedAndCanBeChanged) {
    start({.chunk_servers = 4, .hosts = 4});
    const InodeId directory = make("directory", InodeKind::directory);
    run(0, core(0).set_copies(directory, 2, never));
    const InodeId file = make("file", InodeKind::file, make("below", InodeKind::directory, directory));
    const std::string bytes = noise(128 * KiB);
    must(write(file, 0, bytes));
    EXPECT_EQ(run(1, core(1).copies(file, never)), 2);
    EXPECT_TRUE(every_chunk_has(2));
    for (const std::uint32_t copies : {4, 1}) {
        run(0, core(0).set_copies(file, copies, never));
        await([&] { return every_chunk_has(copies); });
        EXPECT_TRUE(must(read(file)) == bytes);
    }
    EXPECT_EQ(error_of(attempt(0, core(0).set_copies(file, 0, never))), Errc::invalid_argument);
}

TEST_F(Operation, DirectoryTotalsFollowWritesRenamesAndDeletions) {
    start({.masters = 1});
    const InodeId outer = make("outer", InodeKind::directory);
    const InodeId inner = make("inner", InodeKind::directory, outer);
    store("moved", noise(1000));
    store("deleted", noise(200));
    store("stays", noise(30));
    run(0, core(0).rename({root_inode, "moved"}, {inner, "moved"}, Replace::refused, never));
    run(0, core(0).unlink(root_inode, "deleted", never));
    // No request gives the totals, so they are read from the master's next checkpoint.
    world_.run_for(6min);
    Process& master = node("master1").process;
    master.crash(Crash::kill);
    master.restart();
    const auto totals = [&]() -> Task<Result<std::vector<master::Totals>>> {
        const auto storage =
            CO_TRY(co_await master::RaftStorage::open(master.env(), master.disk(), cluster().settings().id));
        co_return co_await read_store(storage->store(), [&] {
            const Transaction state(storage->store(), storage->state_space());
            std::vector<master::Totals> below;
            for (const InodeId id : {root_inode, outer, inner})
                below.push_back(state.get(master::inode_table, {id}).value().below);
            return below;
        });
    };
    EXPECT_EQ(must(world_.run(master, totals())), (std::vector<master::Totals>{{1030, 4}, {1000, 2}, {1000, 1}}));
}

TEST_F(Operation, AMasterFarBehindCatchesUpThroughPowerLossesInTheMiddle) {
    start();
    Node& behind = follower();
    for (Duration delay = 0us; delay < 3ms; delay += 200us) {
        crash({&behind});
        outrun_log();
        const std::uint64_t installed = reached("master installed a checkpoint");
        restart({&behind});
        await([&] { return reached("master installed a checkpoint") > installed; });
        world_.run_for(delay);
        crash({&behind});
        restart({&behind});
        world_.run_for(5s);
    }
    expect_complete_state_on(behind);
}

TEST_F(Operation, AMasterWhoseStateOutranItsLogRestarts) {
    start();
    Node& slow = follower();
    for (int round = 0; round < 200 && reached("state was ahead of the log") == 0; ++round) {
        slow.process.disk().device().set_latency({100us, 100ms, 100ms});
        outrun_log();
        crash({&slow});
        slow.process.disk().end_faults();
        restart({&slow});
        world_.run_for(3s);
    }
    EXPECT_GT(reached("state was ahead of the log"), 0);
    expect_complete_state_on(slow);
}

TEST_F(Operation, AWipedMasterRejoinsFromACheckpoint) {
    start();
    outrun_log();
    Node& wiped = leader();
    SimCluster::wipe(wiped);
    restart({&wiped});
    await_probe("master installed a checkpoint");
    expect_complete_state_on(wiped);
}

TEST_F(Operation, AWipedMasterCannotHelpElectOneThatMissedAChange) {
    start();
    crash({&node("master1")});
    const InodeId file = make("file");
    crash({&node("master2")});
    SimCluster::wipe(node("master3"));
    const std::uint64_t takeovers = reached("leader took over");
    restart({&node("master1"), &node("master3")});
    world_.run_for(30s);
    EXPECT_EQ(reached("leader took over"), takeovers);
    restart({&node("master2")});
    EXPECT_EQ(run(1, core(1).lookup(root_inode, "file", never)).attributes.inode, file);
}

TEST_F(Operation, RunningServersAndClientsFollowAMasterThatReplacesTheLeader) {
    start({.masters = 1});
    const InodeId file = store("file", "a");
    Node& old = leader();
    admit_server({&cluster().new_master()});
    must(change(old.server, NodeAction::remove));
    crash({&old});
    must(write(file, 1, "b"));
    EXPECT_EQ(must(read(file)), "ab");
}

TEST_F(Operation, ANewMasterThatMissedItsPromotionStillVotes) {
    start({.masters = 1});
    Node& added = cluster().new_master();
    must(world_.run(cluster().admin(), admit(cluster(), {&added})));
    await_probe("membership changed");
    world_.run_for(300ms);
    world_.fabric().cut(node("master1").process, added.process, Cut::reset);
    world_.run_for(5s);
    ASSERT_EQ(reached("membership changed"), 2);
    world_.fabric().heal();
    await_health();
}

TEST_F(Operation, AMasterOfAnotherClusterGetsNoChunkDeleted) {
    start({.masters = 1});
    store("file", noise(128 * KiB));
    const auto before = holders();
    Node& master = node("master1");
    SimCluster::wipe(master);
    std::get<MasterSettings>(master.settings).cluster.id = ClusterId{2};
    restart({&master});
    world_.run_for(1min);
    EXPECT_EQ(reached("leader took over"), 2);
    EXPECT_EQ(holders(), before);
    EXPECT_EQ(error_of(administer(GetStatus{})), Errc::permission_denied);
}

TEST_F(Operation, DisksKeepTheirChunksFromMastersThatWereAllWiped) {
    start({.masters = 1});
    store("old", noise(128 * KiB));
    const auto before = holders();
    SimCluster::wipe(node("master1"));
    restart(cluster().masters());
    const InodeId file = run(1, core(1).make(root_inode, "new", {}, never)).attributes.inode;
    EXPECT_FALSE(attempt(1, open(1, file, Access::append).append(buffer_of("a"), process(1).loop().after(20s))));
    EXPECT_TRUE(status().disks.empty());
    EXPECT_EQ(holders(), before);
}

/// Fault 21. The parameter is how far the wall clocks of the masters are off, once they have been put back.
class Restoration : public Directed, public testing::WithParamInterface<Duration> {
protected:
    void restart_masters(const std::function<void(Process&)>& meanwhile) {
        crash(cluster().masters(), Crash::kill);
        for (Node* master : cluster().masters()) meanwhile(master->process);
        restart(cluster().masters());
        await_health();
    }

    /// The bytes of each chunk file.
    std::map<std::string, std::string> contents() {
        std::map<std::string, std::string> found;
        for (Node* disk : cluster().disks()) {
            for (const std::string& name : chunk_files(*disk)) {
                const FileImage& image = disk->process.disk().image(name);
                found[disk->server + "/" + name] = string_of(image.read(0, image.size()));
            }
        }
        return found;
    }
};

TEST_P(Restoration, MastersThatArePutBackNeitherDeleteNewerChunksNorIssueTheirIdsAgain) {
    start();
    const std::string old = noise(64 * KiB);
    const InodeId kept = store("kept", old);
    std::map<std::string, Process*> backups;
    restart_masters([&](Process& master) {
        Process& backup = *(backups[master.name()] = &world_.add_process("backup of " + master.name()));
        backup.crash(Crash::kill);
        backup.disk().copy_from(master.disk());
    });
    store("newer", noise(256 * KiB));
    const auto before = contents();

    restart_client(0);
    restart_masters([&](Process& master) {
        master.disk().copy_from(backups.at(master.name())->disk());
        master.clock().set_wall_error(GetParam());
    });
    EXPECT_EQ(error_of(attempt(0, core(0).lookup(root_inode, "newer", never))), Errc::not_found);
    const std::string bytes = noise(2 * MiB);
    EXPECT_TRUE(must(read(store("newest", bytes))) == bytes);
    run(0, core(0).unlink(root_inode, "newest", never));
    await_status([](const ClusterStatus& now) { return now.chunks == 1; });
    // Disks report all they hold once more, now that higher ids have been issued.
    restart_masters([](Process& /*master*/) {});
    world_.run_for(30s);
    EXPECT_TRUE(contents() == before);
    EXPECT_TRUE(must(read(kept)) == old);
}

INSTANTIATE_TEST_SUITE_P(Clocks, Restoration, testing::Values(0s, -1000h),
                         [](const auto& info) { return info.param == 0s ? "Right" : "Behind"; });

/// The raw client has a ticket to write to a chunk that holds "a".
class Rights : public Directed {
protected:
    void SetUp() override {
        start({.tuning = tuning_with(&Tuning::primary_idle, 1h)});
        file_ = make("file");
        place_ = raw().open_chunk(file_);
        must(raw().append(primary(), place_, 0, "a"));
    }

    Node& primary() { return primary_of(place_); }

    void expect_refused(const ChunkPlace& place, Errc code) {
        EXPECT_EQ(error_of(raw().read(primary(), place)), code);
        EXPECT_EQ(error_of(raw().append(primary(), place, 1, "b")), code);
        EXPECT_EQ(must(read(file_)), "a");
    }

    InodeId file_{};
    ChunkPlace place_;
};

TEST_F(Rights, ATicketThatWasAlteredIsRefused) {
    ChunkPlace forged = place_;
    forged.ticket.mac = {};
    expect_refused(forged, Errc::permission_denied);
    ChunkPlace other = raw().open_chunk(make("other"));
    other.ticket.chunk = place_.ticket.chunk;
    expect_refused(other, Errc::permission_denied);
}

TEST_F(Rights, ATicketOfAnotherKeyIsRefused) {
    RawClient& other = process(1).keep(std::make_unique<RawClient>(cluster(), process(1)));
    expect_refused(other.open_chunk(file_), Errc::permission_denied);
}

TEST_F(Rights, ATicketForReadingAllowsNoWrite) {
    ChunkPlace place = must(raw().ask(LocateChunk{.chunk = place_.ticket.chunk}));
    EXPECT_EQ(must(raw().read(primary(), place)), "a");
    EXPECT_EQ(error_of(raw().append(primary(), place, 1, "b")), Errc::permission_denied);
    place.ticket.write = true;
    expect_refused(place, Errc::permission_denied);
    raw().hold(file_, {HoldMode::read});
    EXPECT_EQ(error_of(raw().ask(LocateChunk{.chunk = place_.ticket.chunk, .write = true})), Errc::permission_denied);
}

TEST_F(Rights, ATicketEndsWithItsClientsLease) {
    raw().stop_renewing();
    await_probe("client lease expired");
    world_.run_for(1s);
    expect_refused(place_, Errc::lease_lost);
}

TEST_F(Rights, ATicketExpires) {
    world_.run_for(11min);
    expect_refused(place_, Errc::stale);
}

TEST_F(Rights, AClientsKeyCannotActAsAServerOrAnAdministrator) {
    const auto expect_denied = [&](const Node& server, auto request) {
        EXPECT_EQ(error_of(raw().ask(server, request)), Errc::permission_denied)
            << int{std::to_underlying(request.method)};
    };
    const Node& master = leader();
    expect_denied(master, RegisterDisk{.disk = {DiskId{1}}, .session = 1, .last_page = true});
    expect_denied(master, Heartbeat{});
    expect_denied(master, master::ReadCheckpoint{});
    expect_denied(master, AddNode{"more", false, "", world_.make_key()});
    expect_denied(master, ChangeNode{"chunk1", NodeAction::drain});
    expect_denied(master, OkToStop{});
    expect_denied(master, CheckInode{root_inode});
    expect_denied(master, FindOrphans{});
    const ChunkId id = place_.ticket.chunk;
    expect_denied(primary(), chunk::Replicate{id, place_.version});
    expect_denied(primary(), chunk::FetchBlocks{id, place_.version, 0, 1});
    expect_denied(primary(), Fence{id, place_.version + 1});
}

}  // namespace
}  // namespace gabion::sim
