#include <fcntl.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <iostream>

#include "tests/cluster/outcomes.h"
#include "tests/support/cluster/cluster_test.h"
#include "tests/support/cluster/locks.h"

namespace gabion::test {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t large = 600 * KiB;  ///< Too much for a pack.
constexpr int closed_files = 30;

std::string closed_content(int number) { return random_bytes(number == 0 ? large : number * 300, number); }
fs::path closed_name(int number) { return fmt::format("work/closed{}", number); }

/// A program in the middle of its work. Start no other while this lives: it would flush the descriptors that it
/// inherits.
struct Victim {
    explicit Victim(const fs::path& root)
        : flocked(root / "flocked", O_RDWR),
          fcntl_locked(root / "fcntl-locked", O_RDWR),
          mapped(root / "mapped", O_RDWR),
          buffered(root / "buffered", O_RDWR),
          memory(static_cast<char*>(mmap(nullptr, large, PROT_READ | PROT_WRITE, MAP_SHARED, mapped.number(), 0))) {
        if (memory == MAP_FAILED) throw_errno("mmap");
        EXPECT_EQ(try_lock(flocked, LockCall::flock), 0);
        EXPECT_EQ(try_lock(fcntl_locked, LockCall::fcntl), 0);
        std::fill_n(memory, large, 'v');
        for (int number = 0; number < closed_files; ++number)
            write_file(root / closed_name(number), closed_content(number));
        EXPECT_EQ(read_file(root / "cached/file"), "old");
        EXPECT_FALSE(exists(root / "cached/missing"));
        buffered.write("victim");
        unclosed.emplace(root / "work/unclosed", O_RDWR | O_CREAT).write("victim");
        fs::remove(root / "work/removed");
    }
    Victim(const Victim&) = delete;
    Victim& operator=(const Victim&) = delete;
    ~Victim() { munmap(memory, large); }

    Descriptor flocked;
    Descriptor fcntl_locked;
    Descriptor mapped;
    Descriptor buffered;
    std::optional<Descriptor> unclosed;
    char* memory;
};

class LostMount : public ClusterTest, public testing::WithParamInterface<bool> {
protected:
    void SetUp() override {
        if (!fuse_available()) GTEST_SKIP() << "FUSE is unavailable here";
        if (!GetParam() && !maps_without_page_cache()) GTEST_SKIP() << "this kernel maps only files in its page cache";
        up({"--set", "client_lease=2s"});
        // The lease, and room for a busy machine.
        survivor = mount("survivor", {"timeout=6"});
        lost = mount("lost", GetParam() ? Words{"page_cache"} : Words{});
        for (const char* name : {"work", "cached"}) fs::create_directory(lost / name);
        for (const char* name : {"mapped", "buffered"}) write_file(lost / name, std::string(large, 'o'));
        for (const char* name : {"flocked", "fcntl-locked", "cached/file", "work/removed"})
            write_file(lost / name, "old");
    }

    /// Takes over all that the victim had.
    void survive() {
        const auto began = std::chrono::steady_clock::now();
        EXPECT_TRUE(exists(survivor / closed_name(closed_files - 1)));
        std::cout << "The survivor waited " << (std::chrono::steady_clock::now() - began) / 1ms << " ms\n";
        for (int number = 0; number < closed_files; ++number) {
            EXPECT_TRUE(read_file(survivor / closed_name(number)) == closed_content(number)) << number;
        }
        EXPECT_EQ(wait_for_lock(flocked.emplace(survivor / "flocked", O_RDWR), LockCall::flock), 0);
        EXPECT_EQ(wait_for_lock(fcntl_locked.emplace(survivor / "fcntl-locked", O_RDWR), LockCall::fcntl), 0);
        flocked->write("survivor");
        fcntl_locked->write("survivor");
        buffered_write_was_lost = !read_file(survivor / "buffered").starts_with("victim");
        for (const char* name : {"mapped", "buffered"}) write_file(survivor / name, std::string(large, 's'));
        for (const char* name : {"cached/file", "cached/missing", "work/removed", "work/unclosed"}) {
            write_file(survivor / name, "survivor");
        }
        fs::remove(survivor / closed_name(1));
        fs::rename(survivor / closed_name(2), survivor / "work/renamed");
        survivors_work = describe_tree(survivor);
    }

    void expect_survivors_work_in(const fs::path& root) const {
        EXPECT_THAT(describe_tree(root), testing::ContainerEq(survivors_work)) << root;
    }

    void TearDown() override {
        flocked.reset();
        fcntl_locked.reset();
        ClusterTest::TearDown();
    }

    fs::path survivor;
    fs::path lost;
    std::optional<Descriptor> flocked;
    std::optional<Descriptor> fcntl_locked;
    bool buffered_write_was_lost = false;
    std::vector<std::string> survivors_work;
};

TEST_P(LostMount, ThatIsKilledKeepsWhatItClosedAndFreesTheRest) {
    {
        const Victim victim(lost);
        kill({"lost"});
        survive();
    }
    expect_survivors_work_in(directory() / "mnt");
}

TEST_P(LostMount, ThatThawsCannotUndoWhatOthersDidWhileItWasFrozen) {
    {
        const Victim victim(lost);
        const pid_t pid = pid_of("lost");
        ::kill(pid, SIGSTOP);
        EXPECT_TRUE(eventually([&] { return status_field(pid, "State").starts_with('T'); }));
        // The mount finds these two waiting, before it can have heard that its lease is gone.
        std::future<int> queued_cut =
            std::async(std::launch::async, [&] { return error_of(ftruncate(victim.fcntl_locked.number(), 0)); });
        std::future<int> queued_write = std::async(std::launch::async, [&] {
            const int file = victim.flocked.number();
            return error_of(pwrite(file, "victim", 6, 0) < 0 ? -1 : fsync(file));
        });
        EXPECT_NO_THROW(survive());
        ::kill(pid, SIGCONT);

        EXPECT_EQ(read_file(lost / "cached/file"), "survivor");
        EXPECT_EQ(read_file(lost / "cached/missing"), "survivor");
        EXPECT_EQ(queued_write.get(), EIO);
        EXPECT_EQ(queued_cut.get(), EIO);
        EXPECT_EQ(error_of(pwrite(victim.fcntl_locked.number(), "victim", 6, 0)), EIO);
        EXPECT_EQ(error_of(ftruncate(victim.fcntl_locked.number(), 0)), EIO);
        EXPECT_EQ(fcntl(victim.flocked.number(), F_SETFL, O_APPEND), 0);
        EXPECT_EQ(error_of(write(victim.flocked.number(), "victim", 6)), EIO);
        EXPECT_EQ(error_of(msync(victim.memory, large, MS_SYNC)), EIO);
        EXPECT_EQ(error_of(fsync(victim.buffered.number())), buffered_write_was_lost ? EIO : 0);
        EXPECT_EQ(try_lock(Descriptor(lost / "flocked", O_RDWR), LockCall::flock), EWOULDBLOCK);
    }
    expect_survivors_work_in(lost);
    write_file(lost / "work/later", "it works again");
    EXPECT_EQ(read_file(survivor / "work/later"), "it works again");
    fs::remove(lost / "work/later");
    unmount("lost");
    expect_survivors_work_in(survivor);
    expect_survivors_work_in(directory() / "mnt");
}

INSTANTIATE_TEST_SUITE_P(Cache, LostMount, testing::Bool(), EitherCacheTest::name_of);

}  // namespace
}  // namespace gabion::test
