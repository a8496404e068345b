#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "common/base/result.h"

// A whole cluster in one directory of this machine.
namespace gabion::cli {

/// What is left out is the default in a new cluster, and anything in one that exists.
struct LocalOptions {
    std::optional<std::uint64_t> masters;
    std::optional<std::uint64_t> chunk_servers;
    std::optional<std::uint64_t> capacity;
    std::vector<std::string> settings;  ///< Each NAME=VALUE.
};

Result<> local_up(const std::filesystem::path& directory, const LocalOptions& options);
Result<> local_down(const std::filesystem::path& directory);

}  // namespace gabion::cli
