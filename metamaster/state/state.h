#pragma once

#include "metamaster/state/schema.h"

namespace gabion::master {

/// The replicated state as one command or query sees it. Records and their indexes change together here, and nowhere
/// else. Reads throw as a Store's do.
class State {
public:
    explicit State(Transaction& tables, WallTime now = {}) : tables_(tables), now_(now) {}

    Transaction& tables() { return tables_; }
    [[nodiscard]] const Transaction& tables() const { return tables_; }

    /// When the command was logged, by its leader's clock.
    [[nodiscard]] WallTime now() const { return now_; }

    [[nodiscard]] Counters counters() const { return tables_.get(counters_table, {}).value_or(Counters{}); }

    template <class Edit>
    Counters count(Edit edit) {
        Counters counters = this->counters();
        edit(counters);
        tables_.put(counters_table, {}, counters);
        return counters;
    }

    [[nodiscard]] Result<Inode> inode(InodeId id) const;
    [[nodiscard]] Result<Inode> directory(InodeId id) const;
    [[nodiscard]] Result<Inode> child(InodeId directory, const std::string& name) const;

    /// An inode with no name and no hold is freed instead, a bounded number of extents at a time.
    void save(Inode inode);

    /// Gives `child` a name, or takes it away. The caller saves both inodes.
    void link(Inode& directory, const std::string& name, Inode& child);
    void unlink(Inode& directory, Inode& child);

    /// Up to `limit` extents that end after `offset`, the open one last.
    [[nodiscard]] std::vector<Extent> extents(const Inode& file, std::uint64_t offset, std::size_t limit) const;

    /// Adds, changes or removes an extent, with its chunk's reference. The caller saves the inode.
    void replace_extent(Inode& file, const std::optional<Extent>& before, const std::optional<Extent>& after);

    [[nodiscard]] Result<Chunk> chunk(ChunkId id) const;

    /// Adds, changes or removes a chunk.
    void replace_chunk(const std::optional<Chunk>& before, const std::optional<Chunk>& after);

private:
    void free_some(Inode inode);

    Transaction& tables_;
    WallTime now_;
};

/// Refuses what cannot be the name of a directory entry.
Result<> check_name(const std::string& name);

}  // namespace gabion::master
