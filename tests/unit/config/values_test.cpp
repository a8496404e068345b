#include "common/config/values.h"

#include <gmock/gmock.h>

#include "common/config/tuning.h"

namespace gabion::config {
namespace {

using testing::HasSubstr;

constexpr Range any_size{Unit::bytes, 0, std::uint64_t{1} << 60U};
constexpr Range any_time = durations(0s, 1000 * 24h);

TEST(Values, SizesTakeBinaryAndDecimalUnits) {
    EXPECT_EQ(parse_number("4096", any_size), 4096U);
    EXPECT_EQ(parse_number("64MiB", any_size), 67'108'864U);
    EXPECT_EQ(parse_number("64m", any_size), 67'108'864U);
    EXPECT_EQ(parse_number("64 MB", any_size), 64'000'000U);
    EXPECT_EQ(parse_number("1.5GiB", any_size), 1'610'612'736U);
    for (const char* text : {"20G", "20g", "20Gi", "20GiB", "20  gib"})
        EXPECT_EQ(parse_number(text, any_size), 20 * GiB);
    EXPECT_EQ(parse_number("20 gb", any_size), 20'000'000'000U);
}

TEST(Values, DurationsNeedAUnit) {
    EXPECT_EQ(parse_number("500ms", any_time), 500'000'000U);
    EXPECT_EQ(parse_number("0.1s", any_time), 100'000'000U);
    EXPECT_EQ(parse_number("2min", any_time), 120'000'000'000U);
    EXPECT_FALSE(parse_number("10", any_time));
    EXPECT_FALSE(parse_number("10MiB", any_time));
}

TEST(Values, WhatIsNoNumberIsRefused) {
    for (const char* text : {"", "MiB", "-1", "1,5GiB", "1.024", "1e3", "nan", "inf", "0x10", "64MiBs", "9999999TiB"}) {
        EXPECT_FALSE(parse_number(text, any_size)) << text;
    }
}

TEST(Values, NumbersPrintInTheLargestExactUnit) {
    EXPECT_EQ(format_number(64 * MiB, Unit::bytes), "64MiB");
    EXPECT_EQ(format_number(1000, Unit::bytes), "1000B");
    EXPECT_EQ(format_number(1'500'000'000, Unit::nanoseconds), "1500ms");
}

TEST(Values, AnAddressIsAHostAndAPort) {
    for (const char* text : {"store1:7400", "10.0.0.1:1", "[fd00::1]:65535"}) EXPECT_EQ(parse_address(text), text);
    for (const char* text : {"store1", ":7400", "store1:", "store1:0", "store1:65536", "fd00::1:80", "tcp://a:1"}) {
        EXPECT_FALSE(parse_address(text)) << text;
    }
}

TEST(Values, ANameCannotLeaveItsDirectory) {
    EXPECT_TRUE(parse_name("chunk-1.a_b"));
    for (const char* text : {"", "..", "a/b", "-x", "a b"}) EXPECT_FALSE(parse_name(text)) << text;
}

TEST(Knobs, EachAcceptsItsDefaultAndItsLimitsAndNothingBeyond) {
    for (const Knob<Tuning>& knob : tuning_knobs()) {
        Tuning tuning;
        const auto set = [&](std::uint64_t value) {
            return apply_setting(tuning, fmt::format("{}={}", knob.name, format_number(value, knob.range.unit)));
        };
        for (const std::uint64_t value : {knob.get({}), knob.range.least, knob.range.most}) {
            EXPECT_TRUE(set(value)) << knob.name;
            EXPECT_EQ(knob.get(tuning), value) << knob.name;
        }
        EXPECT_FALSE(set(2 * knob.range.most)) << knob.name;
        if (knob.range.least > 0) EXPECT_FALSE(set(knob.range.least - knob.range.step)) << knob.name;
    }
}

TEST(Knobs, AChunkHoldsTheLargestRecordInWholeBlocks) {
    Tuning tuning;
    EXPECT_THAT(apply_setting(tuning, "chunk_size=8MiB").error().message, HasSubstr("from 16MiB to 64MiB"));
    EXPECT_THAT(apply_setting(tuning, "chunk_size=17MB").error().message, HasSubstr("multiple of 4KiB"));
    EXPECT_EQ(tuning.chunk_size, 64 * MiB);
}

TEST(Knobs, AMisspeltNameGetsTheNearOneAndAStrangeNameGetsAll) {
    Tuning tuning;
    EXPECT_EQ(apply_setting(tuning, "Chunk-size=1").error().message,
              "unknown setting \"Chunk-size\"; did you mean \"chunk_size\"?");
    EXPECT_THAT(apply_setting(tuning, "replication=1").error().message, HasSubstr("the choices are copies, "));
}

}  // namespace
}  // namespace gabion::config
