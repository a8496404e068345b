#include "tests/support/sim/clock.h"

#include <algorithm>

#include "tests/support/sim/world.h"

namespace gabion::sim {

using Wide = unsigned __int128;

Instant SimClock::now() const {
    return origin_ + Duration(static_cast<std::int64_t>((Wide(world_.now().count()) * rate_) >> rate_bits));
}

WallTime SimClock::wall_time() const {
    return std::chrono::sys_days(std::chrono::January / 1 / 2025) + world_.now() + wall_error_;
}

void SimClock::reboot() {
    constexpr std::uint64_t exact = 1U << rate_bits;
    constexpr std::uint64_t slowest = exact - (exact / 100);
    constexpr std::uint64_t fastest = exact + (exact / 100);
    Dice& dice = world_.dice();
    rate_ = dice.one_of({slowest, fastest, dice.between(slowest, fastest)});
    origin_ = Instant(dice.between(1s, dice.one_in(4) ? Duration(10s) : 1000h));
}

Duration SimClock::true_time_of(Instant instant) const {
    if (instant <= origin_) return {};
    const Wide time = ((Wide((instant - origin_).count()) << rate_bits) + rate_ - 1) / rate_;
    return Duration(static_cast<std::int64_t>(std::min<Wide>(time, Duration::max().count())));
}

}  // namespace gabion::sim
