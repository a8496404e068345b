#pragma once

#include <array>
#include <string_view>

// The words that settings files use for enumerations, in the order of their values.
namespace gabion::config {

inline constexpr std::array<std::string_view, 3> kind_names{"client", "metamaster", "chunkserver"};
inline constexpr std::array<std::string_view, 3> role_names{"client", "server", "admin"};

}  // namespace gabion::config
