#include "metamaster/state/state.h"

namespace gabion::master {
namespace {

constexpr std::size_t extents_freed_at_once = 256;

}  // namespace

Result<> check_name(const std::string& name) {
    if (name.size() > max_name_size)
        return fail(Errc::name_too_long, "a name may have at most {} bytes", max_name_size);
    if (name.empty() || name == "." || name == ".." ||
        name.find_first_of(std::string_view("/\0", 2)) != std::string::npos) {
        return fail(Errc::invalid_argument, "a name may not be empty, \".\" or \"..\", or hold a slash or a NUL");
    }
    return {};
}

Result<Inode> State::inode(InodeId id) const {
    std::optional<Inode> inode = tables_.get(inode_table, {id});
    if (!inode || inode->is_dead()) return fail(Errc::not_found, "no such file or directory");
    return std::move(*inode);
}

Result<Inode> State::directory(InodeId id) const {
    Result<Inode> found = inode(id);
    if (found && !found->is_directory()) return fail(Errc::not_directory, "not a directory");
    return found;
}

Result<Inode> State::child(InodeId directory, const std::string& name) const {
    TRY(check_name(name));
    if (const auto entry = tables_.get(entry_table, {directory, name})) return inode(entry->inode);
    TRY(this->directory(directory));
    return fail(Errc::not_found, "no such file or directory");
}

void State::save(Inode inode) {
    if (inode.is_dead()) return free_some(std::move(inode));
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
    child.parent = directory.id();
    child.name = name;
    child.attributes.links += child.is_directory() ? 2 : 1;
    directory.attributes.links += child.is_directory() ? 1 : 0;
    child.attributes.changed = directory.attributes.modified = directory.attributes.changed = now_;
}

void State::unlink(Inode& directory, Inode& child) {
    tables_.erase(entry_table, {directory.id(), child.name});
    child.parent = {};
    child.name.clear();
    child.attributes.links -= child.is_directory() ? 2 : 1;
    directory.attributes.links -= child.is_directory() ? 1 : 0;
    child.attributes.changed = directory.attributes.modified = directory.attributes.changed = now_;
    directory.below.bytes -= child.counted.bytes;
    directory.below.inodes -= child.counted.inodes;
    child.counted = {};
}

std::vector<Extent> State::extents(const Inode& file, std::uint64_t offset, std::size_t limit) const {
    std::vector<Extent> found;
    const std::uint64_t sealed_end = file.open ? file.open->offset : file.attributes.size;
    if (offset < sealed_end) {
        for (const auto& row : tables_.scan<1>(extent_table, {file.id(), offset + 1}, limit))
            found.push_back(row.value);
    }
    if (file.open && found.size() < limit) found.push_back(*file.open);
    return found;
}

void State::replace_extent(Inode& file, const std::optional<Extent>& before, const std::optional<Extent>& after) {
    if (before) {
        tables_.erase(reference_table, {before->chunk, file.id(), before->offset});
        if (!after || after->chunk != before->chunk)
            tables_.put(garbage_table, {before->chunk}, {file.id(), ++file.cuts});
        if (before->open) {
            file.open.reset();
            file.size_unsure = false;
        } else {
            tables_.erase(extent_table, {file.id(), before->end()});
        }
    }
    if (after) {
        tables_.put(reference_table, {after->chunk, file.id(), after->offset});
        if (after->open) {
            file.open = after;
        } else {
            tables_.put(extent_table, {file.id(), after->end()}, *after);
        }
    }
}

Result<Chunk> State::chunk(ChunkId id) const {
    std::optional<Chunk> chunk = tables_.get(chunk_table, {id});
    if (!chunk) return fail(Errc::not_found, "chunk {} has been deleted", raw(id));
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
    if (!before || !after) count([&](Counters& counters) { counters.chunks += after ? 1 : -1; });
}

}  // namespace gabion::master
