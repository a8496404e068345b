#pragma once

#include "metamaster/chunks/chunks.h"

namespace gabion::master {

/// Gives every chunk its full number of sound copies, those with fewest first, and retires primaries that are idle.
/// Repairs that a caller is waiting for do not come through here, and are not throttled.
class Repair {
public:
    Repair(const Env& env, const Tuning& tuning, Ledger& ledger, Disks& disks, const Placement& placement,
           Chunks& chunks);

    /// Adds the chunks that are short of sound copies on disks that are up, or have one where they should not.
    Task<Result<>> find_needy(std::set<ChunkId>& needy);

    /// Those that are dead or leaving.
    [[nodiscard]] std::vector<DiskId> troubled_disks() const;

    /// How much longer a dead disk is waited for, before its replicas are made again.
    [[nodiscard]] Duration patience_with(const DiskState& disk) const;

    /// How many chunks this leader has repaired: in all, and since there was last none to repair.
    [[nodiscard]] std::uint64_t repaired() const { return repaired_; }
    [[nodiscard]] std::uint64_t repaired_lately() const { return repaired_ - repaired_earlier_; }

private:
    struct Needy {
        std::size_t live = 0;
        ChunkId chunk{};

        auto operator<=>(const Needy&) const = default;
    };

    Task<> keep_repairing();
    Task<Result<std::vector<Needy>>> find_repairable();
    [[nodiscard]] std::optional<Goal> plan(const Chunk& chunk) const;
    [[nodiscard]] std::vector<DiskId> live_replicas(const Chunk& chunk) const;
    [[nodiscard]] std::vector<DiskId> disks_up() const;
    Task<> repair(ChunkId chunk, Semaphore::Permit turn);
    Task<> keep_retiring();
    Task<> retire(ChunkId id, std::uint64_t version, Semaphore::Permit turn);
    Task<> forget_replaced_disks();

    Env env_;
    Tuning tuning_;
    Ledger& ledger_;
    Disks& disks_;
    const Placement& placement_;
    Chunks& chunks_;
    Instant began_ = env_.loop.now();
    std::map<ChunkId, Instant> resting_until_;  ///< Chunks whose last repair did not help.
    std::uint64_t repaired_ = 0;
    std::uint64_t repaired_earlier_ = 0;
    TaskGroup tasks_;
};

}  // namespace gabion::master
