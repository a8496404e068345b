#pragma once

#include <gabion/result.h>
#include <gabion/types.h>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

namespace gabion {

enum class LockKind : std::uint8_t { shared, exclusive };

/// By default, all the bytes that the file has or will ever have.
struct FileRange {
    std::uint64_t offset = 0;
    std::uint64_t size = std::numeric_limits<std::uint64_t>::max();
};

/// An open file, from Client::open. It stays usable if the file is renamed or removed, or its Client is destroyed.
/// Thread-safe. After `close`, every call fails with Errc::closed. One that was moved from may only be assigned to or
/// destroyed.
///
/// Large reads and writes go in pieces of 1 MiB. Each piece has the client's timeout, and others may see some pieces of
/// a write before the rest.
///
/// Locks are advisory, hold across the cluster and its mounts, and outlast a failover. Each File is their owner, so two
/// Files exclude each other even in one thread. Locks on the whole file are those of `flock`, and locks on ranges are
/// those of `fcntl`: as on Linux, the two do not see each other. They end with `close`, or with the client's lease. If
/// that is lost while there are locks, every later read, write and new lock fails with Errc::lease_lost.
class File {
public:
    File(File&& other) noexcept;
    File& operator=(File&& other) noexcept;

    /// Closes the file, and waits for that, but cannot report a failure. Call `close` to hear of one.
    ~File();

    /// Fills `into` from `offset` on, and returns the number of bytes, which is smaller only at the end of the file.
    /// Holes read as zeros.
    [[nodiscard]] Result<std::size_t> read(std::uint64_t offset, std::span<std::byte> into) const;

    /// Copies `bytes`, and may return before they are on disk: see `sync`. Every later read, on any client, sees them.
    /// Fails with Errc::permission_denied if the file was opened with OpenMode::read.
    [[nodiscard]] Result<> write(std::uint64_t offset, std::span<const std::byte> bytes);
    [[nodiscard]] Result<> write(std::uint64_t offset, std::string_view text) {
        return write(offset, std::as_bytes(std::span(text)));
    }

    [[nodiscard]] Result<FileInfo> stat() const;
    [[nodiscard]] Result<std::uint64_t> size() const;

    /// Cuts the file, or extends it with a hole. Needs the same right as `write`.
    [[nodiscard]] Result<> truncate(std::uint64_t size);

    /// Turns the range into zeros, and frees the whole 4 KiB blocks in it. The size stays. Needs the same right as
    /// `write`.
    [[nodiscard]] Result<> punch(FileRange range);

    /// Where the first data, or hole, at or after `offset` is. The end of the file counts as a hole, and zeros that
    /// were written may count as data. Nothing if there is none, or if `offset` is not within the file.
    [[nodiscard]] Result<std::optional<std::uint64_t>> next_data(std::uint64_t offset) const;
    [[nodiscard]] Result<std::optional<std::uint64_t>> next_hole(std::uint64_t offset) const;

    /// Waits for the lock, which replaces whatever this File had there. Fails with Errc::timed_out after `timeout` (by
    /// default the client's), and with Errc::closed if another thread calls `close`. After a failure no lock is gained.
    /// An exclusive lock on a range needs the same right as `write`, and an empty range is Errc::invalid_argument.
    [[nodiscard]] Result<> lock(LockKind kind, std::optional<Timeout> timeout = {});
    [[nodiscard]] Result<> lock(FileRange range, LockKind kind, std::optional<Timeout> timeout = {});

    /// As `lock`, but returns false at once if another lock is in the way.
    [[nodiscard]] Result<bool> try_lock(LockKind kind);
    [[nodiscard]] Result<bool> try_lock(FileRange range, LockKind kind);

    /// What is not locked is no error. A range may be part of a lock, or span several.
    [[nodiscard]] Result<> unlock();
    [[nodiscard]] Result<> unlock(FileRange range);

    /// Returns once the file's creation, its attributes and every write that has returned are on disk, in every copy.
    /// Fails with Errc::lease_lost if this client was cut off for so long that buffered writes were dropped.
    [[nodiscard]] Result<> sync();

    /// Does `sync`, and lets go of the file and its locks even if that fails.
    [[nodiscard]] Result<> close();

private:
    friend class Client;
    struct Impl;
    explicit File(std::unique_ptr<Impl> impl);

    std::unique_ptr<Impl> impl_;
};

}  // namespace gabion
