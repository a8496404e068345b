#pragma once

#include <gabion/result.h>
#include <gabion/types.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

namespace gabion {

/// An open file, from Client::open. It stays usable if the file is renamed or removed, or its Client is destroyed.
/// Thread-safe. After `close`, every call fails with Errc::closed. One that was moved from may only be assigned to or
/// destroyed.
///
/// Large reads and writes go in pieces of 1 MiB. Each piece has the client's timeout, and others may see some pieces of
/// a write before the rest.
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

    /// Returns once every write that has returned is on the disk of every replica.
    /// Fails with Errc::lease_lost if this client was cut off for so long that buffered writes were dropped.
    [[nodiscard]] Result<> sync();

    /// Does `sync`, and lets go of the file even if that fails.
    [[nodiscard]] Result<> close();

private:
    friend class Client;
    struct Impl;
    explicit File(std::unique_ptr<Impl> impl);

    std::unique_ptr<Impl> impl_;
};

}  // namespace gabion
