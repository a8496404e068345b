// Commands on extents and chunks.
#include <algorithm>

#include "metamaster/ops/changes.h"
#include "metamaster/ops/commands.h"

namespace gabion::master {
namespace {

/// The part of the hole at `offset` that lies in the same chunk-sized window, or nothing if there is no hole.
/// One chunk takes all of it, so that scattered writes to a sparse file do not each make a chunk.
std::optional<Extent> hole_around(const State& state, const Inode& file, std::uint64_t offset,
                                  std::uint64_t chunk_size) {
    std::uint64_t begin = round_down(offset, chunk_size);
    std::uint64_t end = std::min(begin + chunk_size, file.attributes.size);
    for (;;) {
        const std::vector<Extent> next = state.extents(file, begin, 1);
        if (next.empty() || next.front().offset > offset) {
            if (!next.empty()) end = std::min(end, next.front().offset);
            return Extent{.offset = begin, .length = end - begin, .holes = end - begin};
        }
        if (next.front().open || next.front().end() > offset) return std::nullopt;
        begin = next.front().end();
    }
}

void note_length(Inode& file, const ChunkLength& length) {
    if (file.open->offset + length.length <= file.attributes.size) return;
    file.attributes.size = file.open->offset + length.length;
    file.attributes.modified = length.modified;
    file.attributes.changed = std::max(file.attributes.changed, length.modified);
}

}  // namespace

Result<Done> apply(State& state, const AddExtent& command) {
    Inode file = TRY(state.inode(command.inode));
    TRY(check_writer(file, command.client));
    const std::uint64_t offset = command.offset.value_or(file.attributes.size);
    if (offset >= max_file_size) return fail(Errc::too_large, "a file may have at most {} bytes", max_file_size);

    std::optional<Extent> extent;
    if (offset < file.attributes.size) {
        extent = hole_around(state, file, offset, command.chunk_size);
    } else if (!file.open) {
        file.attributes.size = std::max(file.attributes.size, round_down(offset, command.chunk_size));
        extent = {.offset = file.attributes.size, .length = command.chunk_size, .open = true};
    }
    if (!extent) return Done{};

    extent->chunk =
        state.add_chunk({{}, file.id(), file.copies_or(command.default_copies), extent->length, !extent->open}).id;
    state.replace_extent(file, std::nullopt, extent);
    state.save(std::move(file));
    return Done{};
}

Result<Done> apply(State& state, const SkipChunkIds& command) {
    const ChunkId before{state.counters().last_chunk};
    if (command.last <= before) return Done{};
    const ChunkId first = state.tables().get(skipped_table, {before}).value_or(ChunkId{raw(before) + 1});
    state.tables().erase(skipped_table, {before});
    state.tables().put(skipped_table, {command.last}, first);
    state.count([&](Counters& counters) { counters.last_chunk = raw(command.last); });
    return Done{};
}

Result<Done> apply(State& state, const SealExtent& command) {
    Inode file = TRY(state.inode(command.inode));
    if (!file.open || file.open->chunk != command.chunk) return Done{};
    if (command.final) {
        note_length(file, *command.final);
    } else {
        // With no replica to refuse a late record, the chunk itself must go.
        const Chunk chunk = TRY(state.chunk(command.chunk));
        if (chunk.version > 0) return fail(Errc::stale, "chunk {} has been written to", raw(chunk.id));
        state.replace_chunk(chunk, std::nullopt);
    }
    seal_open_extent(state, file, command.final ? command.final->length : 0);
    state.save(std::move(file));
    return Done{};
}

Result<Done> apply(State& state, const SettleSize& command) {
    const Chunk chunk = TRY(state.chunk(command.chunk));
    Inode file = TRY(state.inode(chunk.owner));
    if (chunk.version != command.version || file.open_chunk() != chunk.id || !file.size_unsure) return Done{};
    note_length(file, command.length);
    file.size_unsure = false;
    state.save(std::move(file));
    return Done{};
}

Result<Chunk> apply(State& state, const ReserveVersion& command) {
    const Chunk before = TRY(state.chunk(command.chunk));
    Chunk after = before;
    ++after.reserved;
    state.replace_chunk(before, after);
    return after;
}

Result<Chunk> apply(State& state, const SetReplicas& command) {
    const Chunk before = TRY(state.chunk(command.chunk));
    if (command.version != before.reserved || command.version == before.version) {
        return fail(Errc::stale, "chunk {} has a later version", raw(before.id));
    }
    for (const DiskId disk : command.replicas) {
        const std::optional<DiskRecord> record = state.tables().get(disk_table, {disk});
        if (!record || record->standing == Standing::removed)
            return fail(Errc::stale, "one of the disks has been removed");
        // Whoever removes a drained disk has seen it hold nothing, and that must stay so.
        if (record->is_leaving() && std::ranges::count(before.replicas, disk) == 0)
            return fail(Errc::stale, "one of the disks is being drained");
    }
    Chunk after = before;
    after.version = command.version;
    after.replicas = command.replicas;
    after.primary = command.primary;
    state.replace_chunk(before, after);
    return after;
}

std::vector<ClientId> unconfirmed_writers(const State& state, const Garbage& garbage) {
    std::vector<ClientId> writers;
    const Result<Inode> file = state.inode(garbage.inode);
    if (!file) return writers;
    for (const Hold& hold : file->holds) {
        if (hold.writes() && hold.cuts_confirmed < garbage.cut) writers.push_back(hold.client);
    }
    return writers;
}

Result<std::vector<Chunk>> apply(State& state, const CollectChunks& command) {
    std::vector<Chunk> collected;
    for (const ChunkId id : command.chunks) {
        const std::optional<Garbage> garbage = state.tables().get(garbage_table, {id});
        if (!garbage || !unconfirmed_writers(state, *garbage).empty()) continue;
        state.tables().erase(garbage_table, {id});
        Result<Chunk> chunk = state.chunk(id);
        if (!chunk || !state.tables().scan<1>(reference_table, {id, {}, 0}, 1).empty()) continue;
        state.replace_chunk(*chunk, std::nullopt);
        collected.push_back(std::move(*chunk));
    }
    return collected;
}

}  // namespace gabion::master
