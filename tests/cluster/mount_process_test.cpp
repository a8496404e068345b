#include <fcntl.h>
#include <gmock/gmock.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "common/auth/keys.h"
#include "common/base/scope_exit.h"
#include "common/runtime/real/event_loop.h"
#include "tests/support/cluster/cluster_test.h"
#include "tests/support/cluster/locks.h"

namespace gabion::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

bool is_mounted(const fs::path& path) { return read_file("/proc/self/mounts").contains(" " + path.string() + " "); }

/// Runs `action` on this thread, under a stream of signals that are caught and ignored.
void under_signals(const std::function<void()>& action) {
    const auto previous = std::signal(SIGUSR1, [](int /*signal*/) {});
    const ScopeExit restore([&] { std::ignore = std::signal(SIGUSR1, previous); });
    const std::jthread sender([target = pthread_self()](const std::stop_token& stop) {
        for (; !stop.stop_requested(); std::this_thread::sleep_for(200us)) pthread_kill(target, SIGUSR1);
    });
    action();
}

class MountProcess : public MountTest {
protected:
    void signal_servers(int number) const {
        for (const std::string& name : running()) {
            if (name.starts_with("master") || name.starts_with("chunk")) ::kill(pid_of(name), number);
        }
    }

    void freeze_servers() const {
        signal_servers(SIGSTOP);
        for (const char* name : {"master1", "master2", "master3", "chunk1", "chunk2", "chunk3"}) {
            ASSERT_TRUE(eventually([&] { return status_field(pid_of(name), "State").starts_with('T'); }));
        }
    }

    void expect_refusal(const Words& arguments, const std::string& reason) const {
        Words words{"mount"};
        words.insert(words.end(), arguments.begin(), arguments.end());
        const Finished finished = gabion(words);
        EXPECT_EQ(finished.status, 1) << finished;
        EXPECT_THAT(finished.err, HasSubstr(reason));
        EXPECT_FALSE(is_mounted(arguments.at(1)));
    }
};

TEST_F(MountProcess, RefusesBadInputByNameAndMountsNothing) {
    const fs::path spot = scratch() / "spot";
    fs::create_directory(spot);
    expect_refusal({config(), spot, "-o", "ro,alow_other"}, "\"alow_other\"");
    expect_refusal({config(), spot, "-o", "timeout=soon"}, "timeout=soon");
    write_file(a / "file", "");
    expect_refusal({config(), spot, "-o", "subdir=relative"}, "starts with a slash");
    expect_refusal({config(), spot, "-o", "subdir=/missing"}, "subdir=/missing");
    expect_refusal({config(), spot, "-o", "subdir=/file"}, "subdir=/file: Not a directory");
    expect_refusal({config(), scratch() / "missing"}, "missing: No such file");
    expect_refusal({config(), directory() / "env"}, "env: Not a directory");
    expect_refusal({scratch() / "missing.toml", spot}, "missing.toml");
    expect_refusal({config(), spot, "--log", scratch() / "missing/log"}, "missing/log");
    expect_refusal({config(), spot, "--pid-file", scratch() / "missing/pid"}, "missing/pid");

    fs::copy_file(config(), scratch() / "stranger.toml");
    must(write_key_file(scratch() / "secret.key", generate_key(EventLoop().random())));
    expect_refusal({scratch() / "stranger.toml", spot}, "key");

    unmount("b");
    down();
    expect_refusal({config(), spot, "-o", "timeout=1"}, "127.0.0.1");
}

TEST_F(MountProcess, ReadOnlyMountWithTheWordsOfFstabReadsAndRefusesChanges) {
    write_file(a / "file", "content");
    const fs::path read_only = mount("c", {"defaults,_netdev,noatime,x-systemd.automount", "ro,nosuid"});
    EXPECT_EQ(read_file(read_only / "file"), "content");
    EXPECT_EQ(error_of(truncate((read_only / "file").c_str(), 0)), EROFS);
    EXPECT_EQ(error_of(mkdir((read_only / "folder").c_str(), 0700)), EROFS);
}

TEST_F(MountProcess, SubdirectoryMountShowsOnlyWhatIsBelowAndStaysCurrent) {
    fs::create_directories(a / "outer/inner/folder");
    write_file(a / "outer/secret", "");
    write_file(a / "outer/inner/file", "content");
    fs::create_symlink("../secret", a / "outer/inner/link");
    const fs::path inner = mount("c", {"subdir=/outer/inner"});

    EXPECT_EQ(read_file(inner / "folder/../file"), "content");
    EXPECT_FALSE(fs::exists(inner / "../secret"));
    EXPECT_FALSE(fs::exists(inner / "link"));
    fs::rename(inner / "file", inner / "folder/file");
    fs::create_hard_link(inner / "folder/file", inner / "second");
    EXPECT_EQ(read_file(a / "outer/inner/second"), "content");

    EXPECT_EQ(status_of(inner / "second").st_nlink, 2U);
    fs::remove(a / "outer/inner/second");
    EXPECT_FALSE(fs::exists(inner / "second"));
    EXPECT_EQ(status_of(inner).st_ino, status_of(a / "outer/inner").st_ino);
    fs::permissions(a / "outer/inner", fs::perms{0710});
    EXPECT_EQ(status_of(inner).st_mode, S_IFDIR | 0710);
}

TEST_F(MountProcess, MountsAgainOverItsDeadPredecessor) {
    write_file(a / "file", "content");
    ASSERT_EQ(read_file(b / "file"), "content");
    const Descriptor left_open(b, O_RDONLY | O_DIRECTORY);
    kill({"b"});
    const fs::path home = b.parent_path();
    const Finished finished = gabion({"mount", config(), b, "--log", home / "log", "--pid-file", home / "pid"});
    ASSERT_TRUE(finished) << finished;
    EXPECT_EQ(read_file(b / "file"), "content");
    unmount("b");
    EXPECT_FALSE(is_mounted(b));
}

TEST_F(MountProcess, TimeoutDoesNotEndTheWaitForALock) {
    const fs::path impatient = mount("c", {"timeout=1"});
    const Descriptor held(a / "file", O_RDWR | O_CREAT);
    ASSERT_EQ(try_lock(held, LockCall::flock), 0);
    // flock(1) exits with this status only if its own time is up.
    EXPECT_EQ(run({.words = {"flock", "-w", "2", "-E", "42", impatient / "file", "true"}}).status, 42);
}

TEST_F(MountProcess, TerminationWritesOutWhatIsBufferedAndUnmounts) {
    const std::string bytes = random_bytes(MiB + 100, 1);
    const Descriptor file(b / "file", O_WRONLY | O_CREAT);
    file.write(bytes);
    const pid_t pid = pid_of("b");
    ::kill(pid, SIGTERM);
    ASSERT_TRUE(eventually([&] { return !is_running(pid); }));
    EXPECT_FALSE(is_mounted(b));
    EXPECT_THAT(gabion({"status", "--json"}).out, HasSubstr("\"clients\":1,"));
    EXPECT_TRUE(read_file(a / "file") == bytes);
}

TEST_F(MountProcess, TerminationWritesOutTheDirtyPagesOfAMapping) {
    const fs::path mapper = mount("mapper", {"page_cache"});
    const Descriptor file(mapper / "file", O_RDWR | O_CREAT);
    file.write("before");
    void* memory = mmap(nullptr, 6, PROT_READ | PROT_WRITE, MAP_SHARED, file.number(), 0);
    ASSERT_NE(memory, MAP_FAILED);
    const ScopeExit unmap([&] { munmap(memory, 6); });
    *static_cast<char*>(memory) = 'B';
    const pid_t pid = pid_of("mapper");
    ::kill(pid, SIGTERM);
    ASSERT_TRUE(eventually([&] { return !is_running(pid); }));
    EXPECT_EQ(read_file(a / "file"), "Before");
}

TEST_F(MountProcess, LockOfAProcessThatExitsWhileItsWritesAreStalledIsFreed) {
    const Descriptor file(b / "file", O_RDWR | O_CREAT);
    const std::string bytes = random_bytes(MiB, 1);
    const std::array chunk_servers{pid_of("chunk1"), pid_of("chunk2"), pid_of("chunk3")};
    // The child shares the descriptor, so the kernel does not release it when the child exits.
    const pid_t child = fork();
    if (child == 0) {
        const bool is_locked = lockf(file.number(), F_TLOCK, 0) == 0;
        for (const pid_t server : chunk_servers) ::kill(server, SIGSTOP);
        _exit(is_locked && write(file.number(), bytes.data(), bytes.size()) == MiB ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    signal_servers(SIGCONT);
    ASSERT_EQ(status, 0);
    EXPECT_EQ(try_lock(Descriptor(a / "file", O_RDWR), LockCall::fcntl), 0);
    EXPECT_TRUE(read_file(a / "file") == bytes);
}

TEST_F(MountProcess, InTheForegroundRunsUntilUnmounted) {
    const fs::path spot = scratch() / "spot";
    fs::create_directory(spot);
    Process server(command({"mount", config(), spot, "--foreground"}));
    ASSERT_TRUE(eventually([&] { return is_mounted(spot); }));
    write_file(spot / "file", "content");
    ASSERT_TRUE(run({.words = {"fusermount3", "-u", spot}}));
    const Finished finished = server.wait();
    EXPECT_TRUE(finished) << finished;
    EXPECT_EQ(read_file(a / "file"), "content");
}

TEST_F(MountProcess, SignalsFailNoCallOfAHealthyCluster) {
    std::string expected;
    under_signals([&] {
        const Descriptor log(a / "log", O_WRONLY | O_CREAT | O_APPEND);
        for (int round = 0; round < 100; ++round) {
            const std::string record = std::to_string(round) + '\n';
            log.write(record);
            expected += record;
            write_file(a / "file", record);
            ASSERT_EQ(read_file(b / "file"), record);
        }
    });
    EXPECT_EQ(read_file(b / "log"), expected);
}

TEST_F(MountProcess, CallsWaitForTheClusterUnlessTheyHaveATimeout) {
    write_file(a / "file", "content");
    const fs::path impatient = mount("c", {"timeout=1"});
    freeze_servers();
    Process waiting({.words = {"cat", b / "file"}});
    EXPECT_EQ(error_of(access((impatient / "file").c_str(), F_OK)), ETIMEDOUT);
    EXPECT_TRUE(is_running(waiting.pid()));
    signal_servers(SIGCONT);
    EXPECT_EQ(waiting.wait().out, "content");
}

TEST_F(MountProcess, SignalEndsAStalledReadWithEintrAndAStalledAppendWithEio) {
    const Descriptor log(a / "log", O_WRONLY | O_CREAT | O_APPEND);
    log.write("first ");
    freeze_servers();
    under_signals([&] {
        EXPECT_EQ(error_of(write(log.number(), "second ", 7)), EIO);
        EXPECT_EQ(error_of(access((b / "log").c_str(), F_OK)), EINTR);
    });
    signal_servers(SIGCONT);
    log.write("third");
    EXPECT_THAT(read_file(b / "log"), testing::AnyOf("first third", "first second third"));
}

TEST_F(MountProcess, KilledAndExitingProcessesDoNotStayStuck) {
    // It closes nothing, so the kernel flushes its file as it exits, when no signal reaches it any more.
    Process exiting({.words = {"bash", "-c", R"(exec >"$0"; kill -STOP $$; echo unsynced)", b / "file"}});
    ASSERT_TRUE(eventually([&] { return status_field(exiting.pid(), "State").starts_with('T'); }));
    freeze_servers();
    exiting.signal(SIGCONT);
    Process killed({.words = {"cat", a / "file"}});
    ASSERT_TRUE(eventually([&] { return is_waiting_for_mount(killed.pid()); }));
    killed.signal(SIGKILL);
    EXPECT_EQ(killed.wait().status, 128 + SIGKILL);
    EXPECT_EQ(exiting.wait().status, 0);

    signal_servers(SIGCONT);
    EXPECT_EQ(read_file(a / "file"), "unsynced\n");
}

TEST_F(MountProcess, CloseAndSyncedWritesReportWhatCannotReachTheDisks) {
    const fs::path impatient = mount("c", {"timeout=2"});
    const Descriptor synced(impatient / "synced", O_WRONLY | O_CREAT | O_DSYNC);
    const Descriptor buffered(impatient / "buffered", O_WRONLY | O_CREAT);
    freeze_servers();
    const ScopeExit thaw([&] { signal_servers(SIGCONT); });
    buffered.write("returns at once");
    const auto stalled = testing::AnyOf(EIO, ETIMEDOUT);
    EXPECT_THAT(error_of(write(synced.number(), "waits", 5)), stalled);
    EXPECT_THAT(error_of(fsync(buffered.number())), stalled);
    EXPECT_THAT(error_of(close(dup(buffered.number()))), stalled);
}

}  // namespace
}  // namespace gabion::test
