#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/base/buffer.h"
#include "common/base/result.h"
#include "common/runtime/task.h"

namespace gabion {

class Store;

enum class Sync : std::uint8_t { later, now };
enum class Opening : std::uint8_t { existing, create };

/// A file that bypasses the page cache: offsets, sizes and buffers are multiples of `block_size`.
/// Operations may overlap. One that has started runs to its end even if its caller is cancelled or the file is
/// destroyed. After a crash, each sector of an unsynced write may hold the old bytes, the new ones, or garbage.
class DiskFile {
public:
    virtual ~DiskFile() = default;

    /// Shorter than `size` only at the end of the file.
    virtual Task<Result<Buffer>> read(std::uint64_t offset, std::size_t size) = 0;

    /// With Sync::now, this write (and no other) is durable when it returns.
    virtual Task<Result<>> write(std::uint64_t offset, Buffer data, Sync sync) = 0;

    /// Gives those blocks back to the file system, if it can take them. They must be written before they are read
    /// again. The file's size stays.
    virtual Task<Result<>> punch(std::uint64_t offset, std::uint64_t size) = 0;

    /// Makes durable every write that has returned. After a failure they may be lost whatever a second call says.
    virtual Task<Result<>> sync() = 0;
};

struct DiskSpace {
    std::uint64_t total_bytes = 0;
    std::uint64_t free_bytes = 0;
};

/// One server's directory. Names are relative to it, as "NAME" or "FOLDER/NAME".
class Disk {
public:
    virtual ~Disk() = default;

    /// Opening::create makes the file and its folder if they are missing, and returns once both names are durable.
    /// Opening::existing fails with Errc::not_found.
    virtual Task<Result<std::shared_ptr<DiskFile>>> open(std::string name, Opening opening) = 0;

    /// A missing file is no error. Open handles stay usable. A crash may bring the name back.
    virtual Task<Result<>> remove(std::string name) = 0;

    /// The names in a folder, sorted and without the folder. None if it is missing.
    virtual Task<Result<std::vector<std::string>>> list(std::string folder) = 0;

    virtual Task<Result<DiskSpace>> space() = 0;

    /// The directory's one Store. Opening::existing fails with Errc::not_found, and leaves nothing behind, if there is
    /// none. Fails if another process has it open, which keeps two servers out of one directory.
    virtual Task<Result<std::unique_ptr<Store>>> open_store(Opening opening) = 0;

    /// For messages.
    [[nodiscard]] virtual std::string path() const = 0;
};

}  // namespace gabion
