#include "metamaster/state/state.h"

#include "common/posix/rules.h"

namespace gabion::master {
namespace {

/// Waste that is a smaller part than this of a pack's capacity is not worth a new chunk.
constexpr std::uint64_t min_waste_part = 1024;

constexpr std::size_t extents_freed_at_once = 256;

}  // namespace

Result<Inode> State::inode(InodeId id) const {
    std::optional<Inode> inode = tables_.get(inode_table, {id});
    if (!inode || inode->is_dead()) return posix::no_such_name();
    return std::move(*inode);
}

Result<Inode> State::directory(InodeId id) const {
    Result<Inode> found = inode(id);
    if (found && !found->is_directory()) return fail(Errc::not_directory, "not a directory");
    return found;
}

Result<Inode> State::child(InodeId directory, const std::string& name) const {
    TRY(posix::check_name(name));
    if (const auto entry = tables_.get(entry_table, {directory, name})) return inode(entry->inode);
    TRY(this->directory(directory));
    return posix::no_such_name();
}

std::string State::path_of(Inode inode) const {
    if (inode.id() == root_inode) return "/";
    std::string path;
    while (inode.id() != root_inode) {
        if (path.size() + inode.name.size() >= max_path_size) return "..." + path;
        path.insert(0, "/" + inode.name);
        Result<Inode> parent = this->inode(inode.parent);
        if (!parent) return "";
        inode = std::move(*parent);
    }
    return path;
}

Result<Inode> State::revive(InodeId id) {
    Result<Inode> found = inode(id);
    if (found || !tables_.get(kept_table, {id})) return found;
    tables_.erase(kept_table, {id});
    return tables_.get(inode_table, {id}).value();
}

void State::save(Inode inode) {
    if (inode.is_dead()) {
        if (!keep_since_ || inode.attributes.kind != InodeKind::file) return free_some(std::move(inode));
        tables_.put(kept_table, {inode.id()}, *keep_since_);
    }
    if (inode.id() != root_inode && inode.parent != InodeId{} && inode.totals() != inode.counted) {
        tables_.put(uncounted_table, {inode.id()});
    }
    tables_.put(inode_table, {inode.id()}, inode);
}

void State::free_some(Inode inode) {
    const std::vector<Extent> some = extents(inode, 0, extents_freed_at_once);
    for (const Extent& extent : some) replace_extent(inode, extent, std::nullopt);
    if (some.size() == extents_freed_at_once) {
        tables_.put(dead_table, {inode.id()});
        tables_.put(inode_table, {inode.id()}, inode);
        return;
    }
    tables_.erase(inode_table, {inode.id()});
    count([](Counters& counters) { --counters.inodes; });
}

void State::link(Inode& directory, const std::string& name, Inode& child) {
    tables_.put(entry_table, {directory.id(), name}, {child.id(), child.attributes.kind});
    posix::note_name_added(directory.attributes, child.attributes, now_);
    if (child.parent != InodeId{}) return tables_.put(further_name_table, {child.id(), directory.id(), name});
    child.parent = directory.id();
    child.name = name;
    count_in(directory, child);
}

void State::unlink(Inode& directory, const std::string& name, Inode& child) {
    tables_.erase(entry_table, {directory.id(), name});
    posix::note_name_removed(directory.attributes, child.attributes, now_);
    if (child.parent != directory.id() || child.name != name)
        return tables_.erase(further_name_table, {child.id(), directory.id(), name});
    directory.below.bytes -= child.counted.bytes;
    directory.below.inodes -= child.counted.inodes;
    child.counted = {};
    child.parent = {};
    child.name.clear();
    if (child.attributes.links == 0) return;
    for (const auto& row : tables_.scan<1>(further_name_table, {child.id(), {}, ""}, 1)) {
        std::tie(std::ignore, child.parent, child.name) = row.key;
        tables_.erase(further_name_table, row.key);
    }
}

void State::count_in(Inode& parent, Inode& child) {
    parent.below.bytes += child.totals().bytes - child.counted.bytes;
    parent.below.inodes += child.totals().inodes - child.counted.inodes;
    child.counted = child.totals();
}

std::vector<Extent> State::extents(const Inode& file, std::uint64_t offset, std::size_t limit) const {
    std::vector<Extent> found;
    const std::uint64_t sealed_end = file.open ? file.open->offset : file.attributes.size;
    const std::uint64_t packed_end = file.packed ? file.packed->end() : 0;
    if (offset < packed_end) found.push_back(*file.packed);
    if (file.attributes.kind == InodeKind::file && std::max(offset, packed_end) < sealed_end && found.size() < limit) {
        for (const auto& row : tables_.scan<1>(extent_table, {file.id(), offset + 1}, limit - found.size()))
            found.push_back(row.value);
    }
    if (file.open && found.size() < limit) found.push_back(*file.open);
    return found;
}

void State::replace_extent(Inode& file, const std::optional<Extent>& before, const std::optional<Extent>& after) {
    if (before) {
        tables_.erase(reference_table, {before->chunk, file.id(), before->offset});
        if (!before->packed && (!after || after->chunk != before->chunk))
            tables_.put(garbage_table, {before->chunk}, {file.id(), ++file.cuts});
        if (before->open) {
            file.open.reset();
            file.size_unsure = false;
        } else if (before->packed) {
            file.packed.reset();
        } else {
            tables_.erase(extent_table, {file.id(), before->end()});
        }
        if (!before->open) file.attributes.allocated -= before->length - before->holes;
    }
    if (after) {
        tables_.put(reference_table, {after->chunk, file.id(), after->offset});
        if (after->open) {
            file.open = after;
        } else if (after->packed) {
            file.packed = after;
        } else {
            tables_.put(extent_table, {file.id(), after->end()}, *after);
        }
        if (!after->open) file.attributes.allocated += after->length - after->holes;
    }
    // In this order, so that a pack is not taken for empty while its last extent is only being changed.
    if (after && after->packed) count_packed(after->chunk, after->length, 0);
    if (before && before->packed) count_packed(before->chunk, 0, before->length);
}

void State::count_packed(ChunkId id, std::uint64_t added, std::uint64_t removed) {
    Pack pack = tables_.get(pack_table, {id}).value_or(Pack{});
    pack.live += added - removed;
    save(id, pack);
}

void State::save(ChunkId id, const Pack& pack) {
    tables_.put(pack_table, {id}, pack);
    if (pack.writer != ClientId{}) return;
    if (pack.live == 0) {
        tables_.erase(pack_table, {id});
        tables_.erase(sparse_table, {id});
        tables_.put(garbage_table, {id});
    } else if (pack.length / 2 > pack.live &&
               pack.length - pack.live > chunk(id).value_or(Chunk{}).capacity / min_waste_part) {
        tables_.put(sparse_table, {id});
    }
}

Chunk State::add_chunk(Chunk chunk) {
    chunk.id = ChunkId{count([](Counters& counters) { ++counters.last_chunk; }).last_chunk};
    replace_chunk(std::nullopt, chunk);
    return chunk;
}

bool State::was_issued(ChunkId id) const {
    const auto skipped = tables_.scan(skipped_table, {id}, 1);
    return raw(id) <= counters().last_chunk && (skipped.empty() || id < skipped.front().value);
}

Result<Chunk> State::chunk(ChunkId id) const {
    std::optional<Chunk> chunk = tables_.get(chunk_table, {id});
    if (!chunk) return no_such_chunk(id);
    return std::move(*chunk);
}

void State::replace_chunk(const std::optional<Chunk>& before, const std::optional<Chunk>& after) {
    const auto is_miscopied = [](const Chunk& chunk) {
        return chunk.version > 0 && chunk.replicas.size() != chunk.copies;
    };
    const bool moved = !before || !after || before->replicas != after->replicas;
    if (before) {
        if (!after) tables_.erase(chunk_table, {before->id});
        if (is_miscopied(*before)) tables_.erase(miscopied_table, {before->id});
        for (const DiskId disk : before->replicas) {
            if (moved) tables_.erase(replica_table, {disk, before->id});
        }
    }
    if (after) {
        tables_.put(chunk_table, {after->id}, *after);
        if (is_miscopied(*after)) tables_.put(miscopied_table, {after->id});
        for (const DiskId disk : after->replicas) {
            if (moved) tables_.put(replica_table, {disk, after->id});
        }
    }
    const std::size_t had = before ? before->replicas.size() : 0;
    const std::size_t has = after ? after->replicas.size() : 0;
    if (before && after && had == has) return;
    count([&](Counters& counters) {
        if (!before || !after) counters.chunks += after ? 1 : -1;
        if (had > 0) --counters.by_replicas[had];
        if (has > 0) ++counters.by_replicas[has];
    });
}

}  // namespace gabion::master
