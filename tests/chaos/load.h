#pragma once

#include <atomic>
#include <mutex>
#include <random>
#include <set>
#include <thread>

#include "common/base/scope_exit.h"
#include "tests/chaos/testbed.h"

namespace gabion::test {

using Clock = std::chrono::steady_clock;

enum class Pace : std::uint8_t { steady, flat_out };

/// Programs that use a cluster and check every answer. A call that fails or a wrong byte fails the test.
/// Each works in rounds, on files that it checks and deletes at the end of the round, so the space used is bounded.
class Load {
public:
    /// First writes a file that is only read from then on.
    Load(const Testbed& bed, std::uint64_t seed, Pace pace);
    Load(const Load&) = delete;
    Load& operator=(const Load&) = delete;
    /// Lets the rounds finish and be checked.
    ~Load();

    /// Waits for the calls that are under way. Returns the longest that any call has taken since this was last asked.
    Duration take_longest_call();

    [[nodiscard]] std::uint64_t calls() const { return calls_; }

private:
    using Random = std::mt19937_64;
    using Round = void (Load::*)(const std::string& name, Random& random);
    struct SharedFile;

    void repeat(Round round, const std::string& name, std::uint64_t seed);
    void rest() const;

    template <class Call>
    auto timed(Call call) {
        const auto entry = begin_call();
        const ScopeExit end([&] { end_call(entry); });
        return call();
    }
    std::multiset<Instant>::iterator begin_call();
    void end_call(std::multiset<Instant>::iterator entry);

    void share_a_file(const std::string& name, Random& random);
    void append_through_mount(SharedFile& file, std::size_t writer, const std::filesystem::path& root);
    void append_through_library(SharedFile& file, std::size_t writer, std::size_t in_flight);
    std::string follow(const SharedFile& file);
    void overwrite(const std::string& name, Random& random);
    void change_names(const std::string& name, Random& random);
    void churn_small_files(const std::string& name, Random& random);
    void read_archive(const std::string& name, Random& random);

    const std::filesystem::path a_;
    const std::filesystem::path b_;
    const Client writer_;
    const Client reader_;
    const Pace pace_;
    const std::string archive_;

    std::mutex mutex_;
    std::multiset<Instant> under_way_;  ///< When each call began.
    Duration longest_{};
    std::atomic<std::uint64_t> calls_ = 0;
    std::atomic<bool> stopping_ = false;
    std::vector<std::jthread> threads_;
};

}  // namespace gabion::test
