#pragma once

#include <string>
#include <vector>

#include "common/base/result.h"
#include "common/base/units.h"

namespace gabion::fuse {

/// What the words after -o ask for.
struct Options {
    Duration timeout = Duration::max();  ///< How long a call may wait for the cluster.
    bool page_cache = false;
    bool root_squash = false;
    std::string subdirectory;  ///< The path in the cluster that is mounted. Empty for all of it.
    std::vector<std::string> for_libfuse;
};

/// Refuses a word that it does not know, by name.
Result<Options> parse_options(const std::vector<std::string>& lists);

}  // namespace gabion::fuse
