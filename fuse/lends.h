#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "fuse/device.h"
#include "fuse/known_inodes.h"
#include "libclient/core.h"

namespace gabion::fuse {

/// Lets the kernel keep names and attributes for as long as the core vouches for them, and records each such *lend*
/// until it has run out, so that Recalls can take it back sooner. A missing name is never lent. Nor is anything in the
/// answer to a change, which the kernel would keep even if it was voided on its way. Nor is
/// anything of a directory with several nodes, since a change through one does not reach the others.
///
/// The kernel goes by the owner that it has, unless it must look the name up again. So a name is lent no longer than
/// its attributes, and is taken back with them.
///
/// An answer is *in transit* until the thread that asked has woken and acted on it. Only then does the lend begin.
class Lends {
public:
    /// The longest that an answer is taken to be in transit, with the rounding of the kernel's clock.
    static constexpr Duration max_transit = 200ms;

    struct Name {
        Instant until;       ///< In the past if only the attributes are lent.
        Instant kept_until;  ///< When neither is.
        InodeId inode{};
        bool is_directory = false;
        std::uint64_t serial = 0;  ///< New each time the name is lent.
    };
    using Names = std::vector<std::pair<std::string, Name>>;

    /// Attributes that may be on their way to a kernel that does not have the inode yet.
    struct Missed {
        InodeId directory{};  ///< The kernel holds its lock until they have arrived.
        Instant until;
    };

    /// What a directory is going through.
    struct Unrest {
        int withdrawals = 0;     ///< While there are any, its names are not lent...
        Instant until;           ///< ...nor before this.
        int bars = 0;            ///< While there are any, its attributes are not lent.
        Instant withheld_until;  ///< Nor are they before this, which is not after `until`.
    };

    Lends(Loop& loop, Device& device, KnownInodes& known, bool lends_names)
        : loop_(loop), device_(device), known_(known), lends_names_(lends_names) {}

    /// These make up the answers to `lookup`, `getattr` and `readdirplus`. From the core's answer until the kernel's,
    /// the caller must not suspend, or it may miss a recall.
    fuse_entry_param lend_found(pid_t thread, const Place& where, const client::Stat& stat);
    Duration lend_attributes(pid_t thread, const client::Stat& stat);
    /// Nothing for a directory that needs a further node.
    std::optional<fuse_entry_param> lend_listed(pid_t thread, const Place& where, const client::Stat& stat);

    /// The kernel was told the inode's ACL, which it keeps with no time limit.
    void note_acl(InodeId inode);

    /// A new request shows that the thread's last answer has arrived.
    void heard_from(pid_t thread) { transits_.erase(thread); }

    /// Call before answering a change to the directory's entries.
    void note_change(InodeId directory);

    /// The kernel moves a name's lend along with it. Call before the rename, for the recalls that come meanwhile, and
    /// after it, for the lookups. The attributes were lent as part of the old directory, so their lend ends.
    void follow_rename(const client::Location& from, const client::Location& to);

    /// Voids the attributes if they are lent. For when this mount changes them, or what guards them.
    void end_lend(InodeId inode);

    /// Voids the attributes, lent or not.
    std::optional<Missed> void_attributes(InodeId inode);

    /// Those that may be entries of the directory, are no directories, and have their attributes lent.
    std::vector<InodeId> lent_entries(InodeId directory);

    /// The lent names of a directory, or just `only` if that is not empty. They count as lent until `strike`.
    [[nodiscard]] Names lent_names(InodeId directory, const std::string& only) const;
    void strike(InodeId directory, const Names& names);

    /// The names that may be lent for the inode.
    [[nodiscard]] std::vector<client::Location> names_of(InodeId inode) const;

    /// Whether a name of the directory that was lent before `time` may still be in transit.
    bool has_name_in_transit(InodeId directory, Instant time);

    /// Lends neither the attributes nor the names of the directory for a while.
    void withhold(InodeId directory);

    /// The reference is good until the caller suspends.
    Unrest& unrest(InodeId directory) { return unrest_[directory]; }
    [[nodiscard]] bool is_barred(InodeId directory) const;

private:
    struct LentAttributes {
        Instant given;
        Instant until;
        InodeId directory{};  ///< None if they were asked for by inode.
        WallTime changed;
    };

    struct Transit {
        Instant given;
        InodeId directory{};  ///< In which it lends a name without the kernel holding the lock, if any.
        InodeId inode{};      ///< Whose attributes it lends.
    };

    Duration lifetime(pid_t thread, Instant valid_until, Instant now);
    fuse_entry_param lend_entry(pid_t thread, const Place& where, const client::Stat& stat, Instant now);
    Duration lend_attributes(pid_t thread, InodeId directory, const client::Stat& stat, Instant now);
    [[nodiscard]] bool may_lend_attributes(InodeId inode, Instant now) const;
    [[nodiscard]] bool may_lend_names(InodeId directory, Instant now) const;
    void drop_outdated_acl(const Attributes& attributes);
    bool void_nodes(InodeId inode);
    void sweep(Instant now);

    Loop& loop_;
    Device& device_;
    KnownInodes& known_;
    bool lends_names_;

    std::map<std::pair<InodeId, std::string>, Name> names_;
    std::map<std::tuple<InodeId, InodeId, std::string>, Instant> names_by_inode_;
    std::map<InodeId, LentAttributes> attributes_;
    std::map<std::pair<InodeId, InodeId>, Instant> entries_;  ///< Of `attributes_`, the non-directories by directory.
    std::map<InodeId, WallTime> acls_;                        ///< With a ctime that they are at least as new as.
    std::map<pid_t, Transit> transits_;
    std::map<InodeId, Unrest> unrest_;
    std::uint64_t last_serial_ = 0;
    Instant next_sweep_;
};

}  // namespace gabion::fuse
