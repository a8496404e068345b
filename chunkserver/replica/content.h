#pragma once

#include <map>

#include "chunkserver/replica/records.h"

namespace gabion::chunk {

/// The committed bytes of one replica: its file, overlaid with the blocks that so far only the journal holds.
class Content {
public:
    /// What the file lacks. The holes are punched first: a block that has been written since its erasure is in
    /// `blocks`, because no direct write goes where a mutation has been.
    struct Unwritten {
        std::vector<Span> holes;
        std::map<std::uint64_t, Buffer> blocks;
    };

    Content(DiskContext& context, ChunkId chunk, std::uint64_t born, ContentState state);

    [[nodiscard]] const ContentState& state() const { return state_; }
    [[nodiscard]] std::uint64_t used_bytes() const { return used_blocks_ * block_size; }
    [[nodiscard]] bool has_hole_in(std::uint64_t offset, std::uint64_t end) const;
    [[nodiscard]] std::uint64_t hole_bytes() const;

    /// One bit for each block, lowest first, which is set unless the block is a hole.
    [[nodiscard]] Buffer block_map() const;

    ChunkFile& file() { return file_; }

    void apply(const StoredMutation& stored);

    /// Whole blocks from `first` on, as of one moment, and zeros where there are none. Fails with Errc::damaged.
    Task<Result<Buffer>> read_blocks(std::uint64_t first, std::size_t count);

    [[nodiscard]] const Unwritten& unwritten() const { return unwritten_; }

    /// Makes durable in the file what `unwritten` once gave.
    Task<Result<>> write_back(const Unwritten& unwritten);
    void forget_written(const Unwritten& written);

private:
    [[nodiscard]] BlockSum sum_of(std::uint64_t index) const {
        return index < state_.sums.size() ? state_.sums[index] : 0;
    }
    [[nodiscard]] Buffer block_at_hand(std::uint64_t index) const;
    void set_sum(std::uint64_t index, BlockSum sum);
    void put(std::uint64_t offset, const Buffer& bytes);
    void erase(Span hole);
    Task<Result<Buffer>> read_once(std::uint64_t first, std::size_t count);

    DiskContext& context_;
    ChunkId chunk_;
    ContentState state_;
    ChunkFile file_;
    Unwritten unwritten_;
    std::uint64_t used_blocks_;
    std::uint64_t write_backs_ = 0;
};

}  // namespace gabion::chunk
