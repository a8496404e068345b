// Changes and commands on packs, and on the extents in them.
#include "common/posix/rules.h"
#include "metamaster/ops/changes.h"
#include "metamaster/ops/commands.h"

namespace gabion::master {
namespace {

Result<> check_packable(const State& state, ClientId client, const Inode& file, const Extent& extent) {
    const std::optional<Pack> pack = state.tables().get(pack_table, {extent.chunk});
    if (!pack || pack->writer != client) return fail(Errc::permission_denied, "that is not this client's pack");
    const Chunk chunk = TRY(state.chunk(extent.chunk));
    if (extent.length > std::min(max_packed_size, chunk.capacity) ||
        extent.chunk_offset > chunk.capacity - extent.length)
        return fail(Errc::too_large, "the file does not fit in the pack");
    if (file.copies_or(chunk.copies) != chunk.copies)
        return fail(Errc::invalid_argument, "the pack has another number of copies than the file");
    return {};
}

Result<> replace_contents(State& state, ClientId client, Inode& file, PackPlace place, std::uint64_t size) {
    // The leader may have unpacked it for a writer that has gone since, which no cache is told.
    const std::vector<Extent> old = state.extents(file, 0, 2);

    if (file.attributes.kind != InodeKind::file || old.size() > 1)
        return fail(Errc::invalid_argument, "the file is large");
    std::optional<Extent> extent;
    if (size > 0) {
        extent = {.length = size, .chunk = place.chunk, .chunk_offset = place.offset, .packed = true};
        TRY(check_packable(state, client, file, *extent));
    }
    state.replace_extent(file, old.empty() ? std::nullopt : std::optional(old.front()), extent);
    file.attributes.size = size;
    if (file.parent == InodeId{}) return {};
    Inode parent = TRY(state.inode(file.parent));
    State::count_in(parent, file);
    state.save(std::move(parent));
    return {};
}

}  // namespace

Result<Outcome> apply(State& state, ClientId client, const Rewrite& change) {
    const Attributes& wanted = change.attributes;
    if (state.origin() != Origin::stream) return fail(Errc::invalid_argument, "that change must be streamed");
    Inode file = TRY(state.inode(wanted.inode));
    GABION_YIELD_TO_DELEGATIONS(file, Need::write);
    if (change.contents) TRY(replace_contents(state, client, file, *change.contents, wanted.size));
    const AttributeChanges changes{wanted.mode, wanted.uid, wanted.gid, {}, wanted.accessed, wanted.modified};
    TRY(posix::change_attributes(file, changes, wanted.changed));
    return finish(state, std::move(file), client);
}

void unpin_pack(State& state, Client& client, std::uint64_t length) {
    const ChunkId id = std::exchange(client.log, {}).chunk;
    if (const std::optional<Pack> pack = state.tables().get(pack_table, {id})) state.save(id, {{}, length, pack->live});
}

Result<Outcome> apply(State& state, ClientId client, const SwitchPack& change) {
    Client record = state.tables().get(client_table, {client}).value();
    unpin_pack(state, record, change.length);
    if (change.copies > 0) {
        TRY(check_copies(change.copies));
        record.log.chunk = state.add_chunk({.copies = change.copies, .capacity = change.capacity}).id;
        state.save(record.log.chunk, {.writer = client});
    }
    state.tables().put(client_table, {client}, record);
    return Outcome{.issued = raw(record.log.chunk)};
}

Result<Chunk> apply(State& state, const AddLooseChunk& command) {
    Chunk chunk = state.add_chunk({{}, command.owner, command.copies, command.capacity, command.fixed});
    state.tables().put(garbage_table, {chunk.id});
    return chunk;
}

Result<Done> apply(State& state, const Unpack& command) {
    const Chunk chunk = TRY(state.chunk(command.chunk));
    Inode file = TRY(state.inode(chunk.owner));
    if (file.packed != command.extent || (!chunk.fixed && !file.is_small()))
        return fail(Errc::stale, "the file has changed");
    state.tables().erase(garbage_table, {chunk.id});
    state.replace_extent(file, command.extent, Extent{0, chunk.capacity, chunk.id, 0, !chunk.fixed});
    state.save(std::move(file));
    return Done{};
}

Result<Done> apply(State& state, const Repack& command) {
    TRY(state.chunk(command.chunk));
    std::uint64_t offset = command.offset;
    for (const auto& [id, before] : command.extents) {
        Extent after = before;
        after.chunk = command.chunk;
        after.chunk_offset = std::exchange(offset, offset + before.length);
        Result<Inode> file = state.inode(id);
        if (!file || file->packed != before) continue;
        state.replace_extent(*file, before, after);
        state.save(std::move(*file));
    }
    Pack pack = state.tables().get(pack_table, {command.chunk}).value_or(Pack{});
    pack.length = std::max(pack.length, offset);
    state.save(command.chunk, pack);
    return Done{};
}

}  // namespace gabion::master
