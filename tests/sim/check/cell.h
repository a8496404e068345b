#pragma once

#include <cstdint>
#include <vector>

#include "tests/sim/check/call.h"

namespace gabion::sim {

/// The history of one value that starts as 0, such as one byte of a file.
///
/// A reading needs a source: an assignment of its value that began before the reading ended, and that nothing is known
/// to have replaced before the reading began. A certain assignment of another value shows that it was replaced, and so
/// does a reading of another value. Every linearizable history passes, and stale reads and flips do not.
struct Cell {
    struct Assignment {
        std::uint64_t value = 0;
        Duration start{};
        Duration latest{};  ///< `forever` if it need not take effect at all.
        /// If not 0, this client may see it in its own buffer though it never takes effect.
        std::uint64_t buffered_by = 0;
        bool repeats = false;  ///< It may take effect more than once.
    };

    struct Reading {
        std::uint64_t value = 0;
        Call call;
        std::uint64_t client = 0;
    };

    std::vector<Assignment> assignments;
    std::vector<Reading> readings;  ///< In the order they ended.
};

Result<> check(Cell cell);

}  // namespace gabion::sim
