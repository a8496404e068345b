// Delegations on directories, and locks.
#include "tests/sim/directed/fixture.h"

namespace gabion::sim {
namespace {

using client::Blocking;

class Delegations : public Directed {
protected:
    void SetUp() override {
        start();
        directory_ = make("directory", InodeKind::directory);
    }

    /// Client 1 gets a new cache lease, and under it the name of a new file. Yields until when it may use that.
    Instant cache_a_name(const std::string& name) {
        put(directory_, name, "a");
        world_.run_for(3s);
        const Instant until = run(1, core(1).lookup(directory_, name, never)).name_valid_until;
        EXPECT_GT(until, process(1).loop().after(cache_lease / 2));
        return until;
    }

    InodeId directory_{};
};

TEST_F(Delegations, ACachedNameNeedsNoMaster) {
    cache_a_name("file");
    crash(cluster().masters());
    EXPECT_TRUE(attempt(1, core(1).lookup(directory_, "file", process(1).loop().after(1ms))));
    world_.run_for(cache_lease * 11 / 10);
    EXPECT_EQ(error_of(attempt(1, core(1).lookup(directory_, "file", process(1).loop().after(1s)))), Errc::timed_out);
}

TEST_F(Delegations, AStoppedReaderHoldsAChangeUpForItsCacheLeaseAndNoLonger) {
    const Instant until = cache_a_name("file");
    process(1).pause();
    const Duration began = world_.now();
    run(0, core(0).unlink(directory_, "file", never));
    EXPECT_GE(process(1).loop().now(), until);
    EXPECT_LE(world_.now() - began, cache_lease + 200ms);
    process(1).resume();
    EXPECT_EQ(error_of(attempt(1, core(1).lookup(directory_, "file", never))), Errc::not_found);
}

TEST_F(Delegations, ADeadWriterHoldsItsDirectoryForItsClientLeaseAndNoLonger) {
    const InodeId other = make("other", InodeKind::directory);
    world_.run_for(3s);
    put(directory_, "file", "a");
    process(0).crash(Crash::power_loss);
    const Duration began = world_.now();
    const auto found = begin(1, core(1).lookup(directory_, "file", never));
    run(1, core(1).make(other, "free", {}, never));
    EXPECT_FALSE(found->has_value());
    EXPECT_TRUE(finish(found));
    EXPECT_LE(world_.now() - began, cluster().shape().tuning.client_lease + 1s);
}

TEST_F(Delegations, ANewLeaderWaitsOutTheCacheLeasesOfTheOld) {
    // Some elections are slow enough to hide it.
    for (const char* name : {"a", "b", "c", "d", "e", "f"}) {
        Node& old = leader();
        const Instant until = cache_a_name(name);
        crash({&old}, Crash::kill);
        process(1).pause();
        run(0, core(0).unlink(directory_, name, never));
        EXPECT_GE(process(1).loop().now(), until) << name;
        process(1).resume();
        restart({&old});
        await_health();
    }
}

TEST_F(Delegations, TheStreamGoesOnWhileAnotherChangeWaitsForACache) {
    const InodeId own = make("own", InodeKind::directory);
    cache_a_name("file");
    put(own, "first", "a");
    process(1).pause();
    const auto removed = begin(0, core(0).unlink(directory_, "file", never));
    world_.run_for(100ms);
    put(own, "second", "b");
    run(0, core(0).make(own, "third", {.kind = InodeKind::directory}, never));
    run(0, core(0).sync(never));
    EXPECT_FALSE(removed->has_value());
    EXPECT_TRUE(finish(removed));
}

TEST_F(Delegations, AStreamedChangeNeedsTheExclusiveDelegation) {
    cache_a_name("file");
    const Remove remove{directory_, "file"};
    EXPECT_EQ(raw().stream(remove), Errc::conflict);
    EXPECT_TRUE(must(raw().ask(GetInode{.inode = directory_, .name = "file"})).inode);
    raw().change(Claim{{directory_}});
    EXPECT_EQ(raw().stream(remove), std::nullopt);
}

TEST_F(Delegations, ClientsThatEachWantTheOthersDirectoryBothGetIt) {
    const std::array directories{directory_, make("other", InodeKind::directory)};
    world_.run_for(3s);
    for (const std::size_t client : {0, 1}) run(client, core(client).make(directories.at(client), "file", {}, never));
    std::vector<Pending<void>> renames;
    renames.reserve(directories.size());
    const Duration began = world_.now();
    for (const std::size_t client : {0, 1}) {
        renames.push_back(
            begin(client, core(client).rename({directories.at(client), "file"}, {directories.at(1 - client), "moved"},
                                              Replace::refused, never)));
    }
    for (const auto& rename : renames) EXPECT_TRUE(finish(rename));
    EXPECT_LT(world_.now() - began, cache_lease / 2);
}

TEST_F(Delegations, ASmallFileThatIsOpenOutlivesItsNameAndItsPack) {
    const InodeId file = put(directory_, "file", "a");
    run(1, core(1).lookup(directory_, "file", never));
    client::Handle& handle = open(1, file, Access::read);
    run(0, core(0).unlink(directory_, "file", never));
    world_.run_for(30s);
    EXPECT_EQ(string_of(run(1, handle.read(0, 10, never))), "a");
}

TEST_F(Delegations, ASmallFileThatWasDeletedWhileItsReaderWasStoppedCanStillBeRead) {
    const InodeId file = put(directory_, "file", "a");
    run(1, core(1).lookup(directory_, "file", never));
    client::Handle& handle = open(1, file, Access::read);
    process(1).pause();
    run(0, core(0).unlink(directory_, "file", never));
    world_.run_for(2s);
    process(1).resume();
    EXPECT_EQ(string_of(run(1, handle.read(0, 10, never))), "a");
    EXPECT_EQ(run(1, core(1).stat(file, never)).attributes.links, 0);
}

TEST_F(Delegations, AStoppedReaderSeesWhatWasWrittenBeforeItsFileWasDeleted) {
    const InodeId file = put(directory_, "file", "a");
    run(1, core(1).lookup(directory_, "file", never));
    client::Handle& handle = open(1, file, Access::read);
    process(1).pause();
    must(write(file, 0, "new"));
    run(0, core(0).unlink(directory_, "file", never));
    run(0, core(0).sync(never));
    process(1).resume();
    EXPECT_EQ(run(1, core(1).stat(file, never)).attributes.size, 3);
    EXPECT_EQ(string_of(run(1, handle.read(0, 10, never))), "new");
}

TEST_F(Delegations, ASmallFileThatIsOpenOutlivesADeletionUnderANewLeader) {
    const InodeId file = put(directory_, "file", "a");
    run(1, core(1).lookup(directory_, "file", never));
    client::Handle& handle = open(1, file, Access::read);
    process(1).pause();
    crash({&leader()}, Crash::kill);
    run(0, core(0).unlink(directory_, "file", never));
    run(0, core(0).sync(never));
    process(1).resume();
    EXPECT_EQ(string_of(run(1, handle.read(0, 10, never))), "a");
}

TEST_F(Delegations, AKeptFileLastsAsLongAsTheLeaseThatANewLeaderGivesItsReader) {
    const InodeId file = put(directory_, "file", "a");
    run(1, core(1).lookup(directory_, "file", never));
    client::Handle& handle = open(1, file, Access::read);
    process(1).pause();
    run(0, core(0).unlink(directory_, "file", never));
    const Duration lease = cluster().shape().tuning.client_lease;
    world_.run_for(lease / 2);
    crash({&leader()}, Crash::kill);
    world_.run_for(lease * 3 / 4);
    process(1).resume();
    EXPECT_EQ(string_of(run(1, handle.read(0, 10, never))), "a");
}

TEST_F(Delegations, AFileThatIsKeptForAStoppedReaderIsFreedAfterAClientLease) {
    const InodeId file = put(directory_, "file", "a");
    run(1, core(1).lookup(directory_, "file", never));
    client::Handle& handle = open(1, file, Access::read);
    process(1).pause();
    run(0, core(0).unlink(directory_, "file", never));
    await_status([](const ClusterStatus& status) { return status.chunks == 0; });
    process(1).resume();
    EXPECT_EQ(error_of(attempt(1, handle.read(0, 10, never))), Errc::not_found);
}

TEST_F(Delegations, AFileThatIsReplacedInTheBatchThatMakesItHasNoLinks) {
    make("other", InodeKind::file, directory_);
    // Claims in turn leave the directory with the masters.
    for (const std::size_t client : {0, 1, 0, 1, 0, 1, 0, 1})
        run(client, core(client).create(directory_, fmt::format("{}", world_.now().count()), {}, Access::write, never));
    // The first change waits for a cache, so the next two share a batch.
    run(0, core(0).list(directory_, "", never));
    process(0).pause();
    const auto first = begin(1, core(1).set_attributes(directory_, {.mode = 0700}, never));
    world_.run_for(10ms);
    const auto created = begin(1, core(1).create(directory_, "file", {}, Access::write, never));
    world_.run_for(10ms);
    const auto renamed = begin(1, core(1).rename({directory_, "other"}, {directory_, "file"}, Replace::allowed, never));
    world_.run_for(10ms);
    process(0).resume();
    must(finish(renamed));
    const client::Created file = must(finish(created));
    EXPECT_EQ(run(1, core(1).stat(file.handle->inode(), never)).attributes.links, 0);
}

TEST_F(Delegations, AChangeAtTheMastersOutlastsNoEarlierOneThatRanAhead) {
    const InodeId other = make("other", InodeKind::directory);
    put(directory_, "file", "a");
    run(0, core(0).unlink(directory_, "file", never));
    run(0, core(0).rename({root_inode, "other"}, {root_inode, "moved"}, Replace::refused, never));
    process(0).crash(Crash::power_loss);
    EXPECT_EQ(run(1, core(1).lookup(root_inode, "moved", never)).attributes.inode, other);
    EXPECT_EQ(error_of(attempt(1, core(1).lookup(directory_, "file", never))), Errc::not_found);
}

TEST_F(Delegations, WhatWasLentUnderAnOwnedDirectoryIsRecalledBeforeAnotherClientAppendsToAFollowedFile) {
    const InodeId file = put(directory_, "file", "");
    const auto is_kept = std::make_shared<bool>(true);
    core(0).on_recall([is_kept, file](client::Recalled recalled) -> Task<> {
        if (recalled.inode == file || recalled.whole) *is_kept = false;
        co_return;
    });
    const Instant until = run(0, core(0).stat(file, never)).valid_until;
    open(0, file, Access::follow);
    append(1, open(1, file, Access::append), "a");
    ASSERT_LT(process(0).loop().now(), until);
    EXPECT_FALSE(*is_kept);
}

TEST_F(Delegations, SyncTellsOfAChangeOfModeThatWasLostWithTheLease) {
    const InodeId file = put(directory_, "file", "a");
    open(0, file, Access::write);
    run(0, core(0).set_attributes(file, {.mode = 0600}, never));
    process(0).pause();
    EXPECT_EQ(run(1, core(1).lookup(directory_, "file", never)).attributes.mode, NewInode().mode);
    process(0).resume();
    run(0, core(0).stat(directory_, never));
    EXPECT_EQ(error_of(attempt(0, core(0).sync(never))), Errc::lease_lost);
}

/// Client 0 has locked all of a file, and client 1 has it open too.
class Locks : public Directed {
protected:
    static constexpr Lock all{.mode = LockMode::exclusive};

    void SetUp() override {
        start();
        file_ = make("file");
        holder_ = &open(0, file_, Access::write);
        run(0, holder_->lock(all, Blocking::no, never));
    }

    client::Handle& rival() {
        if (rival_ == nullptr) rival_ = &open(1, file_, Access::write);
        return *rival_;
    }

    InodeId file_{};
    client::Handle* holder_ = nullptr;

private:
    client::Handle* rival_ = nullptr;
};

TEST_F(Locks, ALockIsKeptThroughAPowerLossOfEveryMaster) {
    const auto waiting = begin(1, rival().lock(all, Blocking::yes, never));
    world_.run_for(100ms);
    process(0).pause();
    crash(cluster().masters());
    restart(cluster().masters());
    EXPECT_EQ(error_of(attempt(1, rival().lock({.owner = 2, .mode = LockMode::shared}, Blocking::no, never))),
              Errc::would_block);
    process(0).resume();
    world_.run_for(30s);
    EXPECT_FALSE(waiting->has_value());
    run(0, holder_->lock({}, Blocking::no, never));
    EXPECT_TRUE(finish(waiting));
}

TEST_F(Locks, ALockThatOnlyItsClientKnewOfIsHonouredByANewLeader) {
    crash({&leader()});
    EXPECT_EQ(error_of(attempt(1, rival().lock(all, Blocking::no, never))), Errc::would_block);
}

TEST_F(Locks, ADeadClientsLockIsFreedWithItsLease) {
    const auto waiting = begin(1, rival().lock(all, Blocking::yes, never));
    process(0).crash(Crash::power_loss);
    const Duration began = world_.now();
    EXPECT_TRUE(finish(waiting));
    EXPECT_EQ(reached("client lease expired"), 1);
    EXPECT_LE(world_.now() - began, cluster().shape().tuning.client_lease + 1s);
}

TEST_F(Locks, ALockThatWentWithTheLeaseIsFreeOnceItsUnlockReturns) {
    rival();
    process(0).pause();
    await_probe("client lease expired");
    // The masters keep the lock until this disk has heard of the expiry, or has lost its own lease.
    cluster().disks().front()->process.pause();
    process(0).resume();
    run(0, holder_->lock({}, Blocking::no, never));
    EXPECT_TRUE(attempt(1, rival().lock(all, Blocking::no, never)));
}

TEST_F(Locks, AHolderThatWasStoppedPastItsLeaseWritesNothingAfterwards) {
    run(0, holder_->write(0, buffer_of("old"), never));
    process(0).pause();
    run(1, rival().lock(all, Blocking::yes, never));
    run(1, rival().write(0, buffer_of("new"), never));
    process(0).resume();
    for (int round = 0; round < 2; ++round) {
        EXPECT_EQ(error_of(attempt(0, holder_->write(0, buffer_of("bad"), never))), Errc::lease_lost);
        EXPECT_EQ(error_of(attempt(0, holder_->read(0, 3, never))), Errc::lease_lost);
        world_.run_for(5s);
    }
    EXPECT_EQ(must(read(file_)), "new");
}

}  // namespace
}  // namespace gabion::sim
