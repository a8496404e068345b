#pragma once

#include <cstdint>

#include "common/runtime/loop.h"

namespace gabion::sim {

class World;

/// One process's view of time: it starts anywhere, and runs at a rate of its own.
class SimClock final : public Clock {
public:
    explicit SimClock(World& world) : world_(world) { reboot(); }

    [[nodiscard]] Instant now() const override;
    [[nodiscard]] WallTime wall_time() const override;

    /// Draws a new origin, and a rate up to 1% off either way. So two clocks may part by 2%.
    void reboot();

    /// Steps the wall clock to `error` ahead of the true date.
    void set_wall_error(Duration error) { wall_error_ = error; }

    /// The first true time at which the clock shows `instant`.
    [[nodiscard]] Duration true_time_of(Instant instant) const;

private:
    static constexpr unsigned rate_bits = 20;

    World& world_;
    Instant origin_;
    std::uint64_t rate_ = 0;  ///< Fixed point, with `rate_bits` after the point.
    Duration wall_error_{};
};

}  // namespace gabion::sim
