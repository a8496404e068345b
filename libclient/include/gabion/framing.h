#pragma once

#include <gabion/result.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Gabion stores records as raw bytes, end to end. Framing lets a reader tell binary records apart again, check them,
// and find the next one from any offset. It needs no cluster.
//
// A frame is a marker (F7 47 52, then the version, 01) and a body: the payload's length, the CRC32C of that length and
// the payload (both 32 bits, little-endian), and the payload. Wherever F7 47 52 occurs in the body, a 00 is put after
// it. So a marker occurs only where a frame starts, even if a payload holds frames itself.
namespace gabion::framing {

/// What a frame adds to its payload, apart from any inserted zeros.
inline constexpr std::size_t overhead = 12;

/// The frame for `payload`, which may be empty. Append it as one record.
/// Fails with Errc::too_large if the frame would be over Appender::max_record_size.
[[nodiscard]] Result<std::vector<std::byte>> frame(std::span<const std::byte> payload);

struct Record {
    std::uint64_t offset = 0;            ///< Of its frame in the file, as `append` returned it.
    std::span<const std::byte> payload;  ///< Valid until the next call on the parser, or its move or end.
};

enum class Start : std::uint8_t {
    at_frame,  ///< Anything but a frame at the starting offset is damage.
    anywhere,  ///< Whatever comes before the first frame is skipped.
};

/// Turns a file's bytes, fed in pieces of any size, back into records. Not thread-safe.
/// If `next` is called until it has nothing after each `feed`, it holds no more than one frame and one piece.
class Parser {
public:
    /// `offset` is where in the file the first byte to be fed lies.
    explicit Parser(std::uint64_t offset = 0, Start start = Start::at_frame);

    /// Copies the bytes.
    void feed(std::span<const std::byte> bytes);

    /// The next record, or nothing until more is fed. Fails with Errc::damaged, or with Errc::unsupported for a frame
    /// of another version, naming the offset. The call after a failure goes on from the next frame.
    [[nodiscard]] Result<std::optional<Record>> next();

    /// Call at the end of a file, once `next` has nothing. Fails with Errc::damaged if the file ends inside a frame.
    [[nodiscard]] Result<> finish() const;

private:
    [[nodiscard]] std::string_view unparsed() const;
    bool find_frame();
    Result<std::optional<std::string_view>> body(std::size_t size);
    void advance(std::size_t size);
    std::unexpected<Error> skip_frame(Errc code, std::string_view why);

    std::string input_;
    std::size_t parsed_ = 0;  ///< How much of `input_` is done with. The current frame starts there.
    std::uint64_t offset_;    ///< Of the current frame in the file.
    bool searching_;

    std::optional<std::uint32_t> length_;  ///< Of the current frame's payload, once known.
    std::size_t scanned_ = 0;              ///< How much of its body has been searched for markers.
    std::size_t zeros_ = 0;                ///< How many inserted zeros were found there.
    std::string unescaped_;
};

}  // namespace gabion::framing
