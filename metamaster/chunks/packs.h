#pragma once

#include "metamaster/chunks/chunks.h"

namespace gabion::master {

/// The work on packs that their writers cannot do. It is the only work for which the leader moves file data.
class Packs {
public:
    /// Keeps the collector off a chunk that is being filled, for as long as it lives.
    using Loose = std::shared_ptr<const Chunk>;

    Packs(const Env& env, const Tuning& tuning, Ledger& ledger, const Disks& disks, const Placement& placement,
          Chunks& chunks)
        : env_(env), tuning_(tuning), ledger_(ledger), disks_(disks), placement_(placement), chunks_(chunks) {}

    /// Seals the pack of a client whose lease has ended, applies what only its log holds, and gives its length.
    /// Waits for as long as the pack may yet be read.
    Task<std::uint64_t> replay(ClientId client);

    /// Moves the file's packed extent to a chunk of its own. Errc::stale means that it may work later.
    Task<Result<>> unpack(Inode file);

    Task<Result<Loose>> add_loose(AddLooseChunk wanted);
    [[nodiscard]] bool is_loose(ChunkId chunk) const { return loose_.contains(chunk); }

private:
    Task<Result<std::uint64_t>> replay_once(ClientId client);
    [[nodiscard]] bool is_given_up(const Chunk& chunk) const;

    Env env_;
    Tuning tuning_;
    Ledger& ledger_;
    const Disks& disks_;
    const Placement& placement_;
    Chunks& chunks_;
    std::set<ChunkId> loose_;
};

}  // namespace gabion::master
