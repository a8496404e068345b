// Small files in packs, the log that lies with them, and compaction.
#include "tests/sim/directed/fixture.h"

namespace gabion::sim {
namespace {

class Packing : public Directed {
protected:
    void SetUp() override {
        start({.tuning = tuning_with(&Tuning::chunk_size, 256 * KiB)});
        directory_ = make("directory", InodeKind::directory);
    }

    InodeId add(const std::string& name) { return put(directory_, name, files_[name] = noise(4 * KiB)); }

    void remove(const std::string& name) {
        run(0, core(0).unlink(directory_, name, never));
        files_.erase(name);
    }

    /// Leaves a pack in which three files of twelve are live: those with 0, 4 and 8 after the stem.
    void make_sparse_pack(const std::string& stem = "f") {
        for (int count = 0; count < 12; ++count) add(stem + std::to_string(count));
        for (int count = 0; count < 12; ++count) {
            if (count % 4 != 0) remove(stem + std::to_string(count));
        }
        run(0, core(0).sync(never));
    }

    InodeId inode_of(const std::string& name) {
        return run(1, core(1).lookup(directory_, name, never)).attributes.inode;
    }

    /// As a client with no cache finds it.
    ChunkId pack_of(InodeId directory, const std::string& name) {
        for (;;) {
            const InodeAnswer answer = must(raw().ask(GetInode{.inode = directory, .name = name}));
            if (!answer.obstacle) return answer.inode.value().packed.value().chunk;
            must(raw().ask(MakeWay{.obstacle = *answer.obstacle}));
        }
    }

    bool exists(ChunkId chunk) { return !failed_with(raw().ask(LocateChunk{.chunk = chunk}), Errc::not_found); }

    void expect_files() {
        EXPECT_EQ(run(1, core(1).list(directory_, "", never)).entries.size(), files_.size());
        for (const auto& [name, bytes] : files_) EXPECT_TRUE(must(read(inode_of(name))) == bytes) << name;
    }

    void expect_no_chunk_once_all_is_removed() {
        while (!files_.empty()) {
            run(1, core(1).unlink(directory_, files_.begin()->first, never));
            files_.erase(files_.begin());
        }
        await_status([](const ClusterStatus& now) { return now.chunks == 0; });
        await([&] { return holders().empty(); });
    }

    /// Client 0 has the directory and a pack. From now on only the pack hears of its changes.
    void cut_writer_off_from_masters() {
        add("first");
        add("second");
        for (Node* master : cluster().masters()) world_.fabric().cut(process(0), master->process, Cut::reset);
    }

    ChunkId pin_pack() { return ChunkId{raw().change(SwitchPack{.copies = 3}).issued}; }

    InodeId directory_{};
    std::map<std::string, std::string> files_;
};

TEST_F(Packing, SmallFilesShareAChunk) {
    for (int count = 0; count < 20; ++count) add(std::to_string(count));
    EXPECT_EQ(status().chunks, 1);
    expect_files();
    expect_no_chunk_once_all_is_removed();
}

TEST_F(Packing, AnEmptyPackIsPinnedUntilItsWriterLosesItsLease) {
    pin_pack();
    world_.run_for(30s);
    EXPECT_EQ(status().chunks, 1);
    raw().stop_renewing();
    await_status([](const ClusterStatus& now) { return now.chunks == 0; });
}

TEST_F(Packing, AClientCanWriteToAndNameOnlyItsOwnPinnedPack) {
    const InodeId file = add("file");
    const ChunkId foreign = pack_of(directory_, "file");
    const ChunkId released = pin_pack();
    const InodeId keeper = raw().change(Make{root_inode, "keeper"}).inodes.at(0).id();
    for (const InodeId directory : {root_inode, directory_})
        ASSERT_EQ(raw().change(Claim{{directory}}).inodes.size(), 1);
    ASSERT_EQ(raw().stream(Rewrite{{.inode = keeper, .size = 1}, PackPlace{released}}), std::nullopt);
    pin_pack();
    for (const ChunkId pack : {foreign, released}) {
        EXPECT_EQ(error_of(raw().ask(LocateChunk{.chunk = pack, .write = true})), Errc::permission_denied);
        EXPECT_EQ(raw().stream(Rewrite{{.inode = file, .size = 1}, PackPlace{pack}}), Errc::permission_denied);
    }
    raw().change(Release{{directory_}});
    expect_files();
}

TEST_F(Packing, APackHoldsFilesOfOneCopyCount) {
    const InodeId twice = make("twice", InodeKind::directory);
    run(0, core(0).set_copies(twice, 2, never));
    const InodeId usual = add("usual");
    put(twice, "fewer", noise(4 * KiB));
    EXPECT_NE(pack_of(directory_, "usual"), pack_of(twice, "fewer"));
    run(1, core(1).set_copies(usual, 2, never));
    world_.run_for(20s);
    EXPECT_TRUE(every_chunk_has(2));
    expect_files();
}

TEST_F(Packing, AClientGoesOnWhenTheOnlyDiskOfItsPackDies) {
    const InodeId single = make("single", InodeKind::directory);
    run(0, core(0).set_copies(single, 1, never));
    put(single, "lost", "a");
    const ChunkId pack = pack_of(single, "lost");
    crash({&primary_of(must(raw().ask(LocateChunk{.chunk = pack})))});
    const InodeId later = put(single, "later", "b");
    EXPECT_EQ(reached("pack left behind"), 1);
    add("usual");
    expect_files();
    EXPECT_EQ(run(1, core(1).lookup(single, "later", never)).attributes.inode, later);
    EXPECT_EQ(must(read(later)), "b");
}

TEST_F(Packing, AFileThatWasMovedOutOfItsPackBehindAClientsBackCanBeRewritten) {
    const InodeId file = add("file");
    run(0, core(0).sync(never));
    world_.run_for(100ms);
    must(raw().ask(MakeWay{.obstacle = {file, Need::unpack}}));
    ASSERT_EQ(reached("file unpacked"), 1);
    must(write(file, 0, files_["file"] = noise(4 * KiB)));
    expect_files();
    expect_no_chunk_once_all_is_removed();
}

TEST_F(Packing, CompactionFreesASparsePack) {
    make_sparse_pack();
    const ChunkId sparse = pack_of(directory_, "f0");
    world_.run_for(20s);
    EXPECT_FALSE(exists(sparse));
    EXPECT_EQ(status().chunks, 1);
    expect_files();
    expect_no_chunk_once_all_is_removed();
}

TEST_F(Packing, CompactionSwapsOnlyUnchangedExtents) {
    make_sparse_pack();
    const InodeId cut = inode_of("f4");
    raw();
    await_probe("compaction began");
    for (Node* disk : cluster().disks()) disk->process.pause();
    for (const std::uint64_t size : {std::uint64_t{100}, 4 * KiB}) {
        ASSERT_FALSE(raw().change(SetAttributes{cut, {.size = size}}).error);
        files_["f4"].resize(size);
    }
    ASSERT_EQ(reached("pack compacted"), 0);
    for (Node* disk : cluster().disks()) disk->process.resume();
    await_probe("pack compacted");
    expect_files();
    expect_no_chunk_once_all_is_removed();
}

TEST_F(Packing, AReaderThatFindsAPackGoneAsksAgain) {
    make_sparse_pack();
    const ChunkId sparse = pack_of(directory_, "f0");
    client::Handle& held = open(1, inode_of("f0"), Access::follow);
    run(1, held.read(0, 1, never));
    // Use keeps the old places in the cache.
    for (int count = 0; count < 300 && exists(sparse); ++count) {
        inode_of("f4");
        world_.run_for(100ms);
    }
    ASSERT_FALSE(exists(sparse));
    for (int count = 0; count < 10; ++count) {
        inode_of("f4");
        world_.run_for(100ms);
    }
    EXPECT_TRUE(string_of(run(1, held.read(0, 8 * KiB, never))) == files_["f0"]);
    EXPECT_TRUE(string_of(run(1, open(1, inode_of("f4"), Access::read).read(0, 8 * KiB, never))) == files_["f4"]);
    EXPECT_GT(reached("reader found a pack gone"), 0);
}

TEST_F(Packing, FilesSurviveALossOfTheLeaderAtAnyStepOfACompaction) {
    int cut_short = 0;
    for (Duration delay = 0us; delay < 12ms; delay += 500us) {
        make_sparse_pack(fmt::format("{}us", delay / 1us));
        Node& old = leader();
        const std::uint64_t begun = reached("compaction began");
        const std::uint64_t done = reached("pack compacted");
        await([&] { return reached("compaction began") > begun; });
        world_.run_for(delay);
        cut_short += reached("pack compacted") == done ? 1 : 0;
        crash({&old});
        restart({&old});
        world_.run_for(8s);
    }
    EXPECT_GT(cut_short, 4);
    EXPECT_LT(cut_short, 24);
    EXPECT_TRUE(fsck().empty());
    expect_files();
    expect_no_chunk_once_all_is_removed();
}

TEST_F(Packing, WhatAClientFlushedJustBeforeItDiedIsReplayedFromItsLog) {
    cut_writer_off_from_masters();
    remove("first");
    add("logged");
    process(0).crash(Crash::power_loss);
    expect_files();
    EXPECT_GT(reached("client's log replayed"), 0);
    expect_no_chunk_once_all_is_removed();
}

TEST_F(Packing, ALogIsReplayedOnceThoughEachLeaderDiesAtIt) {
    cut_writer_off_from_masters();
    for (int round = 0; round < 4; ++round) {
        remove("first");
        add("first");
    }
    process(0).crash(Crash::power_loss);
    for (std::uint64_t frames = 0; frames < 3; frames = reached("client's log replayed")) {
        Node& old = leader();
        await([&] { return reached("client's log replayed") > frames; });
        crash({&old});
        restart({&old});
    }
    expect_files();
    EXPECT_TRUE(fsck().empty());
    expect_no_chunk_once_all_is_removed();
}

TEST_F(Packing, ADeadClientsDirectoryIsGivenToNobodyUntilItsLogCanBeRead) {
    cut_writer_off_from_masters();
    add("logged");
    process(0).crash(Crash::power_loss);
    crash(cluster().disks());
    EXPECT_EQ(error_of(attempt(1, core(1).lookup(directory_, "logged", process(1).loop().after(30s)))),
              Errc::timed_out);
    restart(cluster().disks());
    expect_files();
}

TEST_F(Packing, AClientThatLostItsLeaseFindsByNumberWhatOnlyItsLogHeld) {
    cut_writer_off_from_masters();
    const InodeId logged = add("logged");
    for (Node* disk : cluster().disks()) disk->process.pause();
    await_probe("client lease expired");
    world_.fabric().heal();
    const auto found = begin(0, core(0).stat(logged, never));
    world_.run_for(3s);
    for (Node* disk : cluster().disks()) disk->process.resume();
    EXPECT_EQ(must(finish(found)).attributes.size, 4 * KiB);
}

TEST_F(Packing, AClientThatWasStoppedPastItsLeaseLogsNothingMoreAndIsToldOnce) {
    cut_writer_off_from_masters();
    const auto [stat, handle] = run(0, core(0).create(directory_, "late", {}, Access::write, never));
    run(0, handle->write(0, buffer_of("late"), never));
    process(0).pause();
    expect_files();
    world_.fabric().heal();
    process(0).resume();
    EXPECT_EQ(error_of(attempt(0, handle->flush(never))), Errc::lease_lost);
    EXPECT_EQ(error_of(attempt(0, core(0).sync(never))), Errc::lease_lost);
    EXPECT_TRUE(attempt(0, core(0).sync(never)));
    EXPECT_EQ(error_of(attempt(0, core(0).lookup(directory_, "late", never))), Errc::not_found);
    expect_files();
}

}  // namespace
}  // namespace gabion::sim
