#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "tests/sim/check/tree_history.h"

namespace gabion::sim {

/// A namespace that takes one call at a time, by the rules of POSIX.
class TreeModel {
    using Place = std::pair<InodeId, std::string>;

    struct Entry {
        InodeId inode;
        InodeKind kind;

        auto operator<=>(const Entry&) const = default;
    };

    struct Marks {
        std::uint32_t mode = TreeCall::first_mode;
        std::uint32_t tag = 0;

        auto operator<=>(const Marks&) const = default;
    };

public:
    /// What a change replaced.
    struct Undo {
        std::map<Place, std::optional<Entry>> entries;
        std::map<InodeId, Marks> marks;

        auto operator<=>(const Undo&) const = default;
    };

    explicit TreeModel(InodeId top) : top_(top) {}

    /// Applies the call, or yields nothing if it could not have got its answer here. A call with no answer fits where
    /// it would succeed.
    std::optional<Undo> apply(const TreeCall& call);
    void undo(const Undo& change);

    /// The directories and other inodes that the call would look at or change.
    [[nodiscard]] std::set<InodeId> footprint(const TreeCall& call) const;

    /// Stands for an inode whose number nobody learnt.
    static InodeId placeholder(std::size_t serial) { return InodeId{first_placeholder + serial}; }

    auto operator<=>(const TreeModel&) const = default;

private:
    static constexpr std::uint64_t first_placeholder = std::uint64_t{1} << 63U;

    /// Where several reasons apply, any may be given.
    [[nodiscard]] std::set<Errc> reasons_to_refuse(const TreeCall& call) const;
    [[nodiscard]] std::set<Errc> reasons_to_keep(const Entry& victim, bool directory_meant) const;
    [[nodiscard]] std::set<Errc> reasons_not_to_move(const Entry& moved, const TreeCall& call) const;
    [[nodiscard]] bool shows(const TreeCall& call) const;
    [[nodiscard]] bool lists_as(InodeId directory, const DirectoryPage& page) const;

    Undo change(const TreeCall& call);
    void put(const Place& place, std::optional<Entry> entry, Undo& undo);

    [[nodiscard]] const Entry* find(InodeId directory, const std::string& name) const;
    [[nodiscard]] InodeId parent_of(InodeId inode) const;  ///< None for the top, or for what is gone.
    [[nodiscard]] bool exists(InodeId inode) const { return inode == top_ || parent_of(inode) != InodeId{}; }
    [[nodiscard]] bool is_within(InodeId directory, InodeId ancestor) const;
    [[nodiscard]] Marks marks_of(InodeId inode) const;
    [[nodiscard]] TreeCall::Status status_of(InodeId inode) const;

    InodeId top_;
    std::map<Place, Entry> entries_;
    std::map<InodeId, Marks> marks_;
};

}  // namespace gabion::sim
