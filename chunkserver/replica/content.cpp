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

std::uint64_t Content::hole_bytes() const {
    const std::uint64_t whole_length = round_up(state_.length, block_size);
    const bool ends_in_hole = sum_of(state_.length / block_size) == 0;
    return (ends_in_hole ? state_.length : whole_length) - used_bytes();
}

Buffer Content::block_map() const {
    const Buffer map = Buffer::zeros(round_up(state_.length, 8 * block_size) / (8 * block_size));
    for (std::size_t index = 0; index < state_.sums.size(); ++index) {
        if (state_.sums[index] != 0) map.span()[index / 8] |= std::byte{1} << (index % 8);
    }
    return map;
}

Buffer Content::block_at_hand(std::uint64_t index) const {
    if (sum_of(index) == 0) return zero_block();
    if (index == state_.length / block_size && !state_.last_block.empty()) return state_.last_block;
    const auto block = unwritten_.blocks.find(index);
    return block == unwritten_.blocks.end() ? Buffer() : block->second;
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
        unwritten_.blocks[index] = std::move(block);
        done += part.size();
    }
}

void Content::erase(Span hole) {
    if (hole.size == 0) return;
    const std::uint64_t first = hole.offset / block_size;
    const std::uint64_t end = round_up(hole.end(), block_size) / block_size;
    std::uint64_t freed = 0;
    for (std::uint64_t index = first; index < std::min<std::uint64_t>(end, state_.sums.size()); ++index) {
        if (std::exchange(state_.sums[index], 0) != 0) ++freed;
    }
    if (freed == 0) return;
    while (!state_.sums.empty() && state_.sums.back() == 0) state_.sums.pop_back();
    used_blocks_ -= freed;
    context_.used_bytes -= freed * block_size;
    unwritten_.blocks.erase(unwritten_.blocks.lower_bound(first), unwritten_.blocks.lower_bound(end));
    unwritten_.holes.push_back({hole.offset, (end - first) * block_size});
}

void Content::apply(const StoredMutation& stored) {
    const Mutation& mutation = stored.mutation;
    const Span direct{stored.direct_sums.empty() ? mutation.end() : stored.direct_begin(), stored.direct_size()};
    const Span left_out = mutation.hole.value_or(direct);
    const std::size_t before = left_out.offset - mutation.offset;
    put(mutation.offset, stored.bytes.slice(0, before));
    if (mutation.hole) erase(*mutation.hole);
    for (std::size_t index = 0; index < stored.direct_sums.size(); ++index) {
        set_sum((stored.direct_begin() / block_size) + index, stored.direct_sums[index]);
    }
    put(left_out.end(), stored.bytes.from(before));

    state_.sealed = state_.sealed || mutation.is_seal();
    state_.length = std::max(state_.length, mutation.end());
    const std::uint64_t last = state_.length / block_size;
    if (state_.sealed || sum_of(last) == 0) {
        state_.last_block = {};
    } else if (const auto block = unwritten_.blocks.find(last); block != unwritten_.blocks.end()) {
        state_.last_block = block->second;
    }
}

Task<Result<Buffer>> Content::read_blocks(std::uint64_t first, std::size_t count) {
    for (;;) {
        const std::uint64_t write_backs = write_backs_;
        Result<Buffer> blocks = co_await read_once(first, count);
        // A block that was changed and written back during the read no longer fits the sum that it had before.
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

Task<Result<>> Content::write_back(const Unwritten& unwritten) {
    const auto& [holes, blocks] = unwritten;
    if (holes.empty() && blocks.empty()) co_return {};
    ++write_backs_;
    for (const Span& hole : holes) CO_TRY(co_await file_.punch(hole.offset, hole.size));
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

void Content::forget_written(const Unwritten& written) {
    unwritten_.holes.erase(unwritten_.holes.begin(), unwritten_.holes.begin() + std::ssize(written.holes));
    for (const auto& [index, block] : written.blocks) {
        const auto current = unwritten_.blocks.find(index);
        if (current != unwritten_.blocks.end() && current->second.data() == block.data())
            unwritten_.blocks.erase(current);
    }
}

}  // namespace gabion::chunk
