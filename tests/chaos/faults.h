#pragma once

#include <functional>
#include <random>
#include <string>
#include <vector>

#include "tests/chaos/testbed.h"

namespace gabion::test {

/// What a fault has to work with.
struct Scene {
    Testbed& bed;
    std::mt19937_64 random;
    Duration length;  ///< How long a fault lasts.
};

struct Fault {
    std::string name;
    /// Brings the fault about, lets it last, and takes its cause away.
    std::function<void(Scene&)> play;
};

/// They need a cluster under load, to find primaries and secondaries by.
std::vector<Fault> all_faults();

}  // namespace gabion::test
