#pragma once

#include <chrono>
#include <cstdint>

namespace gabion {

using namespace std::chrono_literals;

inline constexpr std::uint64_t KiB = 1024;
inline constexpr std::uint64_t MiB = 1024 * KiB;
inline constexpr std::uint64_t GiB = 1024 * MiB;

/// The unit of checksums and of direct I/O.
inline constexpr std::uint64_t block_size = 4 * KiB;

constexpr std::uint64_t round_down(std::uint64_t value, std::uint64_t unit) { return value - (value % unit); }
constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t unit) { return round_down(value + unit - 1, unit); }

using Duration = std::chrono::nanoseconds;

/// A reading of one process's steady clock. It means nothing to another process.
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;
using Deadline = Instant;
inline constexpr Deadline never = Deadline::max();

/// Calendar time, for file times and tickets. It may step, so no lease depends on it.
using WallTime = std::chrono::sys_time<Duration>;

}  // namespace gabion
