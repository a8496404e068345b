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

constexpr std::uint64_t shards = 10;
constexpr std::uint64_t seeds_per_shard = 30;

class FixedSeeds : public testing::TestWithParam<std::uint64_t> {};

TEST_P(FixedSeeds, KeepEveryPromise) {
    for (std::uint64_t index = 1; index <= seeds_per_shard; ++index) {
        const std::uint64_t seed = (GetParam() * seeds_per_shard) + index;
        const Report report = run_seed(seed);
        EXPECT_FALSE(report.failure) << *report.failure << "\nSee it again with: gabion-sim --verbose --seed " << seed;
    }
}

INSTANTIATE_TEST_SUITE_P(Simulation, FixedSeeds, testing::Range<std::uint64_t>(0, shards));

}  // namespace
}  // namespace gabion::sim
