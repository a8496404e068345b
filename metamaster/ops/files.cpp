// Changes to one inode.
#include <algorithm>

#include "common/posix/locks.h"
#include "common/posix/rules.h"

#include "metamaster/ops/changes.h"

namespace gabion::master {
namespace {

constexpr std::uint32_t max_copies = 5;
constexpr std::size_t extent_page = 1024;

/// Where its data lies is not known here, so as much as can be is taken to be in the part that is kept.
Extent shortened(Extent extent, std::uint64_t length) {
    extent.holes -= std::min(extent.holes, extent.length - length);
    extent.length = length;
    return extent;
}

void note_holes(State& state, Inode& file, const ChunkHoles& report) {
    const std::vector<Extent> found = state.extents(file, std::min(report.offset, max_file_size), 1);
    if (found.empty() || found.front().chunk != report.chunk || found.front().packed) return;
    Extent extent = found.front();
    const std::uint64_t data = report.length - std::min(report.length, report.holes);
    extent.holes = extent.open ? report.holes : extent.length - std::min(extent.length, data);
    const bool size_unsure = file.size_unsure;
    state.replace_extent(file, found.front(), extent);
    file.size_unsure = size_unsure;
}

void note_tail(Inode& file, const TailLength& tail) {
    if (!file.open || file.open->chunk != tail.chunk) return;
    file.attributes.size = std::max(file.attributes.size, file.open->offset + std::min(tail.length, file.open->length));
}

/// Whether the recorded size is the true one, and nobody but the caller could be using the open chunk.
bool is_quiet(const Inode& file, ClientId client) {
    const auto is_callers = [&](const Hold& hold) { return hold.client == client && hold.wish.delegated; };
    return !file.size_unsure && std::ranges::all_of(file.holds, is_callers);
}

void cut_extents(State& state, Inode& file, std::uint64_t size) {
    for (std::uint64_t offset = size;;) {
        const std::vector<Extent> extents = state.extents(file, offset, extent_page);
        for (const Extent& extent : extents) {
            std::optional<Extent> kept;
            if (extent.offset < size) kept = shortened(extent, size - extent.offset);
            state.replace_extent(file, extent, kept);
        }
        if (extents.size() < extent_page) return;
        offset = extents.back().end();
    }
}

}  // namespace

Result<> check_copies(std::uint32_t copies) {
    if (copies < 1 || copies > max_copies)
        return fail(Errc::invalid_argument, "the number of copies must be 1 to {}", max_copies);
    return {};
}

void seal_open_extent(State& state, Inode& file, std::uint64_t length) {
    const Extent open = file.open.value();
    std::optional<Extent> sealed;
    if (length > 0)
        sealed = {open.offset, length, open.chunk, open.chunk_offset, false, false, std::min(open.holes, length)};
    state.replace_extent(file, open, sealed);
    file.attributes.size = open.offset + length;
}

Result<Outcome> apply(State& state, ClientId client, const SetAttributes& change) {
    Inode inode = TRY(state.inode(change.inode));
    TRY(posix::check_changes(change.changes));
    if (change.changes.size) TRY(posix::check_file(inode.attributes));
    GABION_YIELD_TO_DELEGATIONS(inode, Need::write);

    note_tail(inode, change.tail);
    if (const auto size = posix::new_size(change.changes, inode.attributes.size)) {
        if (inode.open && !is_quiet(inode, client)) return Outcome{.obstacle = Obstacle{inode.id(), Need::cut}};
        if (*size != inode.attributes.size) {
            if (inode.open) seal_open_extent(state, inode, inode.attributes.size - inode.open->offset);
            cut_extents(state, inode, *size);
        }
    }
    TRY(posix::change_attributes(inode, change.changes, state.now()));
    return finish(state, std::move(inode), client);
}

Result<Outcome> apply(State& state, ClientId client, const SetHold& change) {
    Inode inode = TRY(change.hold.mode == HoldMode::read ? state.revive(change.inode) : state.inode(change.inode));
    TRY(posix::check_file(inode.attributes));
    if (change.hold.mode != HoldMode::none) {
        GABION_YIELD_TO_DELEGATIONS(inode, change.hold.mode == HoldMode::write ? Need::write : Need::read);
    }
    set_hold(state, inode, client, change.hold);
    const bool size_unsure = inode.size_unsure;
    Outcome outcome = finish(state, std::move(inode), client);
    // A client reports its own writes before it asks for a delegation, and there is no other writer.
    if (InodeView& view = outcome.inodes.front(); view.hold.delegated && !size_unsure) view.growing = {};
    return outcome;
}

Result<Outcome> apply(State& state, ClientId client, const Touch& change) {
    Inode inode = TRY(state.inode(change.inode));
    TRY(check_writer(inode, client));
    const std::uint64_t size_before = inode.attributes.size;
    note_tail(inode, change.tail);
    for (const ChunkHoles& report : change.holes) note_holes(state, inode, report);
    if (change.only_appended && change.holes.empty() && inode.attributes.size == size_before) return Outcome{};
    // Other mounts tell by the mtime that their pages are stale, so it must differ whatever the clocks say.
    const bool is_same = change.modified == inode.attributes.modified && !hold_of(inode, client)->wish.delegated;
    inode.attributes.modified = WallTime(Duration(change.modified.time_since_epoch().count() ^ (is_same ? 1 : 0)));
    inode.attributes.changed = std::max(inode.attributes.changed, inode.attributes.modified);
    return finish(state, std::move(inode), client);
}

Result<Outcome> apply(State& state, ClientId client, const ConfirmCuts& change) {
    Inode inode = TRY(state.inode(change.inode));
    TRY(check_writer(inode, client));
    Hold& hold = *hold_of(inode, client);
    hold.cuts_confirmed = std::max(hold.cuts_confirmed, std::min(change.cuts, inode.cuts));
    return finish(state, std::move(inode), client);
}

Result<Outcome> apply(State& state, ClientId client, const SetCopies& change) {
    Inode inode = TRY(state.inode(change.inode));
    TRY(check_copies(change.copies));
    GABION_YIELD_TO_DELEGATIONS(inode, Need::write);
    // The client itself may be about to put the file in a pack with the old number.
    if (holds_exclusively(inode, client)) return Outcome{.obstacle = Obstacle{inode.id(), Need::write}};
    if (inode.packed && TRY(state.chunk(inode.packed->chunk)).copies != change.copies)
        return Outcome{.obstacle = Obstacle{inode.id(), Need::unpack}};
    inode.copies = change.copies;
    for (std::uint64_t offset = 0;;) {
        const std::vector<Extent> extents = state.extents(inode, offset, extent_page);
        for (const Extent& extent : extents) {
            const Chunk before = TRY(state.chunk(extent.chunk));
            Chunk after = before;
            after.copies = change.copies;
            state.replace_chunk(before, after);
        }
        if (extents.size() < extent_page || extents.back().open) break;
        offset = extents.back().end();
    }
    return finish(state, std::move(inode), client);
}

Result<Outcome> apply(State& state, ClientId client, const SetLocks& change) {
    Inode inode = TRY(state.inode(change.inode));
    TRY(check_holder(inode, client));
    if (change.locks.size() > max_locks) return fail(Errc::too_many_locks, "too many locks on one file");
    Hold& hold = *hold_of(inode, client);
    for (const Lock& lock : posix::new_locks(hold.locks, change.locks)) {
        if (lock_against(inode, client, lock)) return fail(Errc::would_block, "another client has the lock");
    }
    hold.locks = change.locks;
    return finish(state, std::move(inode), client);
}

}  // namespace gabion::master
