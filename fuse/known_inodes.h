#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "fuse/attributes.h"
#include "libclient/core.h"

namespace gabion::fuse {

/// A name, with the node by which the kernel knows its directory.
struct Place : client::Location {
    fuse_ino_t parent = 0;
};

/// The kernel's *nodes*, and what must be remembered of a few inodes for as long as it has them.
///
/// A node's id is its inode's, but for the root's and for *further nodes* of a directory. The kernel has a directory
/// node under one parent only. If a lookup finds it under another, it tries the locks for moving it, and fails with
/// ESTALE if they are taken, as they always are within a `rename`. So a directory that another client has moved gets a
/// further node, and the old one stays with the programs that are in it.
///
/// Nothing keeps a directory or a special file alive in the cluster while a program is in it or has it open, so their
/// last attributes serve once they are removed. And `open` does not tell the name, by which SQLite's index is known.
class KnownInodes {
public:
    /// The directory nodes that the kernel has at the two names of a rename. Zero for none.
    using Renamed = std::pair<fuse_ino_t, fuse_ino_t>;

    /// `root` is the directory that appears at the mount point.
    explicit KnownInodes(InodeId root) : root_(root) {}

    [[nodiscard]] InodeId inode_of(fuse_ino_t node) const;
    [[nodiscard]] std::vector<fuse_ino_t> nodes_of(InodeId inode) const;
    [[nodiscard]] bool has_several_nodes(InodeId inode) const;

    /// Where the kernel has the directory, if finding it at `place` takes a further node. Otherwise nothing.
    [[nodiscard]] std::vector<Place> former_places(const Place& place, InodeId inode) const;

    /// For an answer that hands the kernel an inode. It lets the kernel keep neither the name nor the attributes.
    fuse_entry_param entry(const Place& place, const Attributes& attributes);

    /// Whether `entry` has just given a directory node a new name, and the kernel may have discarded that answer. The
    /// name must then not be lent, so that a rename looks it up again.
    [[nodiscard]] bool is_unconfirmed(fuse_ino_t node) const;

    void update(const Attributes& attributes);
    void forget(fuse_ino_t node, std::uint64_t lookups);

    [[nodiscard]] Renamed before_rename(const Place& from, const Place& to) const;
    void follow_rename(Renamed nodes, const Place& from, const Place& to, Replace replace);

    /// What is left of a directory or a special file that the cluster no longer has.
    [[nodiscard]] std::optional<Attributes> remains(InodeId inode) const;

    [[nodiscard]] bool is_sqlite_index(InodeId inode) const;

private:
    struct Node {
        InodeId inode{};
        std::uint64_t lookups = 0;
        Place place;  ///< Of a directory. With no parent, the node is never handed out again.
        bool confirmed = true;
    };

    struct Known {
        Attributes last;
        std::vector<fuse_ino_t> nodes;
    };

    [[nodiscard]] fuse_ino_t node_at(const Place& place) const;
    [[nodiscard]] fuse_ino_t node_for(const Place& place, InodeId directory) const;
    fuse_ino_t add_node(InodeId inode);
    void put(fuse_ino_t node, const Place& place);

    InodeId root_;
    std::unordered_map<InodeId, Known> inodes_;
    std::unordered_map<fuse_ino_t, Node> nodes_;
    std::map<std::pair<fuse_ino_t, std::string>, fuse_ino_t> places_;
    fuse_ino_t last_further_node_ = fuse_ino_t{1} << 63U;  ///< Above every inode id.
};

}  // namespace gabion::fuse
