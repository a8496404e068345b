#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "common/base/result.h"
#include "common/base/units.h"

// Values as people type them, in a settings file or on the command line.
namespace gabion::config {

enum class Unit : std::uint8_t {
    count,        ///< "3"
    bytes,        ///< "64MiB", "64M", "1.5 GB", "4096"
    nanoseconds,  ///< "500ms", "10s", "7d"
};

/// The numbers that one setting accepts.
struct Range {
    Unit unit = Unit::count;
    std::uint64_t least = 0;
    std::uint64_t most = 0;
    std::uint64_t step = 1;
};

constexpr Range durations(Duration least, Duration most) {
    return {Unit::nanoseconds, static_cast<std::uint64_t>(least.count()), static_cast<std::uint64_t>(most.count())};
}

inline constexpr Range disk_capacities{Unit::bytes, 16 * MiB, std::uint64_t{1} << 60U};

Result<std::uint64_t> parse_number(std::string_view text, const Range& range);

/// In the largest unit that leaves it exact.
std::string format_number(std::uint64_t value, Unit unit);

/// "HOST:PORT", with an IPv6 address in brackets.
Result<std::string> parse_address(std::string_view text);

/// The HOST of "HOST:PORT" or of "HOST", without brackets.
std::string_view host_of(std::string_view address);

/// Whether binding `host` means binding every address of the machine.
inline bool is_wildcard(std::string_view host) { return host == "0.0.0.0" || host == "::"; }

/// Whether `host` can only mean this machine: "localhost", ::1 or an address in 127.0.0.0/8. Nothing is looked up.
bool is_loopback(std::string_view host);

/// The name of a server, host, rack or key. It is safe as a file name.
Result<std::string> parse_name(std::string_view text);

Result<> check_master_count(std::size_t count);

/// Advice for somebody who typed `wrong`: the one of `names` that it nearly is, or else all of them.
std::string suggest(std::string_view wrong, std::span<const std::string_view> names);

}  // namespace gabion::config
