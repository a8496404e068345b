#pragma once

#include <array>
#include <cstddef>

#include "common/runtime/env.h"

namespace gabion {

/// CLOCK_BOOTTIME, so that a lease also runs out while the machine is suspended.
class SystemClock final : public Clock {
public:
    [[nodiscard]] Instant now() const override;
    [[nodiscard]] WallTime wall_time() const override;
};

/// OpenSSL's generator. For one thread at a time.
class SystemRandom final : public Random {
public:
    void fill(std::span<std::byte> bytes) override;

private:
    /// A call to OpenSSL costs about as much for one number as for a hundred. Keys never pass through here.
    std::array<std::byte, 1024> numbers_{};
    std::size_t unused_ = 0;
};

}  // namespace gabion
