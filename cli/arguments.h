#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gabion::cli {

enum class Exit : std::uint8_t { done, failed, wrong_usage };

/// Parses a command line, the program's name first, and runs what it asks for. Reports any failure itself.
Exit run_command_line(std::vector<std::string> words);

}  // namespace gabion::cli
