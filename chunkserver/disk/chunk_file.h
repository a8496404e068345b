#pragma once

#include "chunkserver/disk/context.h"

namespace gabion::chunk {

/// A block's CRC32C, mixed with where it belongs so that a misplaced write shows. Zero stands for a hole.
using BlockSum = std::uint32_t;
BlockSum block_sum(ChunkId chunk, std::uint64_t index, ByteView block);

/// The file that holds a replica's bytes and nothing else, each at its offset in the chunk. It is made on first write.
/// The name includes the version that the replica was born in, so that a fresh copy never overwrites a damaged one.
class ChunkFile {
public:
    static constexpr const char* folder = "chunks";
    static std::string name_of(ChunkId chunk, std::uint64_t born);

    ChunkFile(DiskContext& context, ChunkId chunk, std::uint64_t born);

    /// Whole blocks, unchecked. Fails with Errc::damaged if they cannot all be read.
    Task<Result<Buffer>> read(std::uint64_t offset, std::size_t size);

    Task<Result<>> write(std::uint64_t offset, Buffer blocks);
    Task<Result<>> punch(std::uint64_t offset, std::uint64_t size);
    Task<Result<>> sync();

    /// An open file can be read even after its name has been deleted.
    Task<bool> has_name();

    /// Reads and writes that start afterwards fail with Errc::stale.
    Task<> remove();

private:
    [[nodiscard]] bool is_open(Opening opening) const;
    Task<Result<std::shared_ptr<DiskFile>>> open(Opening opening);
    Task<> open_in_turn(Opening opening, Later<Result<std::shared_ptr<DiskFile>>> opened);

    DiskContext& context_;
    std::string name_;
    std::shared_ptr<DiskFile> file_;
    bool name_is_durable_ = false;
    bool removed_ = false;
    Semaphore opening_;
    TaskGroup tasks_;
};

}  // namespace gabion::chunk
