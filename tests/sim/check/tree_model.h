#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "tests/sim/check/tree_history.h"

namespace gabion::sim {

/// A namespace that takes one call at a time, by the rules of POSIX.
class TreeModel {
public:
    explicit TreeModel(InodeId top) : top_(top) {}

    /// Yields whether the call could have got its answer here, and applies it if so. A call with no answer fits
    /// where it would succeed.
    bool apply(const TreeCall& call);

    /// Stands for an inode whose number nobody learnt.
    static InodeId placeholder(std::size_t serial) { return InodeId{first_placeholder + serial}; }

    auto operator<=>(const TreeModel&) const = default;

private:
    static constexpr std::uint64_t first_placeholder = std::uint64_t{1} << 63U;

    using Place = std::pair<InodeId, std::string>;
    struct Entry {
        InodeId inode;
        InodeKind kind;

        auto operator<=>(const Entry&) const = default;
    };

    /// Where several reasons apply, any may be given.
    [[nodiscard]] std::set<Errc> reasons_to_refuse(const TreeCall& call) const;
    [[nodiscard]] std::set<Errc> reasons_to_keep(const Entry& victim, bool directory_meant) const;
    [[nodiscard]] std::set<Errc> reasons_not_to_move(const Entry& moved, const TreeCall& call) const;
    [[nodiscard]] bool lists_as(InodeId directory, const DirectoryPage& page) const;

    [[nodiscard]] const Entry* find(InodeId directory, const std::string& name) const;
    [[nodiscard]] InodeId parent_of(InodeId inode) const;  ///< None for the top, or for what is gone.
    [[nodiscard]] bool exists(InodeId inode) const { return inode == top_ || parent_of(inode) != InodeId{}; }

    InodeId top_;
    std::map<Place, Entry> entries_;
};

}  // namespace gabion::sim
