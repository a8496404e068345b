#pragma once

#include <gabion/result.h>
#include <gabion/types.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

namespace gabion {

/// Reads a file as it grows. The servers tell it of new bytes, so it does not poll.
///
/// Thread-safe: reads take turns, and each byte goes to one of them. It stays usable if the file is renamed or removed,
/// or its Client is destroyed. One that was moved from may only be assigned to or destroyed.
class Follower {
public:
    Follower(Follower&& other) noexcept;
    Follower& operator=(Follower&& other) noexcept;
    ~Follower();

    /// Waits until the file has bytes at `offset()`, copies as many as are at hand into `into`, and returns their
    /// number, which is never 0. They may end in the middle of a record.
    ///
    /// Fails with Errc::timed_out if none arrived within `timeout`, which may be `no_timeout`; with Errc::closed after
    /// `stop`; and with Errc::invalid_argument if `into` is empty or the file is shorter than `offset()`.
    /// A failure consumes nothing.
    [[nodiscard]] Result<std::size_t> read(std::span<std::byte> into, Timeout timeout);

    /// Where the next read starts.
    [[nodiscard]] std::uint64_t offset() const;

    /// Makes the reads that are waiting, and all later ones, fail with Errc::closed. Does not block.
    void stop();

private:
    friend class Client;
    struct Impl;
    explicit Follower(std::unique_ptr<Impl> impl);

    std::unique_ptr<Impl> impl_;
};

}  // namespace gabion
