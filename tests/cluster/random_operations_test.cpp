// For a longer run, GABION_RANDOM_SEEDS is how many seeds to try, and GABION_RANDOM_FIRST_SEED is where to begin.
#include "tests/cluster/random_operations.h"

#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <sys/fsuid.h>
#include <unistd.h>

#include <set>

#include "common/base/scope_exit.h"
#include "tests/cluster/outcomes.h"
#include "tests/support/cluster/cluster_test.h"

namespace gabion::test {
namespace {

namespace fs = std::filesystem;

constexpr int episodes = 8;
constexpr int operations_each = 800;

std::uint64_t number_from(const char* variable, std::uint64_t otherwise) {
    const char* const value = std::getenv(variable);
    return value == nullptr ? otherwise : std::stoull(value);
}

auto seeds() {
    const std::uint64_t first = number_from("GABION_RANDOM_FIRST_SEED", 1);
    return testing::Range(first, first + number_from("GABION_RANDOM_SEEDS", 2));
}

struct User {
    uid_t uid = 0;
    gid_t gid = 0;
};

std::string perform_as(User user, const Operation& operation, Place& place) {
    setfsgid(user.gid);
    setfsuid(user.uid);
    const ScopeExit restore([] {
        setfsuid(geteuid());
        setfsgid(getegid());
    });
    return operation.perform(place);
}

/// Does everything twice: through one of two mounts, and in a local directory. Even seeds use the page cache.
class RandomOperations : public ClusterTest, public testing::WithParamInterface<std::uint64_t> {
protected:
    void SetUp() override {
        if (geteuid() != 0) GTEST_SKIP() << "only root can act as another user";
        if (!fuse_available()) GTEST_SKIP() << "FUSE is unavailable here";
        up();
        const Words options{page_cache_ ? "allow_other,page_cache" : "allow_other"};
        mounts_ = {mount("a", options), mount("b", options)};
        fs::create_directory(local());
    }

    [[nodiscard]] fs::path local() const { return scratch() / "local"; }

    /// Each has a new directory, which nobody has contended for yet. A mount keeps its turn for up to `longest_turn`.
    void play_episode(const std::string& name, std::uint64_t longest_turn) {
        for (const fs::path& root : {local(), mounts_[0]}) {
            fs::create_directory(root / name);
            fs::permissions(root / name, fs::perms::all);
        }
        history_.clear();
        std::array models{Place(local() / name), Place(local() / name)};
        std::array places{Place(mounts_[0] / name), Place(mounts_[1] / name)};
        std::size_t side = 1;
        for (int count = 0, turn = 0; count < operations_each; ++count, --turn) {
            if (turn == 0) {
                side = 1 - side;
                turn = dice_.between(1, longest_turn);
            }
            ASSERT_NO_FATAL_FAILURE(step(side, models.at(side), places.at(side)));
        }
        expect_same_tree(local() / name, places.at(1 - side).root);
        expect_same_tree(local() / name, places.at(side).root);
    }

    void expect_same_tree(const fs::path& model, const fs::path& mounted) const {
        EXPECT_THAT(describe_tree(mounted), testing::ContainerEq(describe_tree(model))) << mounted << history();
    }

    std::set<std::string> kinds_that_worked_;
    std::set<std::string> errors_;

private:
    void step(std::size_t side, Place& model, Place& place) {
        const Operation operation = OperationChooser(dice_, model, page_cache_ || maps_without_page_cache()).next();
        User user;
        if (dice_.one_in(4)) user = {dice_.pick(OperationChooser::ids), dice_.pick(OperationChooser::ids)};
        const std::string expected = perform_as(user, operation, model);
        history_.push_back(fmt::format("{} {}:{} {} -> {}", "ab"[side], user.uid, user.gid, operation.text, expected));
        ASSERT_EQ(perform_as(user, operation, place), expected) << history();
        if (expected.starts_with("ok")) {
            kinds_that_worked_.insert(operation.text.substr(0, operation.text.find(' ')));
        } else {
            errors_.insert(expected.substr(0, expected.find(' ')));
        }
    }

    [[nodiscard]] std::string history() const {
        return fmt::format(
            "\nWith GABION_RANDOM_FIRST_SEED={}, these were this episode's operations and local outcomes:\n{}",
            GetParam(), fmt::join(history_, "\n"));
    }

    sim::Dice dice_{GetParam()};
    bool page_cache_ = GetParam() % 2 == 0;
    std::array<fs::path, 2> mounts_;
    Words history_;
};

TEST_P(RandomOperations, HaveTheSameOutcomesThroughTwoMountsAsOnALocalDisk) {
    constexpr std::array longest_turns{400, 1, 60, 8};
    for (int episode = 0; episode < episodes && !HasFailure(); ++episode) {
        play_episode(std::to_string(episode), longest_turns.at(episode % longest_turns.size()));
    }
    if (HasFailure()) return;

    // What the servers hold, with no cache in the way.
    unmount("a");
    unmount("b");
    expect_same_tree(local(), directory() / "mnt");

    // Agreement would mean little if the calls had all failed, or none had.
    EXPECT_THAT(kinds_that_worked_,
                testing::IsSupersetOf({"open",   "close", "read",    "write",  "append", "truncate", "fallocate",
                                       "punch",  "mkdir", "rmdir",   "unlink", "rename", "exchange", "rename-noreplace",
                                       "link",   "mknod", "symlink", "chmod",  "chown",  "utimens",  "setxattr",
                                       "setacl", "stat",  "list",    "flock",  "setlk",  "seek",     "mmap-private"}));
    EXPECT_THAT(errors_, testing::IsSupersetOf({"EACCES", "EBADF", "EEXIST", "EINVAL", "EISDIR", "ENAMETOOLONG",
                                                "ENODATA", "ENOENT", "ENOTDIR", "ENOTEMPTY", "EPERM"}));
}

INSTANTIATE_TEST_SUITE_P(Seed, RandomOperations, seeds(), testing::PrintToStringParamName());

}  // namespace
}  // namespace gabion::test
