#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/result.h"
#include "tests/support/sim/dice.h"

namespace gabion::fuzz {

/// A property that must hold for any bytes. The seeded test and libFuzzer both run it.
struct Target {
    std::string_view name;
    void (*run)(std::string_view bytes);     ///< Throws or aborts if the property does not hold.
    std::string (*sample)(sim::Dice& dice);  ///< An input that gets far, for mutation to start from.
    std::size_t rounds;                      ///< In the seeded test.
};

std::vector<Target> parser_targets();
std::vector<Target> state_targets();
std::vector<Target> server_targets();

inline std::vector<Target> all_targets() {
    std::vector<Target> all;
    for (const auto& some : {parser_targets(), state_targets(), server_targets()}) {
        all.insert(all.end(), some.begin(), some.end());
    }
    return all;
}

inline void require(bool holds, const char* property) {
    if (!holds) throw std::logic_error(fmt::format("it is not true that {}", property));
}

template <class T>
T must(Result<T> result) {
    if (!result) throw std::logic_error(result.error().message);
    return *std::move(result);
}

/// Up to `most` random bytes. It is the sample of a target that reads its bytes through an Input.
template <std::size_t most>
std::string noise(sim::Dice& dice) {
    std::string bytes(dice.between(1, most), '\0');
    dice.fill(std::as_writable_bytes(std::span(bytes)));
    return bytes;
}

}  // namespace gabion::fuzz
