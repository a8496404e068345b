#include "libclient/io/writer.h"

#include <algorithm>

#include "common/base/scope_exit.h"

namespace gabion::client {
namespace {

constexpr std::size_t max_under_way = 64;
constexpr Duration gather_time = 50ms;

}  // namespace

Writer::Piece& Writer::add(std::uint64_t offset, Buffer data, Semaphore::Permit credit) {
    Piece& piece = pieces_.emplace_back(++last_number_, offset, data.size(), std::move(data));
    piece.credit.push_back(std::move(credit));
    if (first_waiting_ == pieces_.end()) first_waiting_ = std::prev(pieces_.end());
    return piece;
}

bool Writer::gather(std::uint64_t offset, const Buffer& data) {
    if (!gathering_) return false;
    Piece& piece = pieces_.back();
    const std::uint64_t limit = context_.settings.piece_size;
    if (offset < piece.offset || offset > piece.offset + piece.size || offset + data.size() > piece.offset + limit)
        return false;
    const std::uint64_t size = std::max(piece.size, offset + data.size() - piece.offset);
    // The first buffer is the caller's, and must not be written to.
    if (size > piece.bytes.size() || piece.credit.size() == 1) {
        const Buffer larger = Buffer::allocate(std::min(limit, 2 * size));
        larger.fill(0, piece.bytes.span().first(piece.size));
        piece.bytes = larger;
    }
    piece.bytes.fill(offset - piece.offset, data.span());
    piece.size = size;
    return true;
}

void Writer::write_behind(std::uint64_t offset, Buffer data, Semaphore::Permit credit) {
    const std::uint64_t piece_size = context_.settings.piece_size;
    const bool is_small = data.size() < piece_size / 4;
    if (is_small && gather(offset, data)) {
        pieces_.back().credit.push_back(std::move(credit));
    } else {
        add(offset, std::move(data), std::move(credit));
    }
    gathering_ = is_small && pieces_.back().size < piece_size;
    if (gathering_ && !std::exchange(timer_running_, true)) tasks_.spawn(release_soon());
    start_ready();
}

Writer::Completion Writer::write_through(std::uint64_t offset, Buffer data, Semaphore::Permit credit) {
    Completion completion;
    add(offset, std::move(data), std::move(credit)).completion = completion;
    release_gathered();
    return completion;
}

void Writer::release_gathered() {
    gathering_ = false;
    start_ready();
}

Task<> Writer::release_soon() {
    co_await sleep_until(context_.env.loop.after(gather_time));
    timer_running_ = false;
    release_gathered();
}

void Writer::start_ready() {
    for (; first_waiting_ != pieces_.end() && under_way_ < max_under_way; ++first_waiting_, ++under_way_) {
        const Piece& next = *first_waiting_;
        const auto is_in_the_way = [&](const Piece& piece) {
            return piece.overlaps(next.offset, next.offset + next.size);
        };
        if ((gathering_ && &next == &pieces_.back()) || std::any_of(pieces_.begin(), first_waiting_, is_in_the_way))
            return;
        packer_ = {};
        tasks_.spawn(carry(first_waiting_));
    }
}

Task<bool> Writer::drain(Deadline deadline, std::uint64_t offset, std::uint64_t end) {
    const auto last = std::ranges::find_if(pieces_.rbegin(), pieces_.rend(),
                                           [&](const Piece& piece) { return piece.overlaps(offset, end); });
    if (last == pieces_.rend()) co_return true;
    const std::uint64_t number = last->number;
    if (packer_ && gathering_ && pieces_.size() == 1 && last->offset == 0 && last->size <= io_.session().packed_limit())
        last->packer = packer_;
    if (number == last_number_) release_gathered();
    co_return co_await progressed_.until([&] { return pieces_.empty() || pieces_.front().number > number; }, deadline);
}

Task<> Writer::carry(Pieces::iterator piece) {
    const Buffer bytes = piece->bytes.slice(0, piece->size);
    Result<> written = co_await (piece->packer ? piece->packer(bytes) : write(piece->offset, bytes));
    if (piece->completion) {
        piece->completion->set(std::move(written));
    } else if (!written) {
        on_failure_(written.error());
    }
    pieces_.erase(piece);
    --under_way_;
    start_ready();
    progressed_.notify();
}

// A write that a seal overtook would find a hole where its chunk was, and need a chunk of its own.
Task<> Writer::await_none_mapped() {
    while (mapped_ > 0) co_await progressed_.wait();
}

Task<Result<>> Writer::write(std::uint64_t offset, Buffer data) {
    for (ChunkId refused_by{}; !data.empty();) {
        const Extent extent =
            CO_TRY(co_await layout_.for_write(offset, refused_by, [this] { return await_none_mapped(); }));
        ++mapped_;
        const ScopeExit unmap([this] {
            if (--mapped_ == 0) progressed_.notify();
        });
        const std::uint64_t size = std::min(data.size(), extent.end() - offset);
        const std::uint64_t in_chunk = extent.chunk_offset + (offset - extent.offset);
        const Receipt receipt =
            CO_TRY(co_await io_.mutate(extent.chunk, {.offset = in_chunk, .payload = data.slice(0, size)}));
        if (receipt.verdict == Verdict::full) co_return fail(Errc::no_space, "a chunk server has no room");
        if (receipt.verdict == Verdict::sealed) {
            refused_by = extent.chunk;
            continue;
        }
        unreported_.note_landing(extent, in_chunk + size);
        unreported_.note_holes(extent, receipt);
        offset += size;
        data = data.from(size);
    }
    co_return {};
}

Task<Result<>> Writer::erase(std::uint64_t offset, std::uint64_t end) {
    erasing_ = true;
    const ScopeExit finish([this] { erasing_ = false; });
    while (offset < end) {
        Extent extent = CO_TRY(co_await layout_.for_read(offset, never)).extent;
        if (extent.packed)
            extent = CO_TRY(co_await layout_.for_write(offset, {}, [this] { return await_none_mapped(); }));
        const std::uint64_t size = std::min(end, extent.end()) - offset;
        if (extent.chunk != ChunkId{}) {
            const Mutate request{.offset = extent.chunk_offset + (offset - extent.offset), .erase = size};
            const Receipt receipt = CO_TRY(co_await io_.mutate(extent.chunk, request));
            if (receipt.verdict == Verdict::landed) unreported_.note_holes(extent, receipt);
        }
        offset += size;
    }
    co_return {};
}

}  // namespace gabion::client
