#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <barrier>
#include <csignal>
#include <future>

#include "common/base/scope_exit.h"
#include "tests/cluster/mount_calls.h"
#include "tests/support/cluster/cluster_test.h"

// Nothing here waits: a call on one mount must see what has returned on the other.
namespace gabion::test {
namespace {

namespace fs = std::filesystem;

class TwoMounts : public EitherCacheTest {
protected:
    /// Runs `action` with a descriptor on mount b that has read the whole file, which nobody else has open.
    void with_warm_reader(const std::function<void(const Descriptor&)>& action) const {
        write_file(a / "file", "first version");
        const Descriptor reader(b / "file", O_RDONLY);
        ASSERT_EQ(reader.read_at(0, 100), "first version");
        ASSERT_EQ(reader.status().st_size, 13);
        action(reader);
    }
};

TEST_P(TwoMounts, ReaderSeesEveryWriteThroughDescriptorsThatStayOpen) {
    with_warm_reader([&](const Descriptor& reader) {
        const Descriptor writer(a / "file", O_RDWR);
        for (int round = 0; round < 200; ++round) {
            const std::string bytes = random_bytes(13, round);
            writer.write_at(0, bytes);
            ASSERT_EQ(reader.read_at(0, 100), bytes) << "round " << round;
        }
    });
}

TEST_P(TwoMounts, WritersTakeTurnsOnOneFile) {
    const Descriptor first(a / "file", O_RDWR | O_CREAT);
    std::string model = random_bytes(20'000, 0);
    first.write(model);
    const Descriptor second(b / "file", O_RDWR);
    for (std::size_t round = 0; round < 100; ++round) {
        const Descriptor& writer = round % 2 == 0 ? first : second;
        const Descriptor& reader = round % 2 == 0 ? second : first;
        const std::size_t offset = round * 7919 % (model.size() + 1);
        const std::string bytes = random_bytes(3000, round);
        writer.write_at(offset, bytes);
        model.replace(offset, bytes.size(), bytes);
        ASSERT_TRUE(reader.read_at(0, MiB) == model) << "round " << round;
        ASSERT_EQ(lseek(reader.number(), 0, SEEK_END), model.size());
    }
}

TEST_P(TwoMounts, SizeOfBufferedWritesIsSeen) {
    const Descriptor writer(a / "file", O_WRONLY | O_CREAT);
    for (int round = 1; round <= 50; ++round) {
        writer.write("0123456789");
        ASSERT_EQ(status_of(b / "file").st_size, round * 10);
    }
}

TEST_P(TwoMounts, WriteIsSeenEvenIfItsMtimeIsSetBack) {
    with_warm_reader([&](const Descriptor& reader) {
        const std::array<timespec, 2> times{{{.tv_sec = 1000}, {.tv_sec = 1000}}};
        const Descriptor writer(a / "file", O_WRONLY);
        for (const char* version : {"other version", "third version", "final version"}) {
            writer.write_at(0, version);
            ASSERT_EQ(error_of(futimens(writer.number(), times.data())), 0);
            ASSERT_EQ(reader.read_at(0, 100), version);
        }
    });
}

TEST_P(TwoMounts, TruncationIsSeen) {
    with_warm_reader([&](const Descriptor& reader) {
        fs::resize_file(a / "file", 5);
        EXPECT_EQ(reader.read_at(0, 100), "first");
        fs::resize_file(a / "file", 7);
        EXPECT_EQ(reader.status().st_size, 7);
        EXPECT_EQ(reader.read_at(0, 100), std::string("first\0\0", 7));
    });
}

TEST_P(TwoMounts, ModeIsSeen) {
    with_warm_reader([&](const Descriptor& reader) {
        for (const unsigned mode : {0600U, 0640U, 0444U}) {
            fs::permissions(a / "file", fs::perms{mode});
            EXPECT_EQ(reader.status().st_mode, S_IFREG | mode);
        }
    });
}

TEST_P(TwoMounts, RenameIsSeenAndTheDescriptorFollowsTheFile) {
    with_warm_reader([&](const Descriptor& reader) {
        EXPECT_FALSE(fs::exists(b / "moved"));
        fs::rename(a / "file", a / "moved");
        EXPECT_FALSE(fs::exists(b / "file"));
        EXPECT_EQ(status_of(b / "moved").st_ino, reader.status().st_ino);

        write_file(a / "new", "replacement");
        fs::rename(a / "new", a / "moved");
        EXPECT_EQ(read_file(b / "moved"), "replacement");
        EXPECT_EQ(reader.read_at(0, 100), "first version");
        EXPECT_EQ(reader.status().st_nlink, 0U);
    });
}

TEST_P(TwoMounts, UnlinkedFileStaysUsableOnBoth) {
    with_warm_reader([&](const Descriptor& reader) {
        Descriptor writer(a / "file", O_RDWR);
        fs::remove(b / "file");
        EXPECT_FALSE(fs::exists(a / "file"));
        EXPECT_EQ(writer.status().st_nlink, 0U);
        writer.write_at(13, " and more");
        EXPECT_EQ(reader.read_at(0, 100), "first version and more");
        EXPECT_EQ(error_of(ftruncate(writer.number(), 5)), 0);
        writer.close();
        EXPECT_EQ(reader.read_at(0, 100), "first");
    });
}

TEST_P(TwoMounts, RecallWritesBackTheDirtyPagesOfAMapping) {
    if (!may_map_shared()) GTEST_SKIP() << "this kernel maps only files in its page cache";
    const Descriptor file(a / "mapped", O_RDWR | O_CREAT);
    file.write("before");
    void* memory = mmap(nullptr, 6, PROT_READ | PROT_WRITE, MAP_SHARED, file.number(), 0);
    ASSERT_NE(memory, MAP_FAILED);
    const ScopeExit unmap([&] { munmap(memory, 6); });
    *static_cast<char*>(memory) = 'B';
    EXPECT_EQ(read_file(b / "mapped"), "Before");
}

TEST_P(TwoMounts, RecallShowsAMappingWhatAnotherMountWrites) {
    if (!may_map_shared()) GTEST_SKIP() << "this kernel maps only files in its page cache";
    with_warm_reader([&](const Descriptor& reader) {
        void* view = mmap(nullptr, 13, PROT_READ, MAP_SHARED, reader.number(), 0);
        ASSERT_NE(view, MAP_FAILED);
        const ScopeExit unmap([&] { munmap(view, 13); });
        ASSERT_EQ(std::string_view(static_cast<char*>(view), 13), "first version");
        Descriptor(a / "file", O_WRONLY).write("other");
        EXPECT_EQ(std::string_view(static_cast<char*>(view), 13), "other version");
    });
}

TEST_P(TwoMounts, CopyFileRangeSeesEveryWriteThroughDescriptorsThatStayOpen) {
    with_warm_reader([&](const Descriptor& reader) {
        const Descriptor writer(a / "file", O_RDWR);
        const Descriptor copy(b / "copy", O_RDWR | O_CREAT);
        for (int round = 0; round < 50; ++round) {
            const std::string bytes = random_bytes(13, round);
            writer.write_at(0, bytes);
            off_t from = 0;
            off_t to = 0;
            ASSERT_EQ(copy_file_range(reader.number(), &from, copy.number(), &to, 100, 0), 13);
            ASSERT_EQ(copy.read_at(0, 100), bytes) << "round " << round;
        }
    });
}

// The kernel serves both from its pages without asking, so here alone there is something to wait for.
TEST_P(TwoMounts, MappingsAndSendfileComeToSeeAWriterThatKeepsTheFileOpen) {
    with_warm_reader([&](const Descriptor& reader) {
        const Descriptor writer(a / "file", O_RDWR);
        const Descriptor sink(directory() / "sink", O_RDWR | O_CREAT);
        const auto sent = [&] {
            off_t from = 0;
            lseek(sink.number(), 0, SEEK_SET);
            return sendfile(sink.number(), reader.number(), &from, 13) == 13 ? sink.read_at(0, 13) : "";
        };
        void* view = mmap(nullptr, 13, PROT_READ, may_map_shared() ? MAP_SHARED : MAP_PRIVATE, reader.number(), 0);
        ASSERT_NE(view, MAP_FAILED);
        const ScopeExit unmap([&] { munmap(view, 13); });
        for (int round = 0; round < 4; ++round) {
            const std::string bytes = random_bytes(13, round);
            writer.write_at(0, bytes);
            // With -o page_cache, it takes a look at the attributes.
            if (GetParam()) std::ignore = reader.status();
            ASSERT_TRUE(
                eventually([&] { return (round < 2 ? sent() : std::string(static_cast<char*>(view), 13)) == bytes; }));
        }
    });
}

INSTANTIATE_TEST_SUITE_P(Cache, TwoMounts, testing::Bool(), EitherCacheTest::name_of);

/// Mount b's kernel has kept what it was told, and mount a changes it.
class KeptNames : public MountTest {
protected:
    /// Returns once b's kernel answers for `path` while b's process is stopped.
    void have_kernel_keep(const fs::path& path) const {
        ASSERT_TRUE(eventually([&] {
            std::ignore = status_of(path);
            ::kill(pid_of("b"), SIGSTOP);
            EXPECT_TRUE(eventually([&] { return status_field(pid_of("b"), "State").starts_with('T'); }));
            auto asking = std::async(std::launch::async, status_of, path);
            const bool kept = asking.wait_for(100ms) == std::future_status::ready;
            ::kill(pid_of("b"), SIGCONT);
            return kept;
        }));
    }
};

TEST_F(KeptNames, AreTakenBackBeforeAnotherMountChangesThem) {
    const std::vector<std::function<void(const fs::path&)>> changes{
        [](const fs::path& folder) { fs::remove(folder / "file"); },
        [](const fs::path& folder) { fs::rename(folder / "file", folder / "moved"); },
        [](const fs::path& folder) { fs::rename(folder / "other", folder / "file"); },
        [](const fs::path& folder) { fs::rename(folder, folder.string() + "-moved"); },
        [](const fs::path& folder) { fs::permissions(folder / "file", fs::perms{0400}); },
        [](const fs::path& folder) { write_file(folder / "file", "longer than it was"); },
        [](const fs::path& folder) { fs::create_hard_link(folder / "file", folder / "second"); },
    };
    const auto look = [](const fs::path& path) {
        struct stat status{};
        const int error = error_of(lstat(path.c_str(), &status));
        return std::tuple(error, status.st_ino, status.st_mode, status.st_size, status.st_nlink);
    };
    for (std::size_t index = 0; index < changes.size(); ++index) {
        fs::create_directory(a / std::to_string(index));
        for (const char* name : {"file", "other"}) write_file(a / std::to_string(index) / name, name);
    }
    for (std::size_t index = 0; index < changes.size(); ++index) {
        const fs::path folder = std::to_string(index);
        have_kernel_keep(b / folder / "file");
        const auto before = look(b / folder / "file");
        changes[index](a / folder);
        const auto after = look(b / folder / "file");
        EXPECT_NE(after, before) << index;
        EXPECT_EQ(after, look(a / folder / "file")) << index;
    }
}

TEST_F(KeptNames, AreTakenBackWhereTheMountItselfHasMovedThem) {
    fs::create_directory(b / "from");
    fs::create_directory(b / "to");
    write_file(b / "from/file", "");
    have_kernel_keep(b / "from/file");
    fs::rename(b / "from/file", b / "to/moved");
    fs::remove(a / "to/moved");
    EXPECT_EQ(open_error(b / "to/moved", O_PATH), ENOENT);
}

TEST_F(KeptNames, ThatStayKeepTheirPathsWhenTheDirectoryIsTakenBack) {
    fs::create_directories(b / "outer/inner");
    write_file(b / "outer/inner/file", "");
    const Descriptor folder(b / "outer/inner", O_RDONLY | O_DIRECTORY);
    have_kernel_keep(b / "outer/inner");
    write_file(a / "outer/new", "");
    EXPECT_EQ(error_of(rmdir((a / "outer/inner").c_str())), ENOTEMPTY);
    EXPECT_EQ(fs::read_symlink("/proc/self/fd/" + std::to_string(folder.number())), fs::canonical(b) / "outer/inner");
}

TEST_F(KeptNames, AreHiddenWhileAStalledCallHasTheirDirectoryLocked) {
    const fs::path bystander = mount("c");
    for (const char* name : {"d/moving", "elsewhere"}) fs::create_directories(b / name);
    ASSERT_EQ(error_of(mknod((b / "d/file").c_str(), S_IFREG | 0600, 0)), 0);
    ASSERT_TRUE(fs::exists(a / "d/file"));
    ASSERT_TRUE(fs::is_empty(bystander / "elsewhere"));
    have_kernel_keep(b / "d/file");

    // The rename has to wait until the frozen mount's cache of "elsewhere" has run out.
    ::kill(pid_of("c"), SIGSTOP);
    std::atomic<pid_t> mover = 0;
    auto moved = std::async(std::launch::async, [&] {
        mover = gettid();
        return rename_error(b / "d/moving", b / "elsewhere/moved");
    });
    ASSERT_TRUE(
        eventually([&] { return is_waiting_for_mount(mover) || moved.wait_for(0s) == std::future_status::ready; }));
    fs::remove(a / "d/file");
    EXPECT_EQ(open_error(b / "d/file", O_PATH), ENOENT);
    EXPECT_EQ(moved.get(), 0);
}

TEST_F(KeptNames, OfDirectoriesThatAnotherMountMovesDoNotFailARename) {
    for (const char* name : {"x/one", "x/two", "y", "z"}) fs::create_directories(a / name);
    write_file(a / "x/one/file", "content");
    const Descriptor in_use(b / "x/one", O_RDONLY | O_DIRECTORY);
    ASSERT_TRUE(fs::exists(b / "x/two"));
    for (int round = 0; round < 3; ++round) {
        ASSERT_EQ(rename_error(a / "x/one", a / "y/one"), 0);
        ASSERT_EQ(rename_error(a / "x/two", a / "z/two"), 0);
        ASSERT_EQ(rename_error(b / "y/one", b / "z/two", RENAME_EXCHANGE), 0) << round;
        ASSERT_EQ(rename_error(b / "z/two", b / "x/one"), 0) << round;
        ASSERT_EQ(rename_error(b / "y/one", b / "x/two"), 0) << round;
    }

    // The descriptor and the path now reach the directory through different nodes.
    EXPECT_EQ(error_of(faccessat(in_use.number(), "file", F_OK, 0)), 0);
    EXPECT_EQ(read_file(b / "x/one/file"), "content");
    ASSERT_EQ(error_of(renameat(in_use.number(), "file", in_use.number(), "moved")), 0);
    EXPECT_EQ(open_error(b / "x/one/file", O_PATH), ENOENT);
    EXPECT_EQ(error_of(faccessat(in_use.number(), "moved", F_OK, 0)), 0);
    fs::remove(b / "x/one/moved");
    EXPECT_EQ(error_of(faccessat(in_use.number(), "moved", F_OK, 0)), ENOENT);
}

TEST_F(KeptNames, OfAnOpenDirectoryFollowOwnMovesAndAnotherMountsRenameInPlace) {
    for (const char* name : {"x/one", "y"}) fs::create_directories(b / name);
    const Descriptor in_use(b / "x/one", O_RDONLY | O_DIRECTORY);
    const auto expect_path = [&](const char* path) {
        EXPECT_EQ(status_of(b / path).st_ino, in_use.status().st_ino);
        EXPECT_EQ(fs::read_symlink("/proc/self/fd/" + std::to_string(in_use.number())), fs::canonical(b) / path);
    };
    fs::rename(a / "x/one", a / "x/two");
    expect_path("x/two");
    fs::rename(b / "x/two", b / "y/three");
    write_file(a / "y/file", "");
    expect_path("y/three");
}

class RacingMounts : public MountTest {
protected:
    /// Runs `look` again and again while `change` runs `rounds` times on another thread.
    static void race(int rounds, const std::function<void(int)>& change, const std::function<void()>& look) {
        auto changing = std::async(std::launch::async, [&] {
            for (int round = 0; round < rounds; ++round) change(round);
        });
        while (changing.wait_for(0s) != std::future_status::ready && !HasFailure()) look();
        changing.get();
    }

    /// Has both mounts do the same at the same moment, `rounds` times.
    void in_step(int rounds, const std::function<void(const fs::path& mount, int round)>& action) const {
        std::barrier start(2);
        const auto side = [&](const fs::path& mount) {
            const ScopeExit leave([&] { start.arrive_and_drop(); });
            for (int round = 0; round < rounds; ++round) {
                start.arrive_and_wait();
                action(mount, round);
            }
        };
        auto other = std::async(std::launch::async, side, a);
        side(b);
        other.get();
    }
};

TEST_F(RacingMounts, NameThatIsReplacedAgainAndAgainIsAlwaysThere) {
    write_file(a / "file", "whole");
    fs::create_symlink("file", a / "link");
    race(
        sanitized ? 100 : 300,
        [&](int /*round*/) {
            write_file(a / "next", "whole");
            fs::rename(a / "next", a / "file");
            fs::create_symlink("file", a / "next");
            fs::rename(a / "next", a / "link");
        },
        [&] {
            EXPECT_EQ(read_file(b / "file"), "whole");
            EXPECT_EQ(status_of(b / "file").st_size, 5);
            EXPECT_EQ(fs::read_symlink(b / "link"), "file");
            EXPECT_EQ(read_file(b / "link"), "whole");
        });
}

TEST_F(RacingMounts, ChangeIsSeenAtOnceWhileOtherThreadsLookAndList) {
    constexpr int rounds = sanitized ? 20 : 60;
    for (int round = 0; round < rounds; ++round) {
        fs::create_directory(a / std::to_string(round));
        write_file(a / std::to_string(round) / "file", "");
    }
    std::atomic<int> current = 0;
    race(
        rounds,
        [&](int round) {
            current = round;
            const fs::path name = fs::path(std::to_string(round)) / "file";
            EXPECT_EQ(status_of(b / name).st_size, 0);
            fs::resize_file(a / name, 7);
            EXPECT_EQ(status_of(b / name).st_size, 7) << round;
            fs::remove(a / name);
            EXPECT_EQ(open_error(b / name, O_PATH), ENOENT) << round;
        },
        [&] {
            for (const fs::path& path : fs::directory_iterator(b / std::to_string(current)))
                std::ignore = fs::exists(path);
        });
}

TEST_F(RacingMounts, CreateSucceedsWhileAnotherMountMakesAndRemovesTheName) {
    race(
        sanitized ? 100 : 300,
        [&](int /*round*/) {
            write_file(a / "file", "theirs");
            fs::remove(a / "file");
        },
        [&] { write_file(b / "file", "ours"); });
}

TEST_F(RacingMounts, CreatesThatRaceOpenTheSameFile) {
    constexpr int rounds = 100;
    in_step(rounds, [](const fs::path& mount, int round) {
        Descriptor(mount / std::to_string(round), O_WRONLY | O_CREAT | O_APPEND).write("x");
    });
    for (int round = 0; round < rounds; ++round) EXPECT_EQ(read_file(a / std::to_string(round)), "xx");
}

TEST_F(RacingMounts, ExclusiveCreatesThatRaceHaveOneWinner) {
    constexpr int rounds = 100;
    std::array<std::atomic<int>, rounds> winners{};
    in_step(rounds, [&](const fs::path& mount, int round) {
        const int descriptor = open((mount / std::to_string(round)).c_str(), O_WRONLY | O_CREAT | O_EXCL, 0644);
        if (descriptor < 0) {
            EXPECT_EQ(errno, EEXIST);
            return;
        }
        ++winners.at(round);
        close(descriptor);
    });
    for (const std::atomic<int>& count : winners) EXPECT_EQ(count, 1);
}

}  // namespace
}  // namespace gabion::test
