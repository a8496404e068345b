#pragma once

#include "metamaster/state/schema.h"

namespace gabion::master {

/// Whether a client's change has already been made in that client's cache.
enum class Origin : std::uint8_t { queue, stream };

inline std::unexpected<Error> no_such_chunk(ChunkId id) {
    return fail(Errc::not_found, "chunk {} has been deleted", raw(id));
}

/// The replicated state as one command or query sees it. Records and their indexes change together here, and nowhere
/// else. Reads throw as a Store's do.
class State {
public:
    explicit State(Transaction& tables, WallTime now = {}, Origin origin = Origin::queue)
        : tables_(tables), now_(now), origin_(origin) {}

    [[nodiscard]] Origin origin() const { return origin_; }

    Transaction& tables() { return tables_; }
    [[nodiscard]] const Transaction& tables() const { return tables_; }

    /// When the command was logged, by its leader's clock, or a client's change was asked for, by that client's.
    [[nodiscard]] WallTime now() const { return now_; }

    [[nodiscard]] Globals globals() const { return tables_.get(globals_table, {}).value(); }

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

    /// Empty if it has no name. Renames can make a path of any length, so only its end is given.
    [[nodiscard]] std::string path_of(Inode inode) const;

    /// An inode with no name and no hold is freed instead, a bounded number of extents at a time.
    void save(Inode inode);

    /// From now on such a file is kept whole, until `revive` or the collector takes it.
    void keep_deleted(WallTime since) { keep_since_ = since; }
    [[nodiscard]] bool keeps_deleted() const { return keep_since_.has_value(); }

    /// The same as `inode`, but also for one that is kept. The caller gives it a hold, and saves it.
    Result<Inode> revive(InodeId id);

    /// Gives `child` a name, or takes it away. The caller saves both inodes.
    void link(Inode& directory, const std::string& name, Inode& child);
    void unlink(Inode& directory, const std::string& name, Inode& child);

    /// Brings the totals of the child's parent up to date. The caller saves both inodes.
    static void count_in(Inode& parent, Inode& child);

    /// Up to `limit` extents that end after `offset`, the open one last.
    [[nodiscard]] std::vector<Extent> extents(const Inode& file, std::uint64_t offset, std::size_t limit) const;

    /// Adds, changes or removes an extent, with its chunk's reference. The caller saves the inode. Neither extent may
    /// be the inode's own copy.
    void replace_extent(Inode& file, const std::optional<Extent>& before, const std::optional<Extent>& after);

    [[nodiscard]] Result<Chunk> chunk(ChunkId id) const;

    /// Adds, changes or removes a chunk.
    void replace_chunk(const std::optional<Chunk>& before, const std::optional<Chunk>& after);

    /// Records a chunk under a new id.
    Chunk add_chunk(Chunk chunk);

    /// Whether these masters ever gave a chunk that id.
    [[nodiscard]] bool was_issued(ChunkId id) const;

    /// One that is not pinned becomes garbage once nothing in it is live.
    void save(ChunkId id, const Pack& pack);

private:
    void count_packed(ChunkId id, std::uint64_t added, std::uint64_t removed);
    void free_some(Inode inode);

    Transaction& tables_;
    WallTime now_;
    Origin origin_;
    std::optional<WallTime> keep_since_;
};

}  // namespace gabion::master
