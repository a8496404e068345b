#pragma once

#include "common/wire/report_messages.h"
#include "metamaster/jobs/repair.h"

namespace gabion::master {

/// Counts chunks by their sound copies.
///
/// The state counts them by their replicas, so only those that need repair have to be looked at, and in a healthy
/// cluster none. After a large failure they are many. One count then serves all callers for twenty times as long as
/// it took, and none waits long for the next. That nothing needs repair is never said from an earlier count.
class Census {
public:
    struct Tally {
        std::vector<std::uint64_t> by_copies;
        std::uint64_t needy = 0;
        std::uint64_t homeless = 0;  ///< They have a sound copy, and no server can take a further one.

        [[nodiscard]] std::uint64_t lost() const { return by_copies.empty() ? 0 : by_copies.front(); }
    };

    Census(Loop& loop, Ledger& ledger, const Disks& disks, const Placement& placement, const Chunks& chunks,
           Repair& repair)
        : loop_(loop),
          ledger_(ledger),
          disks_(disks),
          placement_(placement),
          chunks_(chunks),
          repair_(repair),
          tasks_(loop) {}

    Task<Result<Tally>> take();

private:
    [[nodiscard]] bool is_fresh() const;
    Task<> survey();
    Task<Result<Tally>> count();
    [[nodiscard]] bool is_homeless(const Chunk& chunk, const std::set<std::string>& takers) const;

    Loop& loop_;
    Ledger& ledger_;
    const Disks& disks_;
    const Placement& placement_;
    const Chunks& chunks_;
    Repair& repair_;
    std::uint64_t begun_ = 0;  ///< How many surveys. They run one at a time.
    std::uint64_t finished_ = 0;
    Instant began_;
    std::set<ChunkId> needy_;  ///< What the running survey has found.
    Result<Tally> last_ = Tally{};
    std::vector<DiskId> last_troubled_;
    Instant fresh_until_;
    Signal progress_;
    TaskGroup tasks_;
};

/// What the leader knows of one of a chunk's replicas.
ReplicaHealth health_of(const Disks& disks, const Chunks& chunks, ChunkId chunk, DiskId disk);

}  // namespace gabion::master
