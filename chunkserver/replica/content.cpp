#include "chunkserver/replica/content.h"

#include <algorithm>

namespace gabion::chunk {
namespace {

constexpr std::size_t blocks_per_write = MiB / block_size;

const Buffer& zero_block() {
    static const Buffer zeros = Buffer::zeros(block_size);
    return zeros;
}

}  // namespace

Content::Content(DiskContext& context, ChunkId chunk, std::uint64_t born, ContentState state)
    : context_(context),
      chunk_(chunk),
      state_(std::move(state)),
      file_(context, chunk, born),
      used_blocks_(state_.sums.size() - std::ranges::count(state_.sums, 0)) {}

bool Content::has_hole_in(std::uint64_t offset, std::uint64_t end) const {
    for (std::uint64_t index = offset / block_size; index * block_size < end; ++index) {
        if (sum_of(index) == 0) return true;
    }
    return false;
}

Buffer Content::block_at_hand(std::uint64_t index) const {
    if (sum_of(index) == 0) return zero_block();
    if (index == state_.length / block_size && !state_.last_block.empty()) return state_.last_block;
    const auto block = unwritten_.find(index);
    return block == unwritten_.end() ? Buffer() : block->second;
}

void Content::set_sum(std::uint64_t index, BlockSum sum) {
    if (index >= state_.sums.size()) state_.sums.resize(index + 1);
    if (std::exchange(state_.sums[index], sum) == 0) {
        ++used_blocks_;
        context_.used_bytes += block_size;
    }
}

void Content::put(std::uint64_t offset, const Buffer& bytes) {
    for (std::size_t done = 0; done < bytes.size();) {
        const std::uint64_t index = (offset + done) / block_size;
        const std::size_t within = (offset + done) % block_size;
        const Buffer part = bytes.slice(done, std::min(block_size - within, bytes.size() - done));
        Buffer block = part;
        if (part.size() < block_size) {
            // With nothing at hand, the part runs from the start of the block to the end of a sealed chunk.
            const Buffer before = block_at_hand(index);
            block = Buffer::copy_of((before.empty() ? zero_block() : before).span());
            block.fill(within, part.span());
        }
        set_sum(index, block_sum(chunk_, index, block.span()));
        unwritten_[index] = std::move(block);
        done += part.size();
    }
}

void Content::apply(const StoredMutation& stored) {
    const Mutation& mutation = stored.mutation;
    const std::size_t before = stored.direct_sums.empty() ? mutation.size : stored.direct_begin() - mutation.offset;
    put(mutation.offset, stored.bytes.slice(0, before));
    for (std::size_t index = 0; index < stored.direct_sums.size(); ++index) {
        set_sum((stored.direct_begin() / block_size) + index, stored.direct_sums[index]);
    }
    put(stored.direct_begin() + stored.direct_size(), stored.bytes.from(before));

    state_.sealed = state_.sealed || mutation.is_seal();
    state_.length = std::max(state_.length, mutation.end());
    if (state_.sealed || state_.length % block_size == 0) {
        state_.last_block = {};
    } else if (mutation.end() > round_down(state_.length, block_size)) {
        state_.last_block = unwritten_.at(state_.length / block_size);
    }
}

Task<Result<Buffer>> Content::read_blocks(std::uint64_t first, std::size_t count) {
    for (;;) {
        const std::uint64_t write_backs = write_backs_;
        Result<Buffer> blocks = co_await read_once(first, count);
        // A block that was overwritten and written back during the read no longer fits the sum that it had before.
        if (!failed_with(blocks, Errc::damaged) || write_backs == write_backs_) co_return blocks;
        context_.env.log.probe("read raced a write-back");
    }
}

Task<Result<Buffer>> Content::read_once(std::uint64_t first, std::size_t count) {
    std::vector<Buffer> at_hand(count);
    std::vector<BlockSum> sums(count);
    std::size_t begin = count;
    std::size_t end = 0;
    for (std::size_t index = 0; index < count; ++index) {
        at_hand[index] = block_at_hand(first + index);
        sums[index] = sum_of(first + index);
        if (!at_hand[index].empty()) continue;
        begin = std::min(begin, index);
        end = index + 1;
    }
    Buffer blocks;
    if (begin < end) blocks = CO_TRY(co_await file_.read((first + begin) * block_size, (end - begin) * block_size));
    if (blocks.size() < count * block_size) {
        const Buffer from_file = std::exchange(blocks, Buffer::allocate(count * block_size));
        blocks.fill(begin * block_size, from_file.span());
    }
    for (std::size_t index = 0; index < count; ++index) {
        const std::span<std::byte> block = blocks.span().subspan(index * block_size, block_size);
        if (!at_hand[index].empty()) {
            std::ranges::copy(at_hand[index].span(), block.begin());
        } else if (block_sum(chunk_, first + index, block) != sums[index]) {
            co_return fail(Errc::damaged, "the block at {} fails its checksum", (first + index) * block_size);
        }
    }
    co_return blocks;
}

Task<Result<>> Content::write_back(const Blocks& blocks) {
    if (blocks.empty()) co_return {};
    ++write_backs_;
    for (auto block = blocks.begin(); block != blocks.end();) {
        const std::uint64_t first = block->first;
        std::size_t count = 0;
        for (auto next = block; next != blocks.end() && next->first == first + count && count < blocks_per_write;
             ++next)
            ++count;
        const Buffer run = Buffer::allocate(count * block_size);
        for (std::size_t index = 0; index < count; ++index, ++block) run.fill(index * block_size, block->second.span());
        CO_TRY(co_await file_.write(first * block_size, run));
    }
    co_return co_await file_.sync();
}

void Content::forget_written(const Blocks& blocks) {
    for (const auto& [index, block] : blocks) {
        if (unwritten_.at(index).data() == block.data()) unwritten_.erase(index);
    }
}

}  // namespace gabion::chunk
