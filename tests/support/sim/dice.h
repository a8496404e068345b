#pragma once

#include <cstdint>
#include <iterator>
#include <span>

#include "common/runtime/env.h"

namespace gabion::sim {

/// Scatters the bits of `value`. This is the output step of SplitMix64.
constexpr std::uint64_t scatter(std::uint64_t value) {
    value = (value ^ (value >> 30U)) * 0xbf58476d1ce4e5b9;
    value = (value ^ (value >> 27U)) * 0x94d049bb133111eb;
    return value ^ (value >> 31U);
}

/// A seeded generator. The standard distributions differ between libraries, so a seed would not replay with them.
class Dice final : public Random {
public:
    explicit Dice(std::uint64_t seed) : state_(scatter(seed)) {}

    std::uint64_t roll() { return scatter(state_ += 0x9e3779b97f4a7c15); }
    void fill(std::span<std::byte> bytes) override;

    /// Both ends are included.
    std::uint64_t between(std::uint64_t low, std::uint64_t high);
    Duration between(Duration low, Duration high);

    /// Like `between`, but each doubling of the distance from `low` is as likely as the next.
    std::uint64_t skewed(std::uint64_t low, std::uint64_t high);

    /// Never, if `odds` is 0.
    bool one_in(std::uint64_t odds) { return odds != 0 && roll() % odds == 0; }

    /// How many of `count` things survive. None and all are far likelier than their share.
    std::uint64_t prefix(std::uint64_t count);

    template <class Range>
    auto& pick(Range& range) {
        return *std::next(std::begin(range), static_cast<std::ptrdiff_t>(between(1, std::size(range)) - 1));
    }

    template <class T>
    T one_of(std::initializer_list<T> choices) {
        return pick(choices);
    }

private:
    std::uint64_t state_;
};

/// How long something takes: usually between `least` and `usual`, and now and then up to `worst`.
struct Latency {
    Duration least;
    Duration usual;
    Duration worst;

    Duration draw(Dice& dice) const { return dice.between(least, dice.one_in(100) ? worst : usual); }
};

}  // namespace gabion::sim
