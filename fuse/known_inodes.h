#pragma once

#include <optional>
#include <string_view>
#include <unordered_map>

#include "fuse/attributes.h"

namespace gabion::fuse {

/// The few inodes of which something must be remembered for as long as the kernel has them.
///
/// Nothing keeps a directory or a special file alive in the cluster while a program is in it or has it open, so their
/// last attributes stand in once they are removed. And `open` does not tell the name, by which SQLite's index is known.
class KnownInodes {
public:
    /// For an answer that hands the kernel an inode. It lets the kernel keep neither the name nor the attributes.
    fuse_entry_param entry(std::string_view name, const Attributes& attributes) {
        const bool is_file = attributes.kind == InodeKind::file;
        if (is_file ? name.ends_with("-shm") : attributes.kind != InodeKind::symlink)
            ++known_[attributes.inode].lookups;
        update(attributes);
        return {.ino = raw(attributes.inode), .attr = to_stat(attributes)};
    }

    void update(const Attributes& attributes) {
        if (const auto known = known_.find(attributes.inode); known != known_.end()) known->second.last = attributes;
    }

    void forget(InodeId inode, std::uint64_t lookups) {
        const auto known = known_.find(inode);
        if (known == known_.end()) return;
        if (known->second.lookups > lookups) {
            known->second.lookups -= lookups;
        } else {
            known_.erase(known);
        }
    }

    /// What is left of a directory or a special file that the cluster no longer has.
    [[nodiscard]] std::optional<Attributes> remains(InodeId inode) const {
        if (!known_.contains(inode) || is_sqlite_index(inode)) return std::nullopt;
        Attributes attributes = known_.at(inode).last;
        attributes.links = 0;
        return attributes;
    }

    [[nodiscard]] bool is_sqlite_index(InodeId inode) const {
        return known_.contains(inode) && known_.at(inode).last.kind == InodeKind::file;
    }

private:
    struct Known {
        std::uint64_t lookups = 0;
        Attributes last;
    };

    std::unordered_map<InodeId, Known> known_;
};

}  // namespace gabion::fuse
