#include "common/runtime/real/local_disk.h"

#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <csignal>
#include <thread>

#include "common/base/scope_exit.h"
#include "tests/unit/platform/support.h"

namespace gabion {
namespace {

enum class BackEnd : std::uint8_t { ring, workers };

/// Does to the calling thread what container runtimes do to a whole process.
void forbid_io_uring() {
    auto rules = std::to_array<sock_filter>({
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_io_uring_setup, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    });
    const sock_fprog program{rules.size(), rules.data()};
    ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

bool io_uring_allowed() {
    io_uring_params parameters{};
    return static_cast<bool>(Descriptor(static_cast<int>(syscall(SYS_io_uring_setup, 1, &parameters))));
}

/// The descriptor that this process has for `target`, if any.
std::optional<int> descriptor_of(const fs::path& target) {
    for (const int number : numbers_in("/proc/self/fd")) {
        std::error_code closed;
        if (fs::read_symlink(fmt::format("/proc/self/fd/{}", number), closed) == target) return number;
    }
    return std::nullopt;
}

class LocalDiskTest : public LoopTest, public testing::WithParamInterface<BackEnd> {
protected:
    void SetUp() override {
        if (GetParam() == BackEnd::ring && !io_uring_allowed()) GTEST_SKIP() << "io_uring is forbidden here";
        choose_back_end(loop);
        ASSERT_EQ(descriptor_of("anon_inode:[io_uring]").has_value(), GetParam() == BackEnd::ring);
    }

    static void choose_back_end(EventLoop& chooser) {
        if (GetParam() == BackEnd::workers) {
            std::thread([&] {
                forbid_io_uring();
                chooser.files();
            }).join();
        }
        chooser.files();
    }

    std::shared_ptr<DiskFile> create(const std::string& name) {
        return must(loop.run(disk->open(name, Opening::create)));
    }

    const fs::path directory = folder / "server/data";
    std::unique_ptr<Disk> disk = make_local_disk(loop, directory);
};

TEST_P(LocalDiskTest, WhatIsWrittenIsReadBackThroughAnotherHandle) {
    const Buffer data = noise(3 * MiB);
    const auto file = create("chunks/a");
    must(loop.run(file->write(0, data.slice(0, block_size), Sync::now)));
    must(loop.run(file->write(block_size, data.from(block_size), Sync::later)));
    must(loop.run(file->sync()));
    for (const Opening opening : {Opening::existing, Opening::create}) {
        const auto again = must(loop.run(disk->open("chunks/a", opening)));
        EXPECT_TRUE(same(must(loop.run(again->read(0, data.size()))), data));
    }
}

TEST_P(LocalDiskTest, ReadsAreShortOnlyAtTheEndAndHolesAreZeros) {
    const auto file = create("a");
    must(loop.run(file->write(2 * block_size, noise(block_size), Sync::later)));
    EXPECT_TRUE(same(must(loop.run(file->read(0, 2 * block_size))), Buffer::zeros(2 * block_size)));
    EXPECT_TRUE(same(must(loop.run(file->read(2 * block_size, MiB))), noise(block_size)));
    EXPECT_TRUE(must(loop.run(file->read(MiB, block_size))).empty());
    EXPECT_TRUE(must(loop.run(file->read(0, 0))).empty());

    fs::resize_file(directory / "a", (2 * block_size) + 100);
    EXPECT_TRUE(same(must(loop.run(file->read(2 * block_size, MiB))), noise(100)));
}

TEST_P(LocalDiskTest, APunchGivesBlocksBackAndKeepsTheRest) {
    const Buffer data = noise(3 * MiB);
    const auto file = create("a");
    must(loop.run(file->write(0, data, Sync::now)));
    must(loop.run(file->punch(MiB, 4 * MiB)));
    must(loop.run(file->sync()));
    struct stat status{};
    ASSERT_EQ(::stat((directory / "a").c_str(), &status), 0);
    EXPECT_EQ(status.st_size, 3 * MiB);
    EXPECT_LT(status.st_blocks * S_BLKSIZE, 2 * MiB);
    EXPECT_TRUE(same(must(loop.run(file->read(0, MiB))), data.slice(0, MiB)));
}

TEST_P(LocalDiskTest, MoreOperationsAtOnceThanTheQueueHoldsAllFinish) {
    const Buffer data = noise(1000 * block_size);
    const auto file = create("a");
    std::vector<Task<Result<>>> writes;
    for (std::size_t at = 0; at < data.size(); at += block_size) {
        writes.push_back(file->write(at, data.slice(at, block_size), Sync::later));
    }
    for (Result<>& written : loop.run(all_of(loop.loop(), std::move(writes)))) must(std::move(written));
    EXPECT_TRUE(same(must(loop.run(file->read(0, data.size()))), data));
}

TEST_P(LocalDiskTest, AWriteThatIsCutShortGoesOnUntilItFails) {
    const auto file = create("a");
    rlimit usual{};
    ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    const ScopeExit restore([&] {
        setrlimit(RLIMIT_FSIZE, &usual);
        std::ignore = std::signal(SIGXFSZ, handler);
    });
    const rlimit small{MiB, usual.rlim_max};
    ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &small), 0);
    EXPECT_TRUE(fails(loop.run(file->write(0, noise(2 * MiB), Sync::now)), Errc::io_error,
                      fmt::format("cannot write {}/a: File too large", directory.native())));
    EXPECT_EQ(fs::file_size(directory / "a"), MiB);
}

TEST_P(LocalDiskTest, StartedWritesOutliveTheirCallerFileDiskAndLoop) {
    constexpr std::size_t size = 16 * KiB;
    constexpr std::size_t count = 600;
    {
        EventLoop other;
        choose_back_end(other);
        const auto other_disk = make_local_disk(other, directory);
        const auto file = must(other.run(other_disk->open("a", Opening::create)));
        TaskGroup writers(other.loop());
        for (std::size_t index = 0; index < count; ++index) {
            writers.spawn(discard(file->write(index * size, noise(size, index), Sync::later)));
        }
        other.run([]() -> Task<> { co_return; }());
    }
    EXPECT_EQ(descriptor_of(directory / "a"), std::nullopt);
    const Buffer stored = Buffer::copy_of(bytes_of(contents_of(directory / "a")));
    ASSERT_EQ(stored.size(), count * size);
    for (std::size_t index = 0; index < count; ++index) {
        ASSERT_TRUE(same(stored.slice(index * size, size), noise(size, index))) << index;
    }
}

TEST_P(LocalDiskTest, NothingIsCreatedBeforeItIsAskedFor) {
    EXPECT_TRUE(fails(loop.run(disk->open("chunks/a", Opening::existing)), Errc::not_found, "chunks/a"));
    EXPECT_TRUE(must(loop.run(disk->list("chunks"))).empty());
    must(loop.run(disk->remove("chunks/a")));
    EXPECT_FALSE(fs::exists(folder / "server"));
}

TEST_P(LocalDiskTest, FilesArePrivateAndBypassTheCacheWhereThatIsPossible) {
    const auto file = create("chunks/a");
    EXPECT_EQ(fs::status(directory).permissions(), fs::perms::owner_all);
    EXPECT_EQ(fs::status(directory / "chunks").permissions(), fs::perms::owner_all);
    EXPECT_EQ(fs::status(directory / "chunks/a").permissions(), fs::perms::owner_read | fs::perms::owner_write);

    const int descriptor = descriptor_of(directory / "chunks/a").value_or(-1);
    EXPECT_EQ(fcntl(descriptor, F_GETFD), FD_CLOEXEC);
    EXPECT_EQ((fcntl(descriptor, F_GETFL) & O_DIRECT) != 0, open_path(directory / "chunks/a", O_DIRECT).has_value());
}

TEST_P(LocalDiskTest, ARemovedFileLeavesTheListButStaysUsable) {
    create("chunks/c");
    create("chunks/a");
    const auto file = create("chunks/b");
    EXPECT_THAT(must(loop.run(disk->list("chunks"))), testing::ElementsAre("a", "b", "c"));
    must(loop.run(disk->remove("chunks/b")));
    EXPECT_THAT(must(loop.run(disk->list("chunks"))), testing::ElementsAre("a", "c"));
    must(loop.run(file->write(0, noise(block_size), Sync::now)));
    EXPECT_TRUE(same(must(loop.run(file->read(0, block_size))), noise(block_size)));
}

TEST_P(LocalDiskTest, AFileInPlaceOfAFolderIsAnErrorThatNamesIt) {
    create("chunks");
    EXPECT_TRUE(fails(loop.run(disk->open("chunks/a", Opening::create)), Errc::not_directory, "data/chunks/a"));
    EXPECT_TRUE(fails(loop.run(disk->list("chunks")), Errc::not_directory, "data/chunks"));
}

TEST_P(LocalDiskTest, SpaceIsThatOfTheFileSystem) {
    create("a");
    const DiskSpace space = must(loop.run(disk->space()));
    EXPECT_EQ(space.total_bytes, fs::space(directory).capacity);
    EXPECT_GT(space.free_bytes, 0);
    EXPECT_LE(space.free_bytes, space.total_bytes);
}

INSTANTIATE_TEST_SUITE_P(, LocalDiskTest, testing::Values(BackEnd::ring, BackEnd::workers),
                         [](const auto& test) { return test.param == BackEnd::ring ? "Ring" : "Workers"; });

}  // namespace
}  // namespace gabion
