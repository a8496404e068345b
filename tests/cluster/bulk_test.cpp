#include <fcntl.h>

#include "tests/support/cluster/cluster_test.h"

namespace gabion::test {
namespace {

using Bulk = MountTest;

constexpr std::chrono::seconds bulk_limit = 4 * patience;

TEST_F(Bulk, LargeFileReadsBackThroughAnotherMountInBoundedMemory) {
    constexpr std::uint64_t size = sanitized ? 200 * MiB : 2 * GiB;
    const std::string noise = random_bytes(2 * MiB, 1);
    // No two pieces are alike, so one in the wrong place shows.
    const auto piece_at = [&](std::uint64_t offset) { return std::string_view(noise).substr(offset / MiB * 257, MiB); };

    Descriptor written(a / "large", O_RDWR | O_CREAT);
    for (std::uint64_t offset = 0; offset < size; offset += MiB) written.write(piece_at(offset));
    written.close();

    const Descriptor read(b / "large", O_RDONLY);
    ASSERT_EQ(read.status().st_size, size);
    for (std::uint64_t offset = 0; offset < size; offset += MiB) {
        ASSERT_TRUE(read.read_at(offset, MiB) == piece_at(offset)) << "at " << offset;
    }
    EXPECT_EQ(read.read_at(size, 1), "");
    expect_bounded_memory();
}

TEST_F(Bulk, SystemHeadersReadBackThroughAnotherMount) {
    const std::string tree = sanitized ? "/usr/include/linux" : "/usr/include";
    // Every step of a path is a round trip, so several copiers work at once, and tar reads without walking paths.
    const std::string copy_all = R"(cd "$1" && find "$0" -mindepth 1 -maxdepth 1 -print0 |
                                    xargs -0 -P 4 -n 8 cp -RP --preserve=mode,timestamps -t .)";
    const Finished copy = run({.words = {"sh", "-c", copy_all, tree, a}}, bulk_limit);
    ASSERT_TRUE(copy) << copy;

    const auto archive_of = [&](const std::string& folder) {
        Command tar{
            .words = {"tar", "-c", "--sort=name", "--hard-dereference", "--owner=0", "--group=0", "-C", folder}};
        for (const auto& entry : std::filesystem::directory_iterator(tree))
            tar.words.push_back(entry.path().filename());
        const Finished finished = run(tar, bulk_limit);
        EXPECT_TRUE(finished) << finished.err;
        return finished.out;
    };
    EXPECT_TRUE(archive_of(b) == archive_of(tree));
    expect_bounded_memory();
}

TEST_F(Bulk, FioVerifiesRandomOverwritesOnBothMounts) {
    const auto fio = [](const std::filesystem::path& mount, const Words& options) {
        Command command{.words = {"fio", "--name=job", "--filename=" + (mount / "file").string(), "--fallocate=none",
                                  sanitized ? "--size=16M" : "--size=160M", "--verify_state_save=0"}};
        command.words.insert(command.words.end(), options.begin(), options.end());
        const Finished finished = run(command, bulk_limit);
        EXPECT_TRUE(finished) << finished;
    };
    fio(a, {"--rw=write", "--bs=1M", "--end_fsync=1"});
    Words overwrite{"--rw=randwrite", "--bsrange=1k-128k", "--verify=crc32c", "--verify_fatal=1", "--fsync=256"};
    fio(a, overwrite);
    overwrite.emplace_back("--verify_only");
    fio(b, overwrite);
    expect_bounded_memory();
}

using BulkAppend = ClusterTest;

TEST_F(BulkAppend, PipelinedAppendsKeepEveryProcessInBoundedMemory) {
    if (sanitized) GTEST_SKIP() << "sanitizers need memory of their own";
    up();
    for (const char* size : {"1024", "1048576"}) {
        const Finished bench = gabion({"bench", "append", "--size", size, "--in-flight", "1024", "--seconds", "2"});
        ASSERT_TRUE(bench) << bench;
        EXPECT_LE(bench.peak_memory, 512 * MiB);
    }
    expect_bounded_memory();
}

}  // namespace
}  // namespace gabion::test
