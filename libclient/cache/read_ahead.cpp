#include "libclient/cache/read_ahead.h"

#include <algorithm>

namespace gabion::client {
namespace {

constexpr std::size_t max_runs = 8;
constexpr std::uint64_t max_pieces_ahead = 8;
constexpr Duration piece_life = 1s;
constexpr Duration fetch_limit = 10s;

}  // namespace

void ReadAhead::forget() {
    pieces_.clear();
    runs_.clear();
}

// Gives how far the run had come before this read. The kernel's own read-ahead may arrive a little out of order.
std::uint64_t ReadAhead::note_read(std::uint64_t offset, std::size_t size) {
    const auto found = std::ranges::find_if(
        runs_, [&](const Run& run) { return offset <= run.end + size && offset + (2 * size) >= run.end; });
    Run run = found == runs_.end() ? Run{offset, 0} : *found;
    if (found != runs_.end()) runs_.erase(found);
    if (runs_.size() == max_runs) runs_.pop_back();
    const std::uint64_t end = std::max(run.end, offset + size);
    runs_.push_front({end, run.length + (end - run.end)});
    return run.length;
}

void ReadAhead::fetch(std::uint64_t offset, std::uint64_t end, std::uint64_t file_size) {
    const std::uint64_t piece_size = context_.settings.piece_size;
    for (offset = round_down(offset, piece_size); offset < std::min(end, file_size); offset += piece_size) {
        if (pieces_.contains(offset)) continue;
        const std::size_t size = std::min(piece_size, file_size - offset);
        Semaphore::Permit credit = context_.read_budget.try_acquire(size);
        if (!credit) return;
        const auto piece = std::make_shared<Piece>(std::move(credit), Later<Result<Buffer>>(), context_.env.loop.now());
        pieces_.emplace(offset, piece);
        tasks_.spawn(fill(piece, offset, size));
        if (!std::exchange(expiring_, true)) tasks_.spawn(expire());
    }
}

Task<> ReadAhead::fill(std::shared_ptr<Piece> piece, std::uint64_t offset, std::size_t size) {
    piece->bytes.set(co_await reader_.read(offset, size, true, context_.env.loop.after(fetch_limit)));
    piece->last_used = context_.env.loop.now();
}

Task<> ReadAhead::expire() {
    Loop& loop = context_.env.loop;
    while (!pieces_.empty()) {
        co_await sleep_until(loop.after(piece_life));
        std::erase_if(pieces_, [&](const auto& entry) {
            return entry.second->bytes.ready() && entry.second->last_used + piece_life < loop.now();
        });
    }
    expiring_ = false;
}

Task<Result<Buffer>> ReadAhead::read(std::uint64_t offset, std::size_t size, std::uint64_t file_size,
                                     Deadline deadline) {
    const std::uint64_t piece_size = context_.settings.piece_size;
    if (const std::uint64_t run = note_read(offset, size); run >= piece_size / 32) {
        fetch(offset, offset + size + std::min(2 * run, max_pieces_ahead * piece_size), file_size);
        if (offset >= 2 * piece_size) pieces_.erase(round_down(offset, piece_size) - (2 * piece_size));
    }
    std::vector<Buffer> parts;
    for (std::uint64_t position = offset; position < offset + size; position += parts.back().size()) {
        const auto entry = pieces_.find(round_down(position, piece_size));
        const std::shared_ptr<Piece> piece = entry == pieces_.end() ? nullptr : entry->second;
        const std::optional<Result<Buffer>> bytes = piece ? co_await piece->bytes.get(deadline) : std::nullopt;
        // A piece may have failed on bytes that this read does not need.
        if (!bytes || !*bytes) co_return co_await reader_.read(offset, size, true, deadline);
        piece->last_used = context_.env.loop.now();
        const std::size_t within = position % piece_size;
        if (within >= (*bytes)->size()) co_return co_await reader_.read(offset, size, true, deadline);
        parts.push_back((*bytes)->slice(within, std::min((*bytes)->size() - within, offset + size - position)));
    }
    co_return join(parts);
}

}  // namespace gabion::client
