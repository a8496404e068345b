#pragma once

#include <set>

#include "libclient/io/chunk_io.h"
#include "libclient/io/layout.h"

namespace gabion::client {

/// Reads one file's bytes from its chunks.
class Reader {
public:
    Reader(ChunkIo& io, Layout& layout, InodeId inode) : io_(io), layout_(layout), inode_(inode) {}

    /// At most one piece. With `within_file`, the caller knows that the file is at least that long.
    Task<Result<Buffer>> read(std::uint64_t offset, std::size_t size, bool within_file, Deadline deadline);

    /// Waits at the end of the file for more. Only for a file that is not delegated.
    Task<Result<Buffer>> follow(std::uint64_t offset, std::size_t size, Deadline deadline);

    /// Where the first hole, or else the first data, is from `offset` on. `end` if there is none before that.
    /// `sparse` are the chunks that may have holes of which the master has not heard.
    Task<Result<std::uint64_t>> seek(std::uint64_t offset, std::uint64_t end, bool for_hole,
                                     const std::set<ChunkId>& sparse, Deadline deadline);

private:
    Task<Result<ChunkData>> await_data(const Extent& open, std::uint64_t offset, std::size_t size, Deadline deadline);

    ChunkIo& io_;
    Layout& layout_;
    InodeId inode_;
    std::optional<Extent> followed_;  ///< It is still the file's open extent for as long as its chunk is not sealed.
};

/// The view's attributes, with the size and mtime that its open chunk has now.
Task<Result<std::pair<Attributes, TailLength>>> measure(ChunkIo& io, const InodeView& view, Deadline deadline);

}  // namespace gabion::client
