#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "tests/sim/harness/actor.h"

namespace gabion::sim {

/// A file or directory that a workload made, and the calls that workloads have in common.
struct Subject {
    std::string name;
    InodeId inode{};
    InodeId directory = root_inode;
    bool doomed = false;   ///< Somebody has begun to unlink it.
    bool fragile = false;  ///< A lapse of the client that created it may yet undo that.
    std::set<std::uint64_t> known_to;

    /// In the root, with a new name that starts with `stem`. Nothing if the call failed.
    static Task<std::optional<Subject>> make(Actor& actor, std::string_view stem, InodeKind kind);

    /// Looks the name up, unless this client has. Until then, the masters need not know of the inode's number.
    Task<bool> come_across(Actor& actor);

    /// For a call by inode number, which may find the file gone.
    [[nodiscard]] Request by_number(const std::string& verb, Call* call = nullptr) const;

    /// For a call on a handle, which keeps the file alive for as long as its client keeps its lease.
    [[nodiscard]] Request by_handle(const Actor& actor, const std::string& verb, Call* call = nullptr) const;

    /// The kernel's cache is emptied for this call, as for the client's own changes.
    [[nodiscard]] Request changing(Request request) const;
    [[nodiscard]] InodeId scope() const { return directory == root_inode ? inode : directory; }

    /// Null if the call failed.
    Task<std::unique_ptr<client::Handle>> open(Actor& actor, client::Access access) const;
    Task<Result<Buffer>> read(Actor& actor, client::Handle& handle, std::uint64_t offset, std::size_t size,
                              Call& call) const;
    Task<std::optional<std::uint64_t>> size(Actor& actor, Call& call) const;
    Task<> truncate(Actor& actor, std::uint64_t size, Call& call) const;

    /// If the plan calls for it.
    Task<> unlink_now_and_then(Actor& actor);
};

}  // namespace gabion::sim
