#include <gtest/gtest.h>

#include <cstdlib>

#include "tests/fuzz/target.h"

namespace gabion::fuzz {

void PrintTo(const Target& target, std::ostream* out) { *out << target.name; }  // NOLINT(readability-identifier-naming)

namespace {

void mutate(std::string& bytes, sim::Dice& dice) {
    const std::size_t at = dice.between(0, bytes.size());
    const std::size_t size = dice.skewed(1, 16);
    switch (dice.between(0, 5)) {
        case 0:
            bytes.resize(at);
            break;
        case 1:
            bytes.erase(at, size);
            break;
        case 2:
            bytes.insert(at, noise<8>(dice));
            break;
        case 3:
            bytes.insert(dice.between(0, bytes.size()), bytes.substr(at, size));
            break;
        case 4:
            bytes.replace(at, size, size, dice.one_of({'\x00', '\x7f', '\xff', '9'}));
            break;
        default:
            if (at < bytes.size()) bytes[at] = static_cast<char>(bytes[at] ^ (1U << dice.between(0, 7)));
    }
}

class Property : public testing::TestWithParam<Target> {};

// GABION_FUZZ_SCALE multiplies the number of rounds.
TEST_P(Property, HoldsForMutatedSamples) {
    const char* scale = std::getenv("GABION_FUZZ_SCALE");
    const std::size_t rounds = GetParam().rounds * (scale == nullptr ? 1 : std::stoul(scale));
    for (std::size_t round = 0; round < rounds; ++round) {
        sim::Dice dice(round);
        std::string bytes = GetParam().sample(dice);
        for (std::size_t count = dice.between(0, 3); count > 0; --count) mutate(bytes, dice);
        ASSERT_NO_THROW(GetParam().run(bytes)) << "round " << round << ": " << testing::PrintToString(bytes);
    }
}

INSTANTIATE_TEST_SUITE_P(Fuzz, Property, testing::ValuesIn(all_targets()), testing::PrintToStringParamName());

}  // namespace
}  // namespace gabion::fuzz
