#include "libclient/io/reader.h"

namespace gabion::client {
namespace {

std::unexpected<Error> cut_short(std::uint64_t size, std::uint64_t offset) {
    return fail(Errc::invalid_argument,
                "the file has {} bytes, and so nothing at offset {}; it may have been truncated", size, offset);
}

}  // namespace

Task<Result<std::pair<Attributes, TailLength>>> measure(ChunkIo& io, const InodeView& view, Deadline deadline) {
    Attributes attributes = view.attributes;
    if (view.growing == ChunkId{}) co_return std::pair(attributes, TailLength{});
    const ChunkData data = CO_TRY(co_await io.read(view.growing, {}, deadline));
    if (view.growing_from + data.length > attributes.size) {
        attributes.allocated += view.growing_from + data.length - attributes.size;
        attributes.size = view.growing_from + data.length;
        attributes.modified = std::max(attributes.modified, data.modified);
        attributes.changed = std::max(attributes.changed, data.modified);
    }
    co_return std::pair(attributes, TailLength{view.growing, data.length});
}

Task<Result<Buffer>> Reader::read(std::uint64_t offset, std::size_t size, bool within_file, Deadline deadline) {
    std::vector<Buffer> parts;
    for (std::uint64_t end = offset + size; offset < end;) {
        const auto [extent, file_size] = CO_TRY(co_await layout_.for_read(offset, deadline));
        if (!within_file && extent.end() == Layout::endless) end = std::min(end, std::max(offset, file_size));
        const std::size_t wanted = std::min(end, extent.end()) - offset;
        Result<ChunkData> data;
        if (extent.chunk != ChunkId{}) {
            data = co_await io_.read(extent.chunk,
                                     {.offset = extent.chunk_offset + (offset - extent.offset), .size = wanted},
                                     deadline, extent.packed ? inode_ : InodeId{});
        }
        // Since it was mapped, the file was truncated, or moved out of its pack.
        if (failed_with(data, Errc::not_found)) {
            layout_.forget(extent);
            continue;
        }
        const Buffer bytes = CO_TRY(data).payload;
        if (!bytes.empty()) parts.push_back(bytes);
        if (bytes.size() < wanted && extent.open && !within_file) break;
        if (bytes.size() < wanted) parts.push_back(Buffer::zeros(wanted - bytes.size()));
        offset += wanted;
    }
    co_return join(parts);
}

Task<Result<std::uint64_t>> Reader::seek(std::uint64_t offset, std::uint64_t end, bool for_hole,
                                         const std::set<ChunkId>& sparse, Deadline deadline) {
    while (offset < end) {
        const Extent extent = CO_TRY(co_await layout_.for_read(offset, deadline)).extent;
        if (extent.holes == 0 && !sparse.contains(extent.chunk)) {
            if (for_hole == (extent.chunk == ChunkId{})) break;
            offset = extent.end();
            continue;
        }
        const Result<ChunkData> map =
            co_await io_.read(extent.chunk, {.size = ReadChunk::max_size, .map_blocks = true}, deadline);
        if (failed_with(map, Errc::not_found)) {
            layout_.forget(extent);
            continue;
        }
        const Buffer bits = CO_TRY(map).payload;
        for (; offset < std::min(end, extent.end());) {
            const std::uint64_t block = (extent.chunk_offset + offset - extent.offset) / block_size;
            const bool has_data =
                block / 8 < bits.size() && (std::to_integer<unsigned>(bits.span()[block / 8] >> (block % 8)) & 1U) != 0;
            if (for_hole != has_data) co_return offset;
            offset = std::min(extent.end(), extent.offset + ((block + 1) * block_size) - extent.chunk_offset);
        }
    }
    co_return std::min(offset, end);
}

Task<Result<ChunkData>> Reader::await_data(const Extent& open, std::uint64_t offset, std::size_t size,
                                           Deadline deadline) {
    return io_.read(open.chunk, {.offset = offset - open.offset, .size = size, .await_growth = true}, deadline);
}

Task<Result<Buffer>> Reader::follow(std::uint64_t offset, std::size_t size, Deadline deadline) {
    for (;;) {
        std::optional<Extent> open =
            followed_ && offset >= followed_->offset && offset <= followed_->end() ? followed_ : std::nullopt;
        const bool is_fresh = !open;
        AwaitGrowth growth{.inode = inode_};
        if (is_fresh) {
            const FileMap map =
                CO_TRY(co_await io_.session().call(MapRange{.inode = inode_, .offset = offset}, deadline));
            if (!map.extents.empty() && map.extents.front().open && offset >= map.extents.front().offset)
                open = map.extents.front();
            if (!open && offset > map.size) co_return cut_short(map.size, offset);
            growth.size = map.size;
        }
        if (open) {
            const Result<ChunkData> data = co_await await_data(*open, std::min(offset, open->end()), size, deadline);
            followed_ = data && !data->sealed && data->written ? open : std::nullopt;
            if (failed_with(data, Errc::not_found) || (data && !followed_ && !is_fresh)) continue;
            if (!CO_TRY(data).payload.empty()) co_return data->payload;
            if (offset > open->offset + data->length) co_return cut_short(open->offset + data->length, offset);
            if (followed_) continue;
            growth.open = open->chunk;
            growth.unwritten = !data->sealed;
        } else if (offset < growth.size) {
            Result<Buffer> bytes = co_await read(offset, size, false, deadline);
            if (!bytes || !bytes->empty()) co_return bytes;
            continue;
        }
        CO_TRY(co_await io_.session().call(growth, deadline));
    }
}

}  // namespace gabion::client
