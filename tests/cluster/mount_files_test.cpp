#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <thread>

#include "common/base/scope_exit.h"
#include "tests/cluster/mount_calls.h"
#include "tests/support/cluster/cluster_test.h"
#include "tests/support/cluster/locks.h"

namespace gabion::test {
namespace {

namespace fs = std::filesystem;

std::pair<time_t, long> parts_of(const timespec& time) { return {time.tv_sec, time.tv_nsec}; }

using MountFiles = MountTest;
using MountData = EitherCacheTest;
INSTANTIATE_TEST_SUITE_P(Cache, MountData, testing::Bool(), EitherCacheTest::name_of);

TEST_F(MountFiles, OpenHonoursItsFlags) {
    EXPECT_EQ(open_error(a / "file", O_RDONLY), ENOENT);
    EXPECT_EQ(open_error(a / "file", O_RDONLY | O_CREAT | O_EXCL), 0);
    EXPECT_EQ(open_error(b / "file", O_WRONLY | O_CREAT | O_EXCL), EEXIST);
    EXPECT_EQ(open_error(b / "file", O_RDONLY | O_DIRECTORY), ENOTDIR);
    EXPECT_EQ(open_error(b, O_WRONLY), EISDIR);

    write_file(a / "file", "content");
    EXPECT_EQ(open_error(b / "file", O_WRONLY | O_CREAT), 0);
    EXPECT_EQ(read_file(a / "file"), "content");
    EXPECT_EQ(open_error(b / "file", O_WRONLY | O_TRUNC), 0);
    EXPECT_EQ(read_file(a / "file"), "");
}

TEST_P(MountData, RandomWritesAndTruncationsMatchAModel) {
    for (const int flags : {O_RDWR, O_WRONLY, O_RDWR | O_DIRECT, O_WRONLY | O_SYNC}) {
        const std::string name = std::to_string(flags);
        const Descriptor writer(a / name, flags | O_CREAT);
        const Descriptor reader(a / name, O_RDONLY);
        std::mt19937_64 random(flags);
        std::string model;
        for (int step = 0; step < 150; ++step) {
            const std::size_t offset = random() % (3 * MiB);
            const std::size_t size = 1 + (random() % (step % 5 == 0 ? 2 * MiB : 9000));
            if (step % 10 == 9) {
                ASSERT_EQ(error_of(ftruncate(writer.number(), static_cast<off_t>(offset))), 0);
                model.resize(offset);
            } else {
                const std::string bytes = random_bytes(size, step);
                writer.write_at(offset, bytes);
                model.resize(std::max(model.size(), offset + size));
                model.replace(offset, size, bytes);
            }
            const std::size_t from = offset - std::min<std::size_t>(offset, 5000);
            ASSERT_TRUE(reader.read_at(from, 20'000) == model.substr(from, 20'000)) << name << ", step " << step;
            ASSERT_EQ(reader.status().st_size, model.size());
        }
        EXPECT_TRUE(read_file(b / name) == model) << name;
    }
}

TEST_F(MountFiles, HolesReadAsZerosUpToTheLargestSize) {
    constexpr std::uint64_t far = 5000 * GiB;
    Descriptor file(a / "sparse", O_WRONLY | O_CREAT);
    file.write_at(far, "end");
    EXPECT_EQ(error_of(pwrite(file.number(), "x", 1, INT64_MAX - 1)), EFBIG);
    EXPECT_EQ(error_of(ftruncate(file.number(), INT64_MAX)), EFBIG);
    file.close();

    const Descriptor reader(b / "sparse", O_RDONLY);
    EXPECT_EQ(reader.status().st_size, far + 3);
    EXPECT_EQ(reader.read_at(far - 2, 100), std::string("\0\0end", 5));
    EXPECT_EQ(reader.read_at(GiB, 100), std::string(100, '\0'));
}

TEST_F(MountFiles, TimesAreKeptToTheNanosecondAndMovedByChanges) {
    const Descriptor file(a / "file", O_WRONLY | O_CREAT);
    const std::array<timespec, 2> times{{{.tv_sec = -86'400, .tv_nsec = 1}, {.tv_sec = 1'000'000, .tv_nsec = 999}}};
    const std::vector<std::function<void()>> changes{
        [&] { file.write("more"); },
        [&] { EXPECT_EQ(error_of(ftruncate(file.number(), 1)), 0); },
        [&] { EXPECT_EQ(open_error(a / "file", O_WRONLY | O_TRUNC), 0); },
        [&] { Descriptor(a / "file", O_WRONLY | O_APPEND).write("record"); },
        [&] { EXPECT_EQ(error_of(futimens(file.number(), nullptr)), 0); },
    };
    for (const auto& change : changes) {
        SCOPED_TRACE(&change - changes.data());
        file.write("not yet synced");
        ASSERT_EQ(error_of(futimens(file.number(), times.data())), 0);
        file.sync();
        EXPECT_EQ(parts_of(status_of(b / "file").st_atim), parts_of(times[0]));
        EXPECT_EQ(parts_of(status_of(b / "file").st_mtim), parts_of(times[1]));
        const time_t before = time(nullptr);
        change();
        EXPECT_GE(status_of(b / "file").st_mtime, before);
    }
}

TEST_P(MountData, SharedMappingReachesAnotherMountAtMsync) {
    if (!may_map_shared()) GTEST_SKIP() << "this kernel maps only files in its page cache";
    constexpr std::size_t size = 3 * MiB;
    const std::string bytes = random_bytes(size, 1);
    Descriptor file(a / "mapped", O_RDWR | O_CREAT);
    ASSERT_EQ(error_of(ftruncate(file.number(), size)), 0);
    void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.number(), 0);
    ASSERT_NE(memory, MAP_FAILED);
    const ScopeExit unmap([&] { munmap(memory, size); });
    file.close();

    std::memcpy(memory, bytes.data(), size);
    ASSERT_EQ(error_of(msync(memory, size, MS_SYNC)), 0);
    EXPECT_TRUE(read_file(b / "mapped") == bytes);
}

TEST_F(MountFiles, ProgramsRunFromTheMount) {
    fs::copy_file("/bin/echo", a / "echo");
    EXPECT_EQ(run({.words = {b / "echo", "hello"}}).out, "hello\n");
}

TEST_F(MountFiles, HolesAreFoundPunchedAndLeftOutOfTheBlockCount) {
    const std::string bytes = random_bytes(MiB, 1);
    const Descriptor file(a / "file", O_RDWR | O_CREAT);
    file.write(bytes);
    file.write_at(GiB, bytes);
    file.sync();
    EXPECT_GE(file.status().st_blocks * S_BLKSIZE, 2 * MiB);
    EXPECT_LT(file.status().st_blocks * S_BLKSIZE, 4 * MiB);

    const Descriptor reader(b / "file", O_RDONLY);
    EXPECT_EQ(lseek(reader.number(), 5, SEEK_DATA), 5);
    EXPECT_EQ(lseek(reader.number(), 5, SEEK_HOLE), MiB);
    EXPECT_EQ(lseek(reader.number(), MiB, SEEK_DATA), GiB);
    EXPECT_EQ(lseek(reader.number(), GiB, SEEK_HOLE), GiB + MiB);
    EXPECT_EQ(error_of(lseek(reader.number(), GiB + MiB, SEEK_DATA)), ENXIO);
    EXPECT_EQ(error_of(lseek(reader.number(), -1, SEEK_HOLE)), ENXIO);

    const blkcnt_t before = reader.status().st_blocks;
    ASSERT_EQ(error_of(fallocate(file.number(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 100, 512 * KiB)), 0);
    EXPECT_TRUE(reader.read_at(0, MiB) == std::string(bytes).replace(100, 512 * KiB, 512 * KiB, '\0'));
    EXPECT_EQ(lseek(reader.number(), 0, SEEK_HOLE), block_size);
    EXPECT_EQ(lseek(reader.number(), block_size, SEEK_DATA), 512 * KiB);
    EXPECT_EQ(reader.status().st_size, GiB + MiB);
    EXPECT_LT(reader.status().st_blocks, before);
}

TEST_F(MountFiles, FallocateGrowsAndZeroesButNeverShrinks) {
    const Descriptor file(a / "file", O_RDWR | O_CREAT);
    const auto allocate = [&](int mode, off_t offset, off_t size) {
        return error_of(fallocate(file.number(), mode, offset, size));
    };
    file.write("0123456789");
    EXPECT_EQ(allocate(0, 0, 4), 0);
    EXPECT_EQ(allocate(FALLOC_FL_KEEP_SIZE, 0, MiB), 0);
    EXPECT_EQ(read_file(b / "file"), "0123456789");
    EXPECT_EQ(allocate(0, 8, 4), 0);
    EXPECT_EQ(allocate(FALLOC_FL_ZERO_RANGE | FALLOC_FL_KEEP_SIZE, 9, 100), 0);
    EXPECT_EQ(read_file(b / "file"), std::string("012345678\0\0\0", 12));
    EXPECT_EQ(allocate(FALLOC_FL_ZERO_RANGE, 2, 12), 0);
    EXPECT_EQ(read_file(b / "file"), "01" + std::string(12, '\0'));

    EXPECT_EQ(allocate(0, 0, GiB * GiB), ENOSPC);
    EXPECT_EQ(allocate(0, INT64_MAX - 1, 1), EFBIG);
    EXPECT_EQ(allocate(FALLOC_FL_COLLAPSE_RANGE, 0, block_size), EOPNOTSUPP);
    EXPECT_EQ(file.status().st_size, 14);
}

TEST_F(MountFiles, ExtendedAttributesHonourFlagsAndSizes) {
    write_file(a / "file", "");
    const fs::path there = b / "file";
    const auto set = [&](const char* name, const std::string& value, int flags = 0) {
        return error_of(setxattr((a / "file").c_str(), name, value.data(), value.size(), flags));
    };
    std::string room(64 * KiB, '?');
    const auto filled = [&](ssize_t size) { return size < 0 ? strerrorname_np(errno) : room.substr(0, size); };
    const auto get = [&](const char* name, std::size_t size) {
        return filled(getxattr(there.c_str(), name, room.data(), size));
    };

    EXPECT_EQ(get("user.one", 10), "ENODATA");
    EXPECT_EQ(set("user.one", "value", XATTR_REPLACE), ENODATA);
    EXPECT_EQ(set("user.one", "value", XATTR_CREATE), 0);
    EXPECT_EQ(set("user.one", "other", XATTR_CREATE), EEXIST);
    EXPECT_EQ(getxattr(there.c_str(), "user.one", nullptr, 0), 5);
    EXPECT_EQ(get("user.one", 4), "ERANGE");
    EXPECT_EQ(get("user.one", 5), "value");
    EXPECT_EQ(set("user.one", "", XATTR_REPLACE), 0);
    EXPECT_EQ(get("user.one", 5), "");

    const std::string largest = random_bytes(64 * KiB, 1);
    EXPECT_EQ(set("user.two", largest), 0);
    EXPECT_TRUE(get("user.two", room.size()) == largest);
    EXPECT_EQ(set("user.three", largest), ENOSPC);
    EXPECT_EQ(listxattr(there.c_str(), nullptr, 0), 18);
    EXPECT_EQ(filled(listxattr(there.c_str(), room.data(), 17)), "ERANGE");
    EXPECT_EQ(filled(listxattr(there.c_str(), room.data(), 18)), std::string("user.one\0user.two\0", 18));

    EXPECT_EQ(error_of(removexattr((a / "file").c_str(), "user.two")), 0);
    EXPECT_EQ(error_of(removexattr(there.c_str(), "user.two")), ENODATA);
    EXPECT_EQ(set("other.name", "value"), EOPNOTSUPP);
    EXPECT_EQ(set("user.", "value"), EINVAL);
    EXPECT_EQ(get("security.selinux", 100), "EOPNOTSUPP");
}

/// A lock of an open file description, so that one process can stand for several owners.
int set_range(const Descriptor& file, short type, off_t start, off_t size) {
    const struct flock range{.l_type = type, .l_start = start, .l_len = size};
    return error_of(fcntl(file.number(), F_OFD_SETLK, &range));
}

TEST_F(MountFiles, RangeLocksConflictOnlyWhereTheyOverlapAndAreReported) {
    const Descriptor first(a / "file", O_RDWR | O_CREAT);
    const Descriptor second(b / "file", O_RDWR);
    const auto obstacle = [&](off_t start, off_t size) {
        struct flock range{.l_type = F_WRLCK, .l_start = start, .l_len = size};
        if (fcntl(second.number(), F_OFD_GETLK, &range) != 0) throw_errno("fcntl");
        return std::tuple<int, off_t, off_t>(range.l_type, range.l_start, range.l_len);
    };
    ASSERT_EQ(set_range(first, F_RDLCK, 10, 10), 0);
    ASSERT_EQ(set_range(first, F_WRLCK, 100, 0), 0);
    EXPECT_EQ(obstacle(0, 11), std::tuple(F_RDLCK, 10, 10));
    EXPECT_EQ(obstacle(GiB, 1), std::tuple(F_WRLCK, 100, 0));
    EXPECT_EQ(std::get<0>(obstacle(20, 80)), F_UNLCK);

    EXPECT_EQ(set_range(second, F_RDLCK, 0, 100), 0);
    EXPECT_EQ(set_range(second, F_WRLCK, 19, 1), EAGAIN);
    EXPECT_EQ(set_range(first, F_UNLCK, 15, 5), 0);
    EXPECT_EQ(set_range(second, F_WRLCK, 19, 1), 0);
    EXPECT_EQ(error_of(flock(second.number(), LOCK_EX | LOCK_NB)), 0);
}

TEST_F(MountFiles, AnyCloseEndsAProcesssLocksAndOnlyTheLastEndsAnFlock) {
    const Descriptor held(a / "file", O_RDWR | O_CREAT);
    const Descriptor rival(b / "file", O_RDWR);
    ASSERT_EQ(try_lock(held, LockCall::fcntl), 0);
    Descriptor locked(a / "file", O_RDONLY);
    ASSERT_EQ(try_lock(locked, LockCall::flock), 0);
    EXPECT_EQ(try_lock(rival, LockCall::fcntl), EAGAIN);

    ASSERT_EQ(error_of(close(dup(locked.number()))), 0);
    EXPECT_EQ(try_lock(rival, LockCall::fcntl), 0);
    EXPECT_EQ(try_lock(held, LockCall::flock), EAGAIN);
    locked.close();
    EXPECT_EQ(try_lock(held, LockCall::flock), 0);
}

TEST_F(MountFiles, HoldersOfASharedFlockThatBothWantMoreTakeTurns) {
    const Descriptor first(a / "file", O_RDWR | O_CREAT);
    const Descriptor second(b / "file", O_RDWR);
    ASSERT_EQ(error_of(flock(first.number(), LOCK_SH)), 0);
    ASSERT_EQ(error_of(flock(second.number(), LOCK_SH)), 0);
    const auto take_turn = [](const Descriptor& file) {
        EXPECT_EQ(wait_for_lock(file, LockCall::flock), 0);
        EXPECT_EQ(unlock(file, LockCall::flock), 0);
    };
    const std::jthread other([&] { take_turn(first); });
    take_turn(second);
}

}  // namespace
}  // namespace gabion::test
