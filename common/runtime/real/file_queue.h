#pragma once

#include <cstdint>
#include <memory>

#include "common/base/buffer.h"
#include "common/runtime/real/descriptor.h"
#include "common/runtime/real/event_loop.h"

namespace gabion {

/// One read, write or sync. It owns all that the kernel uses, so it can outlive whoever asked for it.
struct FileOperation {
    enum class Kind : std::uint8_t { read, write, synced_write, sync };

    Kind kind = Kind::sync;
    std::shared_ptr<Descriptor> file;
    std::uint64_t offset = 0;
    Buffer data;

    std::size_t transferred = 0;
    int error = 0;  ///< An errno.
};

/// Carries out the file operations of one loop, without blocking it.
class FileQueue {
public:
    /// Finishes every operation that was started.
    virtual ~FileQueue() = default;

    /// Yields the operation with its outcome. Only an error or the end of the file cuts a transfer short.
    virtual Task<FileOperation> perform(FileOperation operation) = 0;
};

/// On io_uring, or on the loop's workers where that is forbidden, as it is in most containers.
std::unique_ptr<FileQueue> make_file_queue(EventLoop& loop);

}  // namespace gabion
