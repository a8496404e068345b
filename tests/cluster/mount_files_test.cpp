#include <fcntl.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <random>

#include "common/base/scope_exit.h"
#include "tests/support/cluster/cluster_test.h"

namespace gabion::test {
namespace {

namespace fs = std::filesystem;

int open_error(const fs::path& path, int flags) {
    const int descriptor = open(path.c_str(), flags, 0644);
    return descriptor < 0 ? errno : error_of(close(descriptor));
}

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

/// Acts on files as a user without privileges, on a mount that lets other users in.
class MountUsers : public MountTest {
protected:
    static constexpr uid_t user = 1234;
    static constexpr gid_t group = 5678;

    void SetUp() override {
        if (geteuid() != 0) GTEST_SKIP() << "only root can act as another user";
        MountTest::SetUp();
        if (IsSkipped()) return;
        shared = mount("shared", {"allow_other,page_cache"});
        fs::permissions(a, fs::perms::all);
    }

    static void as_user(const std::function<void()>& action) {
        setfsgid(group);
        setfsuid(user);
        const ScopeExit restore([] {
            setfsuid(0);
            setfsgid(getegid());
        });
        action();
    }

    fs::path shared;
};

TEST_F(MountUsers, OwnWhatTheyMake) {
    as_user([&] {
        write_file(shared / "file", "");
        fs::create_directory(shared / "folder");
        fs::create_symlink("file", shared / "link");
    });
    for (const char* name : {"file", "folder", "link"}) {
        EXPECT_EQ(status_of(a / name).st_uid, user) << name;
        EXPECT_EQ(status_of(a / name).st_gid, group) << name;
    }
}

TEST_F(MountUsers, AreKeptOutWithoutAllowOther) {
    const auto list_as_user = [](const fs::path& mount) {
        return run({.words = {"setpriv", "--reuid", std::to_string(user), "ls", mount}});
    };
    EXPECT_TRUE(list_as_user(shared));
    EXPECT_FALSE(list_as_user(b));
}

TEST_F(MountUsers, AreHeldToModesThatAnotherMountSets) {
    write_file(a / "file", "content");
    fs::permissions(a / "file", fs::perms{0644});
    const Descriptor cached(shared / "file", O_RDONLY);
    as_user([&] {
        EXPECT_EQ(open_error(shared / "file", O_RDONLY), 0);
        EXPECT_EQ(open_error(shared / "file", O_WRONLY), EACCES);
        EXPECT_EQ(error_of(chmod((shared / "file").c_str(), 0666)), EPERM);
    });
    fs::permissions(a / "file", fs::perms{0600});
    as_user([&] { EXPECT_EQ(open_error(shared / "file", O_RDONLY), EACCES); });
    ASSERT_EQ(error_of(chown((a / "file").c_str(), user, group)), 0);
    as_user([&] { EXPECT_EQ(open_error(shared / "file", O_RDWR), 0); });
    fs::permissions(a, fs::perms{0755});
    as_user([&] { EXPECT_EQ(error_of(unlink((shared / "file").c_str())), EACCES); });
}

TEST_F(MountUsers, ClearSetuidAndSetgidByWritingButRootDoesNot) {
    for (const int flags : {O_RDWR, O_WRONLY, O_WRONLY | O_APPEND, O_WRONLY | O_TRUNC}) {
        const std::string name = std::to_string(flags);
        write_file(a / name, "program");
        fs::permissions(a / name, fs::perms{06777});
        Descriptor(shared / name, flags).write("by root");
        EXPECT_EQ(status_of(a / name).st_mode, S_IFREG | 06777) << name;

        as_user([&] {
            const Descriptor file(shared / name, flags);
            file.write("by a user");
            EXPECT_EQ(file.status().st_mode, S_IFREG | 0777) << name;
        });
        EXPECT_EQ(status_of(a / name).st_mode, S_IFREG | 0777) << name;
    }
}

}  // namespace
}  // namespace gabion::test
