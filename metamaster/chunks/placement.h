#pragma once

#include "metamaster/chunks/disks.h"

namespace gabion::master {

/// Which disks get replicas. No server gets two of a chunk. Racks and then hosts are shared as little as can be, and
/// among equals a disk's chance is in proportion to its free space.
class Placement {
public:
    Placement(const Env& env, const Tuning& tuning, const Disks& disks) : env_(env), tuning_(tuning), disks_(disks) {}

    /// Disks to add to `existing` to make up `total`, or as many as there are. A shunned disk, or one beyond `total`,
    /// is taken only if `is_enough` needs it.
    [[nodiscard]] std::vector<DiskId> choose(std::vector<DiskId> existing, std::size_t total) const;

    /// Whether a write on just these disks may be acknowledged: on two servers, and two hosts if there are several.
    [[nodiscard]] bool is_enough(const std::vector<DiskId>& replicas, std::uint32_t copies) const;

    /// Fails with Errc::no_space, or with Errc::stale if it is for lack of servers, which may pass.
    [[nodiscard]] Result<> check_room(std::uint32_t copies) const;

    /// The replica that would be missed least.
    [[nodiscard]] DiskId most_crowded(const std::vector<DiskId>& replicas) const;

    /// Whether `to` could take the place of `from` with no loss to the chunk's spread.
    [[nodiscard]] bool may_move(std::vector<DiskId> replicas, DiskId from, DiskId to) const;

    /// Whether the disk is up, staying, and not full.
    [[nodiscard]] bool has_room(const DiskState& disk) const;

    /// How many servers are up and may be given replicas, full or not.
    [[nodiscard]] std::size_t serving() const;

private:
    /// How many of `replicas` share the disk's server, rack and host.
    [[nodiscard]] std::array<std::size_t, 3> crowding(const DiskState& disk, const std::vector<DiskId>& replicas) const;
    [[nodiscard]] DiskId choose_one(const std::vector<DiskId>& existing, bool take_shunned) const;

    Env env_;
    Tuning tuning_;
    const Disks& disks_;
};

}  // namespace gabion::master
