#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tests/sim/harness/plan.h"

namespace gabion::sim {

struct Report {
    std::string plan;
    std::optional<std::string> failure;
    std::uint64_t hash = 0;
    Duration time{};
    std::uint64_t steps = 0;
    Probes probes;
};

/// Runs workloads under faults. Then it heals the cluster, reads everything back and checks every history. Last, it
/// deletes every file, and requires that no chunk is left. `choices` must be valid.
Report run_seed(std::uint64_t seed, const Choices& choices = {}, Verbosity verbosity = verbosity_from_environment());

}  // namespace gabion::sim
