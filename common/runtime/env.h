#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "common/base/log.h"
#include "common/runtime/loop.h"

namespace gabion {

class Network;

class Random {
public:
    virtual ~Random() = default;

    /// In production, fit for secrets.
    virtual void fill(std::span<std::byte> bytes) = 0;

    std::uint64_t next() {
        std::uint64_t value = 0;
        fill(std::as_writable_bytes(std::span(&value, 1)));
        return value;
    }
    std::uint64_t below(std::uint64_t limit) { return next() % limit; }
};

/// With a Disk and its Store, all that a server or a client core may use of the world. So the same code runs under
/// the simulator. For a seed to replay, that code must not act on addresses or on the order of a hash table.
struct Env {
    Loop& loop;
    Random& random;
    Network& network;
    Log log;
    std::string_view version;  ///< Of the running program, for a server to report.
};

}  // namespace gabion
