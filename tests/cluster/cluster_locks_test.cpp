#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "common/base/scope_exit.h"
#include "tests/support/cluster/cluster_test.h"
#include "tests/support/cluster/locks.h"

namespace gabion::test {
namespace {

namespace fs = std::filesystem;

/// A thread that asks for a lock, and is inside that call by the time that this is made.
class Waiter {
public:
    Waiter(const Descriptor& file, LockCall call) {
        std::promise<pid_t> started;
        std::future<pid_t> thread = started.get_future();
        error_ = std::async(std::launch::async, [&file, call, started = std::move(started)] mutable {
            started.set_value(gettid());
            return wait_for_lock(file, call);
        });
        thread_ = thread.get();
        EXPECT_TRUE(eventually([&] { return has_ended() || is_waiting_for_mount(thread_); }));
    }

    [[nodiscard]] bool has_ended() const { return error_.wait_for(0s) == std::future_status::ready; }
    void signal(int number) const { tgkill(getpid(), thread_, number); }
    int error() { return error_.get(); }

private:
    std::future<int> error_;
    pid_t thread_ = 0;
};

class ClusterLocks : public MountTest, public testing::WithParamInterface<LockCall> {
protected:
    [[nodiscard]] std::string leader() const {
        const std::string status = gabion({"status", "--json"}).out;
        const std::string key = R"("leader":")";
        const std::size_t start = status.find(key) + key.size();
        return status.substr(start, status.find('"', start) - start);
    }

    const LockCall call = GetParam();
};

TEST_P(ClusterLocks, LetTwoMountsTakeTurnsAtACounter) {
    constexpr int increments = 100;
    write_file(a / "counter", "0");
    const auto count = [&](const fs::path& root) {
        const Descriptor file(root / "counter", O_RDWR);
        for (int done = 0; done < increments; ++done) {
            ASSERT_EQ(wait_for_lock(file, call), 0);
            file.write_at(0, std::to_string(std::stoi(file.read_at(0, 16)) + 1));
            ASSERT_EQ(unlock(file, call), 0);
        }
    };
    std::future<void> other = std::async(std::launch::async, count, b);
    count(a);
    other.get();
    EXPECT_EQ(read_file(b / "counter"), std::to_string(2 * increments));
}

TEST_P(ClusterLocks, WaitEndsAtASignalWithNoLockOrWhenTheHolderCloses) {
    const fs::path c = mount("c");
    Descriptor holder(a / "file", O_RDWR | O_CREAT);
    const Descriptor impatient(b / "file", O_RDWR);
    const Descriptor patient(c / "file", O_RDWR);
    ASSERT_EQ(try_lock(holder, call), 0);

    // Without SA_RESTART, which would have the kernel ask again.
    struct sigaction catching{};
    struct sigaction previous{};
    catching.sa_handler = [](int /*signal*/) {};
    sigaction(SIGUSR1, &catching, &previous);
    const ScopeExit restore([&] { sigaction(SIGUSR1, &previous, nullptr); });
    Waiter interrupted(impatient, call);
    Waiter served(patient, call);
    interrupted.signal(SIGUSR1);
    EXPECT_TRUE(eventually([&] { return interrupted.has_ended(); }));
    EXPECT_FALSE(served.has_ended());

    holder.close();
    EXPECT_EQ(interrupted.error(), EINTR);
    EXPECT_EQ(served.error(), 0);
    EXPECT_EQ(unlock(patient, call), 0);
    EXPECT_EQ(try_lock(Descriptor(a / "file", O_RDWR), call), 0);
}

TEST_P(ClusterLocks, AndTheirWaitersAreKeptThroughAMasterFailover) {
    // Asked first, since starting a program closes copies of the descriptors.
    const std::string first_leader = leader();
    const Descriptor uncontended(a / "uncontended", O_RDWR | O_CREAT);
    const Descriptor holder(a / "file", O_RDWR | O_CREAT);
    const Descriptor rival(b / "file", O_RDWR);
    ASSERT_EQ(try_lock(uncontended, call), 0);
    ASSERT_EQ(try_lock(holder, call), 0);
    Waiter waiter(rival, call);

    kill({first_leader});
    EXPECT_EQ(try_lock(Descriptor(b / "uncontended", O_RDWR), call), EWOULDBLOCK);
    EXPECT_EQ(try_lock(rival, call), EWOULDBLOCK);
    EXPECT_FALSE(waiter.has_ended());
    holder.write("still mine");
    EXPECT_EQ(unlock(holder, call), 0);
    EXPECT_EQ(waiter.error(), 0);
    EXPECT_EQ(rival.read_at(0, 100), "still mine");
    EXPECT_EQ(try_lock(holder, call), EWOULDBLOCK);
}

INSTANTIATE_TEST_SUITE_P(Call, ClusterLocks, testing::Values(LockCall::flock, LockCall::fcntl),
                         [](const auto& info) { return info.param == LockCall::flock ? "Flock" : "Fcntl"; });

}  // namespace
}  // namespace gabion::test
