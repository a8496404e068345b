#include <gtest/gtest.h>

#include "tests/sim/harness/scenario.h"

namespace gabion::sim {
namespace {

TEST(Simulation, SeedReplaysExactly) {
    std::set<std::uint64_t> hashes;
    for (std::uint64_t seed = 1; seed <= 10; ++seed) {
        const std::uint64_t hash = run_seed(seed).hash;
        EXPECT_EQ(run_seed(seed).hash, hash) << "seed " << seed;
        EXPECT_TRUE(hashes.insert(hash).second) << "seed " << seed << " ran like an earlier one";
    }
}

/// The production code's other probes are too rare to count on, and directed tests reach each of them.
constexpr auto probes = std::to_array<std::string_view>({
    "append sent again",
    "appender moved to the next chunk",
    "cache invalidated",
    "cache lease outlived",
    "change ran ahead",
    "checkpoint found the disk full",
    "chunk repaired",
    "client began a new lease",
    "client lease expired",
    "client's log replayed",
    "delegation recalled",
    "directory claimed",
    "directory recalled",
    "excluded replica outlived its lease",
    "file unpacked",
    "held file packed",
    "hung disk fell silent",
    "idle primary retired",
    "leader took over",
    "master installed a checkpoint",
    "membership changed",
    "mutation overtook another",
    "names evicted",
    "pack compacted",
    "primary replaced",
    "read moved on from a replica",
    "reader found a pack gone",
    "repeated mutation recognised",
    "replica caught up",
    "replica copied",
    "replica found damaged",
    "replica rebalanced",
    "small file promoted",
    "stale replica dropped",
    "stale replica refused a read",
    "stray chunk file removed",
    "fsck found a flaw",
    "kernel reused a name",
    "kernel reused attributes",
    "kernel reused pages",
    "operator added a chunk server",
    "operator added a master",
    "operator changed a file's copies",
    "operator removed a chunk server",
    "operator removed the leader",
    "operator wiped a master",
});

TEST(Simulation, FixedSeedsKeepEveryPromiseAndReachTheRareBranches) {
    Probes reached;
    for (std::uint64_t seed = 1; seed <= 250; ++seed) {
        Report report = run_seed(seed);
        EXPECT_FALSE(report.failure) << *report.failure << "\nSee it again with: gabion-sim --verbose --seed " << seed;
        reached.merge(report.probes);
    }
    for (const std::string_view probe : probes) EXPECT_TRUE(reached.contains(probe)) << "no seed reached: " << probe;
}

}  // namespace
}  // namespace gabion::sim
