// Servers and clients that die, stop or are cut off, at the worst moment.
#include "tests/sim/directed/fixture.h"

namespace gabion::sim {
namespace {

/// A file that holds "a", which client 0 has open for appending, and the place of its chunk.
class Failover : public Directed {
protected:
    void start_log(const Shape& shape = {}) {
        start(shape);
        file_ = make("log");
        log_ = &open(0, file_, Access::append);
        append(0, *log_, "a");
        place_ = raw().open_chunk(file_);
    }

    Node& primary() { return primary_of(place_); }
    Node& secondary() { return *disks_but(primary()).front(); }
    Deadline in(Duration time) { return process(0).loop().after(time); }

    /// The record is on every disk, but client 0 hears nothing from any.
    Pending<std::uint64_t> append_unanswered(std::string_view record, Deadline deadline = never) {
        for (Node* disk : cluster().disks()) world_.fabric().cut(disk->process, process(0));
        auto appended = begin(0, log_->append(buffer_of(record), deadline));
        world_.run_for(100ms);
        EXPECT_EQ(must(read(file_)), fmt::format("a{}", record));
        return appended;
    }

    /// So that the answers which were held up never arrive.
    void heal_and_lose_answers() {
        for (Node* disk : cluster().disks()) world_.fabric().cut(disk->process, process(0), Cut::reset);
        world_.run_for(10ms);
        world_.fabric().heal();
    }

    /// A new file, with a write that only the memory of client 0 holds. That client is then stopped.
    client::Handle& buffer_and_pause(std::string_view bytes) {
        file_ = make("buffered");
        client::Handle& handle = open(0, file_, Access::write);
        run(0, handle.write(0, buffer_of(bytes), never));
        process(0).pause();
        return handle;
    }

    void expect_append_waits_for(const Nodes& nodes) {
        crash(nodes);
        const Duration began = world_.now();
        EXPECT_EQ(error_of(attempt(0, log_->append(buffer_of("b"), in(6s)))), Errc::outcome_unknown);
        EXPECT_NEAR((world_.now() - began) / 1ms, 6000, 100);
        const auto later = begin(0, log_->append(buffer_of("c"), never));
        restart(nodes);
        const std::uint64_t offset = must(finish(later));
        EXPECT_EQ(must(read(file_)), offset == 1 ? "ac" : "abc");
    }

    InodeId file_{};
    client::Handle* log_ = nullptr;
    ChunkPlace place_;
};

TEST_F(Failover, AcknowledgedRecordSurvivesPowerLossEverywhere) {
    start_log();
    process(0).crash(Crash::power_loss);
    crash(cluster().nodes());
    restart(cluster().nodes());
    EXPECT_EQ(must(read(file_)), "a");
}

TEST_F(Failover, AppendsGoOnWithinFiveSecondsOfLosingAnyHost) {
    start_log();
    for (const std::string_view host : {"host1", "host2", "host3"}) {
        append(0, *log_, "+");
        crash(cluster().named(host));
        const Duration loss = world_.now();
        append(0, *log_, host);
        EXPECT_LE(world_.now() - loss, Plan::longest_stall) << host;
        restart(cluster().named(host));
        await_health();
    }
    EXPECT_EQ(must(read(file_)), "a+host1+host2+host3");
}

TEST_F(Failover, NewChunksGetTwoCopiesWhileAServerIsDownAndTheThirdAfterwards) {
    start();
    crash({&node("chunk1")});
    store("file", noise(200 * KiB));
    EXPECT_TRUE(every_chunk_has(2));
    restart({&node("chunk1")});
    await([&] { return every_chunk_has(3); });
}

TEST_F(Failover, OneServerAloneAcknowledgesNothing) {
    start_log();
    expect_append_waits_for(disks_but(primary()));
}

TEST_F(Failover, TwoServersOnOneHostAcknowledgeNothing) {
    start_log({.hosts = 2});
    expect_append_waits_for({&node("chunk2")});
}

TEST_F(Failover, CallsWaitForAQuorumOfMastersUntilTheirDeadline) {
    start_log();
    const Nodes majority{&node("master1"), &node("master2")};
    crash(majority);
    world_.run_for(3s);
    const Duration began = world_.now();
    EXPECT_EQ(error_of(attempt(0, core(0).lookup(root_inode, "log", in(2s)))), Errc::timed_out);
    EXPECT_NEAR((world_.now() - began) / 1ms, 2000, 100);
    expect_append_waits_for(majority);
}

TEST_F(Failover, ACopyThatAWriterWaitsForIsMadeAtOnce) {
    start_log({.chunk_servers = 4, .hosts = 4, .tuning = tuning_with(&Tuning::repair_delay, 1h)});
    append(0, *log_, noise(32 * KiB));
    const Nodes members = holders().begin()->second;
    crash({members.at(0), members.at(1)});
    const Duration began = world_.now();
    append(0, *log_, "b");
    EXPECT_LE(world_.now() - began, Plan::longest_stall);
    EXPECT_TRUE(every_chunk_has(2));
}

TEST_F(Failover, ReadsAvoidASlowReplica) {
    start();
    const std::string bytes = noise(1 * MiB);
    const InodeId file = store("file", bytes);
    node("chunk1").process.disk().device().set_latency({1500ms, 1500ms, 1500ms});
    const Duration began = world_.now();
    EXPECT_TRUE(must(read(file)) == bytes);
    EXPECT_LT(world_.now() - began, 1500ms);
    const std::uint64_t moves = reached("read moved on from a replica");
    EXPECT_GT(moves, 0);
    EXPECT_TRUE(must(read(file)) == bytes);
    EXPECT_EQ(reached("read moved on from a replica"), moves);
}

TEST_F(Failover, AStaleReplicaThatReturnsFirstServesNothing) {
    start_log();
    Node& stale = secondary();
    crash({&stale});
    append(0, *log_, "b");
    crash(disks_but(stale));
    restart({&stale});
    await_probe("stale replica dropped");
    world_.run_for(1s);
    EXPECT_EQ(error_of(raw().read(stale, place_)), Errc::stale);
    EXPECT_EQ(error_of(read(file_, 8s)), Errc::timed_out);
    restart(disks_but(stale));
    EXPECT_EQ(must(read(file_)), "ab");
}

TEST_F(Failover, AReplicaThatIsLeftOutStopsServingBeforeTheNextAcknowledgement) {
    start_log();
    world_.run_for(100ms);
    ASSERT_EQ(must(raw().read(secondary(), place_)), "a");
    partition({&secondary()}, cluster().nodes());
    append(0, *log_, "b");
    EXPECT_EQ(error_of(raw().read(secondary(), place_)), Errc::unavailable);
    EXPECT_GT(reached("excluded replica outlived its lease"), 0);
}

TEST_F(Failover, APrimaryThatWasStoppedPastItsLeaseNeitherReadsNorWrites) {
    start_log();
    primary().process.pause();
    append(0, *log_, "b");
    primary().process.resume();
    EXPECT_FALSE(raw().append(primary(), place_, 0, "late"));
    EXPECT_NE(raw().read(primary(), place_).value_or("refused"), "a");
    EXPECT_EQ(must(read(file_)), "ab");
}

TEST_F(Failover, AMutationThatArrivesAfterItsVersionHasEndedIsRefused) {
    start_log();
    for (Node* disk : disks_but(primary())) world_.fabric().cut(primary().process, disk->process);
    ASSERT_FALSE(raw().append(primary(), place_, 0, "late", 100ms));
    primary().process.pause();
    must(raw().ask(LocateChunk{.chunk = place_.ticket.chunk, .write = true, .failed_version = place_.version}));
    world_.fabric().heal();
    world_.run_for(1s);
    EXPECT_EQ(append(0, *log_, "b"), 1);
    EXPECT_EQ(must(read(file_)), "ab");
}

TEST_F(Failover, ALeaderThatWasStoppedPastItsLeaseAnswersNothing) {
    start_log();
    Node& old = leader();
    ASSERT_TRUE(raw().ask(old, ListDirectory{.directory = root_inode}));
    old.process.pause();
    partition({&old}, cluster().masters());
    make("new");
    world_.after(100ms, [&] { old.process.resume(); });
    EXPECT_FALSE(raw().ask(old, ListDirectory{.directory = root_inode}));
}

TEST_F(Failover, AVersionThatADeadLeaderReservedIsNotUsedAgain) {
    start_log();
    Node& old = leader();
    secondary().process.pause();
    const LocateChunk replace{.chunk = place_.ticket.chunk, .write = true, .failed_version = place_.version};
    const auto located = begin(2, raw().start(replace));
    world_.run_for(200ms);
    ASSERT_FALSE(located->has_value());
    crash({&old});
    secondary().process.resume();
    EXPECT_GT(must(finish(located)).version, place_.version + 1);
    EXPECT_EQ(must(read(file_)), "a");
}

TEST_F(Failover, AWriteThatReachedSomeReplicasIsReadNowhereUntilItIsDecided) {
    start_log();
    world_.run_for(100ms);
    world_.fabric().cut(primary().process, secondary().process);
    ASSERT_FALSE(raw().append(primary(), place_, 0, "b", 100ms));
    EXPECT_EQ(must(raw().read(secondary(), place_)), "a");
    for (Node* disk : disks_but(secondary())) EXPECT_NE(raw().read(*disk, place_, 100ms).value_or("refused"), "ab");
    crash({&primary()});
    EXPECT_EQ(must(read(file_)), "ab");
    EXPECT_GT(reached("replica caught up"), 0);
    for (Node* disk : disks_but(primary())) EXPECT_EQ(must(raw().read(*disk, place_)), "ab");
}

TEST_F(Failover, WritingGoesOnWhenTwoServersCannotReachEachOther) {
    start_log();
    partition({&primary()}, {&secondary()});
    for (const char* record : {"b", "c", "d"}) append(0, *log_, record);
    EXPECT_EQ(must(read(file_)), "abcd");
    EXPECT_GT(reached("primary replaced"), 0);
}

TEST_F(Failover, ACutBetweenTwoServersStallsThreeChunksInARowForLessThanFiveSeconds) {
    start({.chunk_servers = 4, .hosts = 4, .tuning = tuning_with(&Tuning::chunk_size, 1 * MiB)});
    const Nodes disks = cluster().disks();
    Duration longest{};
    for (std::size_t round = 0; round < 24; ++round) {
        // The large ones go down a chain.
        const std::string record = noise(round % 2 == 0 ? 100 : 64 * KiB);
        std::vector<client::Handle*> logs;
        for (const char* name : {"a", "b", "c"}) {
            logs.push_back(&open(0, make(fmt::format("{}{}", name, round)), Access::append));
            append(0, *logs.back(), "a");
        }
        partition({disks.at(round / 2 % 4)}, {disks.at(((round / 2) + 1 + (round / 8 % 3)) % 4)});
        const Duration began = world_.now();
        for (client::Handle* log : logs) EXPECT_EQ(append(0, *log, record), 1);
        longest = std::max(longest, world_.now() - began);
        world_.fabric().heal();
        world_.run_for(31s);  // Until the one that was left out gets replicas again.
    }
    EXPECT_LT(longest, 5s);
}

TEST_F(Failover, ASecondaryWhoseDiskIsSlowIsNotTakenForCutOff) {
    start_log();
    secondary().process.disk().device().set_latency({1700ms, 1700ms, 1700ms});
    EXPECT_EQ(append(0, *log_, "b"), 1);
    EXPECT_EQ(reached("primary replaced"), 0);
}

TEST_F(Failover, ALeaderThatCanSendButNotHearIsReplaced) {
    start_log();
    Node& deaf = leader();
    for (Node* other : cluster().masters()) world_.fabric().cut(other->process, deaf.process);
    make("new");
    EXPECT_NE(&leader(), &deaf);
}

TEST_F(Failover, WallClocksThatStepEndNoLease) {
    start_log();
    Duration error = 1000h;
    for (Node* one : cluster().nodes()) one->process.clock().set_wall_error(error = -error);
    process(0).clock().set_wall_error(error);
    const std::uint64_t takeovers = reached("leader took over");
    world_.run_for(15s);
    EXPECT_EQ(append(0, *log_, "b"), 1);
    EXPECT_EQ(reached("client lease expired"), 0);
    EXPECT_EQ(reached("leader took over"), takeovers);
}

TEST_F(Failover, ARetriedAppendLandsOnceAfterItsPrimaryDies) {
    start_log();
    const auto appended = append_unanswered("b");
    crash({&primary()});
    heal_and_lose_answers();
    EXPECT_EQ(must(finish(appended)), 1);
    EXPECT_EQ(must(read(file_)), "ab");
    EXPECT_GT(reached("repeated mutation recognised"), 0);
}

TEST_F(Failover, ARetriedAppendLandsOnceAfterItsChunkIsSealed) {
    start_log();
    const auto appended = append_unanswered("b");
    const std::string large = noise(64 * KiB);
    EXPECT_EQ(append(1, open(1, file_, Access::append), large), 2);
    heal_and_lose_answers();
    EXPECT_EQ(must(finish(appended)), 1);
    EXPECT_TRUE(must(read(file_)) == "ab" + large);
    EXPECT_GT(reached("repeated mutation recognised"), 0);
}

TEST_F(Failover, ARetriedAppendIsNotRepeatedAfterATruncation) {
    start_log();
    raw().hold(file_, {});
    const auto appended = append_unanswered("b");
    run(1, core(1).set_attributes(file_, {.size = 0}, never));
    world_.run_for(2s);
    heal_and_lose_answers();
    EXPECT_EQ(must(finish(appended)), 1);
    EXPECT_EQ(must(read(file_)), "");
    await_status([](const ClusterStatus& now) { return now.chunks == 0; });
}

TEST_F(Failover, AnAppendThatLandedIsNeverReportedAsFailed) {
    start_log();
    EXPECT_EQ(error_of(finish(append_unanswered("b", in(1s)))), Errc::outcome_unknown);
}

TEST_F(Failover, AnAppendThatTimesOutTakesWithItOnlyThoseBehindIt) {
    start_log({.buffer_size = 16 * KiB});
    const auto filling = append_unanswered(noise(16 * KiB));
    const auto ahead = begin(0, log_->append(buffer_of("ahead"), never));
    const auto hasty = begin(0, log_->append(buffer_of("hasty"), in(100ms)));
    const auto behind = begin(0, log_->append(buffer_of("behind"), never));
    EXPECT_EQ(error_of(finish(hasty)), Errc::timed_out);
    world_.fabric().heal();
    EXPECT_TRUE(finish(ahead));
    EXPECT_FALSE(finish(behind));
    EXPECT_TRUE(must(read(file_)).ends_with("ahead"));
}

TEST_F(Failover, AnAppendInDoubtIsNotSentAgainUnderANewLease) {
    start_log();
    const auto appended = append_unanswered("b");
    process(0).pause();
    await_probe("client lease expired");
    heal_and_lose_answers();
    process(0).resume();
    EXPECT_EQ(error_of(finish(appended)), Errc::outcome_unknown);
    EXPECT_EQ(append(0, *log_, "c"), 2);
    EXPECT_EQ(must(read(file_)), "abc");
}

TEST_F(Failover, ARetriedChangeOfNamesIsAppliedOnceAfterItsLeaderDies) {
    start_log();
    Node& old = leader();
    world_.fabric().cut(old.process, process(0));
    const auto made = begin(0, core(0).make(root_inode, "new", {}, never));
    world_.run_for(100ms);
    const InodeId inode = run(1, core(1).lookup(root_inode, "new", never)).attributes.inode;
    ASSERT_FALSE(made->has_value());
    crash({&old});
    EXPECT_EQ(must(finish(made)).attributes.inode, inode);
}

TEST_F(Failover, AChunkTakesOnlyTheNextRecordAndNoneAfterOneThatDidNotFit) {
    start_log();
    EXPECT_EQ(error_of(raw().append(primary(), place_, 1, "early")), Errc::stale);
    EXPECT_EQ(must(raw().append(primary(), place_, 0, noise(64 * KiB))).verdict, Verdict::sealed);
    EXPECT_EQ(must(raw().append(primary(), place_, 0, "small")).verdict, Verdict::sealed);
    EXPECT_EQ(must(read(file_)), "a");
}

TEST_F(Failover, ASealedChunkKeepsItsLengthThroughAPowerLossEverywhere) {
    start_log();
    const std::string large = noise(64 * KiB);
    EXPECT_EQ(append(0, *log_, large), 1);
    crash(cluster().nodes());
    restart(cluster().nodes());
    // A disk admits nobody until the leader has sent it the keys.
    await_health();
    place_ =
        must(raw().ask(LocateChunk{.chunk = place_.ticket.chunk, .write = true, .failed_version = place_.version}));
    EXPECT_EQ(must(raw().append(primary(), place_, 0, "late")).verdict, Verdict::sealed);
    EXPECT_TRUE(must(read(file_)) == "a" + large);
}

TEST_F(Failover, TruncationSealsTheChunkThatAnAppenderIsUsing) {
    start_log();
    run(1, core(1).set_attributes(file_, {.size = 0}, never));
    EXPECT_EQ(must(raw().append(primary(), place_, 0, "late")).verdict, Verdict::sealed);
    EXPECT_EQ(append(0, *log_, "b"), 0);
    EXPECT_EQ(must(read(file_)), "b");
}

TEST_F(Failover, ADeletedFileLivesAsLongAsItsWritersLease) {
    start_log();
    raw().hold(file_, {});
    run(1, core(1).unlink(root_inode, "log", never));
    world_.run_for(20s);
    append(0, *log_, "b");
    EXPECT_EQ(string_of(run(0, log_->read(0, 10, never))), "ab");
    process(0).crash(Crash::power_loss);
    await_status([](const ClusterStatus& now) { return now.chunks == 0; });
    await([&] { return holders().empty(); });
}

TEST_F(Failover, RenamesThatRaceMakeNoCycle) {
    start();
    const InodeId left = make("left", InodeKind::directory);
    const InodeId right = make("right", InodeKind::directory);
    client::Core& other = core(1);
    const auto first = begin(0, core(0).rename({root_inode, "left"}, {right, "x"}, Replace::refused, never));
    const auto second = begin(1, other.rename({root_inode, "right"}, {left, "x"}, Replace::refused, never));
    const std::set outcomes{error_of(finish(first)), error_of(finish(second))};
    EXPECT_EQ(outcomes, (std::set<std::optional<Errc>>{std::nullopt, Errc::invalid_argument}));
    EXPECT_TRUE(fsck().empty());
}

TEST_F(Failover, AReaderCachesNothingWhileAnotherClientMayWrite) {
    start();
    const InodeId file = store("file", "a");
    client::Handle& reader = open(1, file, Access::read);
    EXPECT_EQ(string_of(run(1, reader.read(0, 10, never))), "a");
    ASSERT_TRUE(reader.delegated());
    append(0, open(0, file, Access::append), "b");
    EXPECT_EQ(run(1, core(1).stat(file, never)).attributes.size, 2);
    EXPECT_EQ(string_of(run(1, reader.read(0, 10, never))), "ab");
    EXPECT_FALSE(reader.delegated());
}

TEST_F(Failover, AReadFromAHoleGoesOnToTheTrueEndOfTheOpenChunk) {
    start();
    file_ = make("sparse");
    must(write(file_, 64 * KiB, "a"));
    place_ = raw().open_chunk(file_);
    must(raw().append(primary(), place_, 0, "b"));
    EXPECT_EQ(string_of(run(1, open(1, file_, Access::read).read((64 * KiB) - 1, 10, never))), std::string("\0ab", 3));
}

TEST_F(Failover, AChangeThatWaitsForARecallHoldsUpNoOther) {
    start();
    buffer_and_pause("old");
    const auto removed = begin(1, core(1).unlink(root_inode, "buffered", never));
    await_probe("delegation recalled");
    run(1, core(1).make(root_inode, "other", {}, never));
    EXPECT_FALSE(removed->has_value());
    process(0).resume();
    EXPECT_TRUE(finish(removed));
}

TEST_F(Failover, ANewLeaderHonoursTheDelegationsOfTheOld) {
    start();
    Node& old = leader();
    buffer_and_pause("buffered");
    crash({&old});
    world_.after(6s, [&] { process(0).resume(); });
    EXPECT_EQ(must(read(file_)), "buffered");
    EXPECT_GT(reached("delegation recalled"), 0);
}

TEST_F(Failover, BufferedWritesOutlastAnOutageOfTheMastersLongerThanTheLease) {
    start();
    client::Handle& handle = buffer_and_pause("buffered");
    crash(cluster().masters());
    process(0).resume();
    world_.run_for(3 * cluster().shape().tuning.client_lease);
    restart(cluster().masters());
    EXPECT_TRUE(attempt(0, handle.flush(never)));
    EXPECT_EQ(must(read(file_)), "buffered");
}

TEST_F(Failover, AClientThatWasStoppedPastItsLeaseLosesItsWritesAndIsTold) {
    start();
    client::Handle& handle = buffer_and_pause("old");
    append(1, open(1, file_, Access::append), "new");
    process(0).resume();
    EXPECT_EQ(error_of(attempt(0, handle.flush(never))), Errc::lease_lost);
    EXPECT_EQ(must(read(file_)), "new");
}

TEST_F(Failover, AnExpiredClientIsFencedBeforeItsFileGoesToAnother) {
    start({.tuning = tuning_with(&Tuning::primary_idle, 1h)});
    file_ = make("file");
    place_ = raw().open_chunk(file_, {HoldMode::write, true});
    must(raw().append(primary(), place_, 0, "a"));
    raw().stop_renewing();
    await_probe("client lease expired");
    // The primary still has its lease, but does not hear of the expiry.
    partition({&primary()}, cluster().masters());
    open(0, file_, Access::append);
    world_.after(100ms, [this] { world_.fabric().heal(); });
    EXPECT_EQ(error_of(raw().append(primary(), place_, 1, "late")), Errc::lease_lost);
    EXPECT_GT(reached("expired client fenced"), 0);
    EXPECT_EQ(must(read(file_)), "a");
}

}  // namespace
}  // namespace gabion::sim
