#pragma once

#include <array>
#include <cstddef>
#include <deque>
#include <optional>
#include <span>

#include "common/runtime/sync.h"
#include "common/transport/network.h"

// Both planes carry a stream of bytes, in which each frame is a header, its head and its payload.
namespace gabion {

/// The format version in one byte, then the sizes of head and payload in four bytes each, little-endian.
using FrameHeader = std::array<std::byte, 9>;

void store_little32(std::span<std::byte> bytes, std::size_t at, std::uint32_t value);
std::uint32_t load_little32(ByteView bytes, std::size_t at);

/// The frames that a connection has yet to send, seen as bytes. It copies nothing until asked to.
class Outbox {
public:
    /// Fails for a frame over the limits. A closed outbox drops the frame.
    Result<> push(Frame frame);

    [[nodiscard]] std::size_t size() const { return size_; }
    [[nodiscard]] bool empty() const { return size_ == 0; }

    /// The next bytes that lie together in memory. The outbox must not be empty.
    [[nodiscard]] ByteView front() const;
    void consume(std::size_t size);

    /// Moves as many bytes as there are, and as fit, into `target`. Yields that part of it.
    ByteView take(std::span<std::byte> target);

    /// Drops everything, now and from now on.
    void close();

    /// As Connection::drain.
    Task<> drain();

private:
    struct Entry {
        FrameHeader header;
        Frame frame;
    };

    std::deque<Entry> entries_;
    std::size_t offset_ = 0;  ///< Into the first entry.
    std::size_t size_ = 0;
    bool closed_ = false;
    Signal drained_;
};

/// Puts frames together from bytes that are written straight to their final place.
class FrameAssembler {
public:
    /// Where the next bytes of the stream belong. Never empty.
    [[nodiscard]] std::span<std::byte> space();

    /// Takes note that the first `size` bytes of `space` were filled. Yields the frame if that completed one.
    /// After an error the assembler is of no more use.
    Result<std::optional<Frame>> advance(std::size_t size);

    /// How many bytes are known to be on their way.
    [[nodiscard]] std::size_t missing() const;

private:
    Result<> allocate();

    FrameHeader header_{};
    Frame frame_;
    std::size_t offset_ = 0;
};

}  // namespace gabion
