// Changes to one inode.
#include <sys/stat.h>

#include <algorithm>

#include "metamaster/ops/changes.h"

namespace gabion::master {
namespace {

constexpr std::uint32_t max_copies = 5;
constexpr std::size_t extent_page = 1024;

Result<> check_file(const Inode& inode) {
    if (inode.is_directory()) return fail(Errc::is_directory, "is a directory");
    if (inode.attributes.kind != InodeKind::file) return fail(Errc::invalid_argument, "not a regular file");
    return {};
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
            if (extent.offset < size) kept = {extent.offset, size - extent.offset, extent.chunk, extent.chunk_offset};
            state.replace_extent(file, extent, kept);
        }
        if (extents.size() < extent_page) return;
        offset = extents.back().end();
    }
}

}  // namespace

void seal_open_extent(State& state, Inode& file, std::uint64_t length) {
    const Extent open = file.open.value();
    std::optional<Extent> sealed;
    if (length > 0) sealed = {open.offset, length, open.chunk, open.chunk_offset};
    state.replace_extent(file, open, sealed);
    file.attributes.size = open.offset + length;
}

Result<Outcome> apply(State& state, ClientId client, const SetAttributes& change) {
    Inode inode = TRY(state.inode(change.inode));
    const AttributeChanges& wanted = change.changes;
    Attributes& attributes = inode.attributes;
    if (wanted.size) TRY(check_file(inode));
    if (wanted.size > max_file_size) return fail(Errc::too_large, "a file may have at most {} bytes", max_file_size);
    if (auto obstacle = obstacle_to(inode, client, Need::write)) return *obstacle;

    note_tail(inode, change.tail);
    if (wanted.size) {
        if (inode.open && !is_quiet(inode, client)) return Outcome{.obstacle = Obstacle{inode.id(), Need::cut}};
        if (*wanted.size != attributes.size) {
            if (inode.open) seal_open_extent(state, inode, attributes.size - inode.open->offset);
            cut_extents(state, inode, *wanted.size);
        }
        attributes.size = *wanted.size;
        attributes.modified = state.now();
    }
    attributes.mode = wanted.mode.value_or(attributes.mode) & ALLPERMS;
    attributes.uid = wanted.uid.value_or(attributes.uid);
    attributes.gid = wanted.gid.value_or(attributes.gid);
    attributes.accessed = wanted.accessed.value_or(attributes.accessed);
    attributes.modified = wanted.modified.value_or(attributes.modified);
    attributes.changed = state.now();
    return finish(state, std::move(inode), client);
}

Result<Outcome> apply(State& state, ClientId client, const SetHold& change) {
    Inode inode = TRY(state.inode(change.inode));
    TRY(check_file(inode));
    if (change.hold.mode != HoldMode::none) {
        const Need need = change.hold.mode == HoldMode::write ? Need::write : Need::read;
        if (auto obstacle = obstacle_to(inode, client, need)) return *obstacle;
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
    if (change.only_appended && inode.attributes.size == size_before) return Outcome{};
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
    if (change.copies < 1 || change.copies > max_copies)
        return fail(Errc::invalid_argument, "the number of copies must be 1 to {}", max_copies);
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

}  // namespace gabion::master
