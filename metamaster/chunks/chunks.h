#pragma once

#include "metamaster/chunks/version_change.h"

namespace gabion::master {

enum class Occasion : std::uint8_t { registration, news };

/// Runs version changes, one at a time for each chunk, and remembers which chunks need one.
class Chunks {
public:
    Chunks(const Env& env, Ledger& ledger, Disks& disks, const Placement& placement)
        : env_(env), ledger_(ledger), disks_(disks), placement_(placement) {}

    /// The chunk in a state that a client can use, changing its version first if that is what it takes.
    Task<Result<Chunk>> ready(ChunkId id, bool write, std::uint64_t failed_version);

    /// Fixes the length of a chunk for good. Nothing if it has never had replicas.
    Task<Result<std::optional<ChunkLength>>> seal(ChunkId id);

    /// Exactly those bytes, for the leader's own use. Errc::stale means that it may work later.
    Task<Result<Buffer>> read(ChunkId id, std::uint64_t offset, std::uint64_t size);

    /// Writes to a chunk that no extent refers to there. After a failure, nothing more may be written to it.
    Task<Result<>> fill(ChunkId id, std::uint64_t offset, Buffer bytes);

    /// For background work. `plan` is asked under the chunk's lock, and gives nothing if no change is needed.
    Task<Result<>> change(ChunkId id, std::function<std::optional<Goal>(const Chunk&)> plan);

    /// Judges a replica that a disk has reported, and gives the order to drop it if it is not current.
    Task<Result<std::optional<DropOrder>>> review(DiskId disk, ReplicaReport report, Occasion occasion);

    /// Chunks with a replica that is damaged, lost or was never activated.
    [[nodiscard]] const std::set<ChunkId>& suspects() const { return suspects_; }
    void suspect(ChunkId id) { suspects_.insert(id); }
    void acquit(ChunkId id);

    /// For a replica that its own disk has found damaged, or does not have.
    void note_unsound(ChunkId id, DiskId disk);
    [[nodiscard]] bool is_unsound(ChunkId id, DiskId disk) const { return unsound_.contains({id, disk}); }

    /// Chunks whose primary of that version is idle or gone.
    std::map<ChunkId, std::uint64_t>& idle() { return idle_; }

private:
    [[nodiscard]] bool is_usable(const Chunk& chunk, bool write, std::uint64_t failed_version) const;
    Task<Result<Chunk>> run(Chunk chunk, Goal goal);

    Env env_;
    Ledger& ledger_;
    Disks& disks_;
    const Placement& placement_;
    KeyedMutex<ChunkId> locks_;
    std::set<ChunkId> suspects_;
    std::set<std::pair<ChunkId, DiskId>> unsound_;  ///< Of suspects only.
    std::map<ChunkId, std::uint64_t> idle_;
};

}  // namespace gabion::master
