// The three modes of scripts/chaos, which passes its options in the environment.
#include <cstdlib>
#include <iostream>

#include "tests/chaos/faults.h"
#include "tests/chaos/load.h"

namespace gabion::test {
namespace {

std::string option(const std::string& name) {
    const char* value = std::getenv(("GABION_CHAOS_" + name).c_str());  // NOLINT(concurrency-mt-unsafe)
    if (value == nullptr) throw std::runtime_error("run this through scripts/chaos");
    return value;
}

Duration seconds_option(const std::string& name) { return std::chrono::seconds(std::stoll(option(name))); }
double in_seconds(Duration length) { return std::chrono::duration<double>(length).count(); }
double mib_per_second(std::uint64_t bytes, Duration length) {
    return static_cast<double>(bytes) / MiB / in_seconds(length);
}

template <class... Args>
void say(fmt::format_string<Args...> text, Args&&... args) {
    std::cout << fmt::format(text, std::forward<Args>(args)...) << std::flush;
}

/// Writes a file from start to end, and waits until it is on disk.
void stream(const Client& client, const std::string& path, std::uint64_t size) {
    const std::string piece = random_bytes(MiB, 1);
    File file = must(client.open(path, OpenMode::create_new));
    for (std::uint64_t offset = 0; offset < size; offset += piece.size()) must(file.write(offset, piece));
    must(file.close());
}

/// A replica's file is named for the version that it was born in, which is the first unless it was copied.
bool is_copy(const std::filesystem::path& chunk_file) { return chunk_file.extension() != ".1"; }

std::uint64_t bytes_on(const Testbed& bed, int host, const std::function<bool(const std::filesystem::path&)>& counts) {
    std::uint64_t bytes = 0;
    for (const std::filesystem::path& file : bed.chunk_files(host)) bytes += counts(file) ? file_size(file) : 0;
    return bytes;
}

std::vector<Fault> shuffled_faults(std::mt19937_64& random) {
    std::vector<Fault> faults = all_faults();
    std::erase_if(faults, [](const Fault& fault) { return !fault.name.contains(option("ONLY")); });
    if (faults.empty()) throw std::runtime_error("no fault has \"" + option("ONLY") + "\" in its name");
    std::ranges::shuffle(faults, random);
    return faults;
}

struct Tally {
    int count = 0;
    Duration longest{};
};

TEST(Chaos, NoCallFailsAndNoByteIsWrongUnderFaults) {
    const std::uint64_t seed = std::stoull(option("SEED"));
    Testbed bed(option("FOLDER"), 4, {"chunk_size=16MiB"});
    Scene scene{bed, std::mt19937_64(seed), seconds_option("FAULT_SECONDS")};
    std::map<std::string, Tally> tallies;
    {
        Load load(bed, seed, Pace::steady);
        std::vector<Fault> deck;
        const Instant began = Clock::now();
        while (Clock::now() < began + seconds_option("SECONDS") && !HasFailure()) {
            if (deck.empty()) deck = shuffled_faults(scene.random);
            const Fault fault = std::move(deck.back());
            deck.pop_back();
            say("{:6.1f} s  {}", in_seconds(Clock::now() - began), fault.name);
            fault.play(scene);
            const Instant ended = Clock::now();
            bed.await_health();
            const Duration healing = Clock::now() - ended;
            const Duration longest = load.take_longest_call();
            say(": longest call {:.2f} s, healthy {:.1f} s after the end\n", in_seconds(longest), in_seconds(healing));
            Tally& tally = tallies[fault.name];
            tally = {tally.count + 1, std::max(tally.longest, longest)};
            bed.check_processes();
        }
        say("\n{} calls, with faults of {} s\n", load.calls(), in_seconds(scene.length));
    }
    say("{:48} {:>5} {:>14}\n", "FAULT", "COUNT", "LONGEST STALL");
    for (const auto& [name, tally] : tallies)
        say("{:48} {:5} {:12.2f} s\n", name, tally.count, in_seconds(tally.longest));
    bed.await_health();
    bed.await_clean_fsck();
}

TEST(Repair, ALostServerIsMadeUpFor) {
    // Each of four servers gets about three quarters of it.
    constexpr std::uint64_t size = 4 * GiB / 3;
    Testbed bed(option("FOLDER"), 4, {"repair_delay=0s"});
    const Client client = bed.connect();
    const Instant began = Clock::now();
    stream(client, "/bulk", size);
    const double write_rate = mib_per_second(size, Clock::now() - began);

    const auto held_by = [&](int host) { return bytes_on(bed, host, [](const auto&) { return true; }); };
    const int victim = std::ranges::max({1, 2, 3, 4}, {}, held_by);
    const std::uint64_t lost = held_by(victim);
    // Repair cannot have started at a time when the leader still saw nothing to repair.
    Instant started = Clock::now();
    bed.kill(Testbed::chunk_server_on(victim));
    ASSERT_TRUE(eventually([&] {
        const Instant asked = Clock::now();
        if (bed.status().chunks_to_repair > 0) return true;
        started = asked;
        return false;
    }));
    ASSERT_TRUE(eventually([&] { return bed.status().chunks_to_repair == 0; }, 5 * patience));
    const double repair_rate = mib_per_second(lost, Clock::now() - started);
    std::uint64_t copied = 0;
    for (int host = 1; host <= bed.hosts(); ++host) copied += host == victim ? 0 : bytes_on(bed, host, is_copy);
    EXPECT_GE(copied, lost);
    say("streaming write: {:.0f} MiB/s of {} MiB, in three copies\n", write_rate, size / MiB);
    say("repair: {:.0f} MiB/s of {} MiB, which is {:.2f} times the write rate\n", repair_rate, lost / MiB,
        repair_rate / write_rate);
    bed.await_clean_fsck();
}

/// Keeps every core busy, and the disks too.
class Pressure {
public:
    explicit Pressure(const Testbed& bed) {
        for (unsigned core = 0; core < std::thread::hardware_concurrency(); ++core) {
            threads_.emplace_back([](const std::stop_token& stop) {
                while (!stop.stop_requested()) std::ignore = random_bytes(KiB, 1);
            });
        }
        threads_.emplace_back([client = bed.connect()](const std::stop_token& stop) {
            while (!stop.stop_requested()) {
                ASSERT_NO_THROW(stream(client, "/bulk", 128 * MiB));
                ASSERT_TRUE(client.remove("/bulk"));
            }
        });
    }

private:
    std::vector<std::jthread> threads_;
};

TEST(Saturated, AHealthyClusterSeesNoFailover) {
    // With as many servers as copies, nothing is rebalanced, so every copy is a repair.
    const Testbed bed(option("FOLDER"), 3, {});
    const auto upsets = [&] {
        return std::array{bed.count_in_logs("leading in term"), bed.count_in_logs("out of the cluster")};
    };
    const auto before = upsets();
    std::set<std::string> problems;
    std::set<std::filesystem::path> copies;
    {
        Load load(bed, std::stoull(option("SEED")), Pace::flat_out);
        const Pressure pressure(bed);
        for (const Instant end = Clock::now() + seconds_option("SECONDS"); Clock::now() < end && !HasFailure();) {
            for (const Problem& problem : bed.status().problems) problems.insert(problem.text);
            for (int host = 1; host <= bed.hosts(); ++host) {
                std::ranges::copy_if(bed.chunk_files(host), std::inserter(copies, copies.end()), is_copy);
            }
            std::this_thread::sleep_for(200ms);
        }
        say("{} calls, the longest {:.2f} s\n", load.calls(), in_seconds(load.take_longest_call()));
    }
    const auto after = upsets();
    say("new leaders: {}\ndisks out of the cluster: {}\nreplicas repaired: {}\nproblems reported: {}\n",
        after[0] - before[0], after[1] - before[1], copies.size(), problems.size());
    EXPECT_EQ(after, before);
    EXPECT_EQ(copies, decltype(copies)());
    EXPECT_EQ(problems, decltype(problems)());
    bed.check_processes();
    bed.await_clean_fsck();
}

}  // namespace
}  // namespace gabion::test
