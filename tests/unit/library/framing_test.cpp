#include <fmt/ranges.h>
#include <gabion/framing.h>
#include <gmock/gmock.h>

#include <random>

#include "common/base/buffer.h"
#include "common/base/result.h"
#include "common/base/units.h"

namespace gabion::framing {
namespace {

using testing::ElementsAre;

std::string framed(std::string_view payload) { return std::string(text_of(frame(bytes_of(payload)).value())); }

std::string hex(std::string_view bytes) { return fmt::format("{:02x}", fmt::join(bytes_of(bytes), "")); }

/// "OFFSET:PAYLOAD" for each record, and the message of each failure.
std::vector<std::string> parse(std::string_view file, std::size_t piece, Parser parser = Parser()) {
    std::vector<std::string> found;
    for (std::size_t at = 0; at < file.size(); at += piece) {
        parser.feed(bytes_of(file.substr(at, piece)));
        for (auto next = parser.next(); !next || *next; next = parser.next()) {
            found.push_back(next ? fmt::format("{}:{}", (*next)->offset, text_of((*next)->payload))
                                 : next.error().message);
        }
    }
    if (const Result<> end = parser.finish(); !end) found.push_back(end.error().message);
    return found;
}

/// Payloads full of markers, parts of markers and whole frames.
struct AwkwardFile {
    explicit AwkwardFile(unsigned seed) {
        const std::vector<std::string> parts{"\xF7", "\xF7G", "\xF7GR", {"\0", 1},
                                             "\x01", "R",     "text",   framed("inner")};
        std::mt19937 random(seed);
        while (offsets.size() < 12) {
            std::string payload;
            for (auto count = random() % 6; count > 0; --count) payload += parts[random() % parts.size()];
            offsets.push_back(bytes.size());
            records.push_back(fmt::format("{}:{}", bytes.size(), payload));
            bytes += framed(payload);
        }
    }

    std::string bytes;
    std::vector<std::size_t> offsets;
    std::vector<std::string> records;
};

TEST(Framing, TheFormatIsFixed) {
    EXPECT_EQ(hex(framed("hello")), "f747520105000000a1b1174e68656c6c6f");
    EXPECT_EQ(hex(framed("")), "f747520100000000c74b6748");
    EXPECT_EQ(hex(framed("a\xF7GR\x01")), "f747520105000000f127d2fd61f747520001");
}

TEST(Framing, RecordsComeBackWhateverThePiecesAre) {
    for (unsigned seed = 0; seed < 100; ++seed) {
        const AwkwardFile file(seed);
        for (const std::size_t piece : {1, 2, 3, 7, 4096}) ASSERT_EQ(parse(file.bytes, piece), file.records) << seed;
    }
}

TEST(Framing, AReaderDroppedAnywhereFindsExactlyTheLaterRecords) {
    for (unsigned seed = 0; seed < 20; ++seed) {
        const AwkwardFile file(seed);
        for (std::size_t start = 0; start < file.bytes.size(); ++start) {
            const auto passed = std::ranges::lower_bound(file.offsets, start) - file.offsets.begin();
            ASSERT_EQ(parse(file.bytes.substr(start), 5, Parser(start, Start::anywhere)),
                      std::vector(file.records.begin() + passed, file.records.end()));
        }
    }
}

TEST(Framing, AnyFlippedBitIsReportedOnceAndCostsOnlyItsRecord) {
    const std::string file = framed("one") + framed("two") + framed("three");
    for (std::size_t bit = 15 * 8; bit < 30 * 8; ++bit) {
        std::string damaged = file;
        damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << (bit % 8)));
        ASSERT_THAT(parse(damaged, 4), ElementsAre("0:one", testing::StartsWith("at offset 15: "), "30:three")) << bit;
    }
}

TEST(Framing, AFrameThatWasCutDoesNotSwallowTheNext) {
    const std::string whole = framed("a record");
    for (std::size_t size = 4; size < whole.size(); ++size) {
        EXPECT_THAT(parse(whole.substr(0, size) + framed("next"), 3),
                    ElementsAre(testing::StartsWith("at offset 0: "), fmt::format("{}:next", size)));
        EXPECT_THAT(parse(whole.substr(0, size), 3), ElementsAre("at offset 0: the file ends inside a frame"));
    }
}

TEST(Framing, AnUnknownVersionIsRefusedByNumber) {
    std::string file = framed("one");
    file[3] = 2;
    EXPECT_THAT(parse(file + framed("two"), 100),
                ElementsAre("at offset 0: this build reads frames of version 1, not 2", "15:two"));
}

TEST(Framing, AFrameMustFitInARecord) {
    std::string payload((16 * MiB) - overhead, 'x');
    EXPECT_TRUE(parse(framed(payload), 4096) == std::vector{"0:" + payload});
    EXPECT_TRUE(failed_with(frame(bytes_of(payload + "x")), Errc::too_large));
    EXPECT_TRUE(failed_with(frame(bytes_of(payload.replace(0, 3, "\xF7GR"))), Errc::too_large));
}

}  // namespace
}  // namespace gabion::framing
