#include "libclient/io/layout.h"

namespace gabion::client {
namespace {

constexpr std::size_t max_known = 65536;

}  // namespace

void Layout::reset(bool remember) {
    remembering_ = remember;
    ++resets_;
    known_.clear();
    open_.reset();
}

std::optional<Extent> Layout::known_at(std::uint64_t offset) const {
    const auto entry = known_.upper_bound(offset);
    if (entry == known_.end() || entry->second.offset > offset) return std::nullopt;
    return entry->second;
}

void Layout::forget(const Extent& extent) {
    if (known_at(extent.offset) == extent) known_.erase(extent.end());
}

void Layout::remember(const Extent& extent) {
    for (auto entry = known_.upper_bound(extent.offset); entry != known_.end() && entry->second.offset < extent.end();)
        entry = known_.erase(entry);
    known_.emplace(extent.end(), extent);
    if (extent.open) open_ = extent;
}

Task<Result<Layout::Found>> Layout::ask(MapRange request, Deadline deadline) {
    request.inode = inode_;
    const std::uint64_t resets = resets_;
    const FileMap map = CO_TRY(co_await session_.call(request, deadline));
    std::vector<Extent> extents;
    std::uint64_t covered = request.intent == Intent::append ? endless : request.offset;
    for (const Extent& extent : map.extents) {
        if (covered < extent.offset) extents.push_back({covered, extent.offset - covered});
        extents.push_back(extent);
        covered = extent.end();
    }
    if (!map.more) extents.push_back({covered, endless - covered});
    if (remembering_ && resets == resets_) {
        // To make room for a write, the master may have sealed the open chunk short of its capacity.
        if (open_ && request.intent != Intent::read) known_.erase(std::exchange(open_, {})->end());
        if (known_.size() > max_known) known_.clear();
        size_ = map.size;
        for (const Extent& extent : extents) remember(extent);
    }
    const auto first =
        std::ranges::find_if(extents, [&](const Extent& extent) { return request.offset < extent.end(); });
    if (first == extents.end()) co_return fail(Errc::malformed, "the master's map is malformed");
    co_return Found{*first, map.size};
}

Task<Result<Layout::Found>> Layout::for_read(std::uint64_t offset, Deadline deadline) {
    if (const auto extent = known_at(offset)) co_return Found{*extent, size_};
    Semaphore::Permit turn;
    if (remembering_) {
        turn = co_await asking_.acquire(1, deadline);
        if (!turn) co_return Session::unanswered();
        if (const auto extent = known_at(offset)) co_return Found{*extent, size_};
    }
    co_return co_await ask({.offset = offset}, deadline);
}

Task<Result<Extent>> Layout::for_write(std::uint64_t offset, ChunkId refused_by, std::function<Task<>()> before_seal) {
    const Semaphore::Permit turn = co_await asking_.acquire();
    const std::optional<Extent> extent = known_at(offset);
    if (extent && extent->chunk != ChunkId{} && extent->chunk != refused_by && !extent->packed) co_return *extent;
    if (!remembering_ || !open_ || offset >= open_->offset) co_await before_seal();
    co_return CO_TRY(co_await ask({.offset = offset, .intent = Intent::write, .refused_by = refused_by}, never)).extent;
}

Task<Result<Extent>> Layout::for_append(ChunkId refused_by) {
    co_return CO_TRY(co_await ask({.intent = Intent::append, .refused_by = refused_by}, never)).extent;
}

}  // namespace gabion::client
