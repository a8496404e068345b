#pragma once

#include "metamaster/chunks/packs.h"
#include "metamaster/clients/inode_watch.h"

namespace gabion::master {

/// Tells clients where a file's bytes are, and gives a file new chunks as it is written.
class FileMapper {
public:
    FileMapper(const Env& env, const Tuning& tuning, Ledger& ledger, Disks& disks, const Placement& placement,
               Chunks& chunks, Packs& packs, InodeWatch& watch)
        : env_(env),
          tuning_(tuning),
          ledger_(ledger),
          disks_(disks),
          placement_(placement),
          chunks_(chunks),
          packs_(packs),
          watch_(watch) {}

    Task<Result<FileMap>> map(MapRange request);
    Task<Result<Done>> await_growth(AwaitGrowth request);

    /// `holder` is the caller's key for the data plane, to which the ticket is bound.
    Task<Result<ChunkPlace>> locate(KeyBytes holder, Limits limits, LocateChunk request);

    /// Seals the open chunk, and keeps appenders from opening another until `end_cut`, or for a moment.
    Task<Result<>> begin_cut(InodeId inode);
    void end_cut(InodeId inode);

    /// Moves what the file has in a pack to a chunk of its own.
    Task<Result<>> unpack(InodeId inode);

private:
    Task<Result<>> extend(const MapRange& request);
    Task<Result<>> seal(const Inode& file);

    Env env_;
    Tuning tuning_;
    Ledger& ledger_;
    Disks& disks_;
    const Placement& placement_;
    Chunks& chunks_;
    Packs& packs_;
    InodeWatch& watch_;
    std::optional<TicketSigner> signer_;
    KeyedMutex<InodeId> locks_;
    std::map<InodeId, Instant> cutting_;
};

}  // namespace gabion::master
