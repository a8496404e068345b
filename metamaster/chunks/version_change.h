#pragma once

#include "metamaster/chunks/placement.h"

namespace gabion::master {

struct Goal {
    bool lead = false;    ///< End with a primary.
    bool repair = false;  ///< Make all the copies that the chunk should have, and not just enough to write.
    DiskId from{};        ///< With `repair`, move the replica on this disk...
    DiskId to{};          ///< ...to this one.
};

/// The one way that a chunk gets replicas, loses them, or gains or gives up its primary:
///
/// 1. Reserve a version in the log, so that it is never used twice.
/// 2. Fence the members. The old primary can then commit nothing more, whatever its clock says.
/// 3. Bring the survivors, and any new disks, to one prefix. It holds all that was acknowledged.
/// 4. Stop those that are left out from serving reads, or wait until their leases have run out.
/// 5. Log the new members. Only now is that prefix committed, and they are told so.
///
/// If it stops before 5, the old members remain, and still hold prefixes of one history.
/// The caller holds the chunk's lock. Errc::stale means that it may work later.
class VersionChange {
public:
    VersionChange(const Env& env, Ledger& ledger, Disks& disks, const Placement& placement, Chunk chunk, Goal goal)
        : env_(env), ledger_(ledger), disks_(disks), placement_(placement), chunk_(std::move(chunk)), goal_(goal) {}

    Task<Result<Chunk>> run();

    /// After a change that went through: whether any of the members is still damaged.
    [[nodiscard]] bool left_damage() const { return !damaged_.empty(); }

private:
    struct Answer {
        DiskId disk{};
        Result<Prefix> prefix;
    };

    [[nodiscard]] Result<> check_prospects() const;
    Task<> create_replicas();
    Task<Result<>> reconcile();
    Task<std::vector<Answer>> fence(const std::vector<DiskId>& disks);
    Task<bool> bring_up(Answer member, bool is_source);
    Task<bool> copy_to(DiskId disk);
    Task<> add_copies();
    void shed_copies();
    Task<bool> silence(DiskId disk);
    [[nodiscard]] DiskId choose_primary() const;
    Task<Result<>> activate();
    [[nodiscard]] std::vector<DiskId> staying() const;
    [[nodiscard]] bool is_leaving(DiskId disk) const;

    const Env& env_;
    Ledger& ledger_;
    Disks& disks_;
    const Placement& placement_;
    Chunk chunk_;
    Goal goal_;
    std::uint64_t sequence_ = 0;
    std::vector<Endpoint> sources_;
    std::vector<DiskId> members_;
    std::set<DiskId> damaged_;
};

}  // namespace gabion::master
