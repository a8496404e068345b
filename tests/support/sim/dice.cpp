#include "tests/support/sim/dice.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "common/base/result.h"

namespace gabion::sim {

void Dice::fill(std::span<std::byte> bytes) {
    std::uint64_t word = roll();
    for (; bytes.size() > sizeof word; word = roll()) {
        std::memcpy(bytes.data(), &word, sizeof word);
        bytes = bytes.subspan(sizeof word);
    }
    std::ranges::copy(std::as_bytes(std::span(&word, 1)).first(bytes.size()), bytes.begin());
}

std::uint64_t Dice::between(std::uint64_t low, std::uint64_t high) {
    GABION_ASSERT(low <= high && high - low != UINT64_MAX);
    return low + (roll() % (high - low + 1));
}

Duration Dice::between(Duration low, Duration high) {
    GABION_ASSERT(low <= high);
    return low + Duration(between(0, (high - low).count()));
}

std::uint64_t Dice::skewed(std::uint64_t low, std::uint64_t high) {
    const std::uint64_t bits = between(0, std::bit_width(high - low));
    return between(low, std::min(high, low + (std::uint64_t{1} << bits) - 1));
}

std::uint64_t Dice::prefix(std::uint64_t count) { return one_of({std::uint64_t{0}, count, between(0, count)}); }

}  // namespace gabion::sim
