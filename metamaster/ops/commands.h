#pragma once

#include "common/wire/admin_messages.h"
#include "metamaster/state/state.h"

// What the Raft log carries. Commands use no clock, network or coroutine, and one that fails changes nothing.
// Each may be logged twice, or late, so each checks for itself that it still applies.
namespace gabion::master {

struct Found {
    using Reply = Done;
    Globals globals;

    GABION_FIELDS(globals)
};

struct BeginClient {
    using Reply = ClientId;
    KeyBytes key{};
    std::string label;
    Limits limits;

    GABION_FIELDS(key, label, limits)
};

struct EndedClient {
    std::uint64_t roster_generation = 0;
    bool has_holds = false;

    GABION_FIELDS(roster_generation, has_holds)
};

/// A client with no holds and no pack is forgotten at once.
struct EndClient {
    using Reply = EndedClient;
    ClientId client{};

    GABION_FIELDS(client)
};

/// Applies what an ended client had logged in its pack.
struct ReplayLog {
    using Reply = std::vector<Error>;
    ApplyAhead logged;

    GABION_FIELDS(logged)
};

/// Frees some of an ended client's holds, and says whether any remain. With the first goes its pack.
struct ReleaseClient {
    using Reply = bool;
    ClientId client{};
    std::uint64_t pack_length = 0;

    GABION_FIELDS(client, pack_length)
};

/// No chunk id up to this one is issued from now on.
struct SkipChunkIds {
    using Reply = Done;
    ChunkId last{};

    GABION_FIELDS(last)
};

/// A chunk for the leader to fill. It is garbage from the start, so that none is left behind if the leader dies.
struct AddLooseChunk {
    using Reply = Chunk;
    InodeId owner{};
    std::uint32_t copies = 0;
    std::uint64_t capacity = 0;
    bool fixed = false;

    GABION_FIELDS(owner, copies, capacity, fixed)
};

/// Puts a loose chunk in place of its owner's packed extent, if that is unchanged. Unless fixed, it becomes the open
/// one.
struct Unpack {
    using Reply = Done;
    ChunkId chunk{};
    Extent extent;

    GABION_FIELDS(chunk, extent)
};

struct PackedExtent {
    InodeId inode{};
    Extent extent;

    GABION_FIELDS(inode, extent)
};

/// The bytes of these extents now also lie in another pack, one after the other. Those that are unchanged move there.
struct Repack {
    using Reply = Done;
    ChunkId chunk{};
    std::uint64_t offset = 0;
    std::vector<PackedExtent> extents;

    GABION_FIELDS(chunk, offset, extents)
};

/// Gives the offset an extent, or the file an open one, unless it has one or its open extent is in the way.
struct AddExtent {
    using Reply = Done;
    ClientId client{};
    InodeId inode{};
    std::optional<std::uint64_t> offset;
    std::uint32_t default_copies = 0;
    std::uint64_t chunk_size = 0;

    GABION_FIELDS(client, inode, offset, default_copies, chunk_size)
};

/// Without a length, it applies only to a chunk that has never had replicas.
struct SealExtent {
    using Reply = Done;
    InodeId inode{};
    ChunkId chunk{};
    std::optional<ChunkLength> final;

    GABION_FIELDS(inode, chunk, final)
};

/// Notes the length that a chunk had when it last gave up its primary.
struct SettleSize {
    using Reply = Done;
    ChunkId chunk{};
    std::uint64_t version = 0;
    ChunkLength length;

    GABION_FIELDS(chunk, version, length)
};

struct ReserveVersion {
    using Reply = Chunk;
    ChunkId chunk{};

    GABION_FIELDS(chunk)
};

struct SetReplicas {
    using Reply = Chunk;
    ChunkId chunk{};
    std::uint64_t version = 0;
    std::vector<DiskId> replicas;
    DiskId primary{};

    GABION_FIELDS(chunk, version, replicas, primary)
};

/// Forgets those of the chunks that are garbage and no longer needed, and gives their last records.
struct CollectChunks {
    using Reply = std::vector<Chunk>;
    std::vector<ChunkId> chunks;

    GABION_FIELDS(chunks)
};

/// Frees more of the inodes that are dead, and passes the totals of the others up to their parents.
struct TidyInodes {
    using Reply = Done;
    std::vector<InodeId> inodes;
    bool kept_too = false;  ///< Also frees those that are being kept.

    GABION_FIELDS(inodes, kept_too)
};

/// A disk that is known keeps its standing.
struct PutDisk {
    using Reply = Done;
    DiskRecord disk;

    GABION_FIELDS(disk)
};

/// Fails with Errc::not_empty while it has replicas.
struct ForgetDisk {
    using Reply = Done;
    DiskId disk{};

    GABION_FIELDS(disk)
};

/// Changes the standing of some disks.
struct SetStanding {
    using Reply = Done;
    std::vector<DiskId> disks;
    Standing standing = Standing::serving;

    GABION_FIELDS(disks, standing)
};

struct RemoveMaster {
    using Reply = Done;
    std::string name;

    GABION_FIELDS(name)
};

/// Takes away the key of a chunk server all of whose disks have been removed. Says whether there was one.
struct RemoveServer {
    using Reply = bool;
    std::string name;

    GABION_FIELDS(name)
};

using Command = std::variant<Found, BeginClient, EndClient, ReleaseClient, ApplyChanges, AddExtent, SealExtent,
                             SettleSize, ReserveVersion, SetReplicas, CollectChunks, TidyInodes, PutDisk, ForgetDisk,
                             SetStanding, RemoveMaster, AddNode, ApplyAhead, ReplayLog, SkipChunkIds, AddLooseChunk,
                             Unpack, Repack, AddKey, RevokeKey, RemoveServer>;

Result<Done> apply(State& state, const Found& command);
Result<ClientId> apply(State& state, const BeginClient& command);
Result<EndedClient> apply(State& state, const EndClient& command);
Result<bool> apply(State& state, const ReleaseClient& command);
Result<std::vector<Outcome>> apply(State& state, const ApplyChanges& command);
Result<std::vector<Error>> apply(State& state, const ApplyAhead& command);
Result<std::vector<Error>> apply(State& state, const ReplayLog& command);
Result<Done> apply(State& state, const SkipChunkIds& command);
Result<Chunk> apply(State& state, const AddLooseChunk& command);
Result<Done> apply(State& state, const Unpack& command);
Result<Done> apply(State& state, const Repack& command);
Result<Done> apply(State& state, const AddExtent& command);
Result<Done> apply(State& state, const SealExtent& command);
Result<Done> apply(State& state, const SettleSize& command);
Result<Chunk> apply(State& state, const ReserveVersion& command);
Result<Chunk> apply(State& state, const SetReplicas& command);
Result<std::vector<Chunk>> apply(State& state, const CollectChunks& command);
Result<Done> apply(State& state, const TidyInodes& command);
Result<Done> apply(State& state, const PutDisk& command);
Result<Done> apply(State& state, const ForgetDisk& command);

Result<Done> apply(State& state, const SetStanding& command);
Result<Done> apply(State& state, const RemoveMaster& command);
Result<Done> apply(State& state, const AddNode& command);
Result<bool> apply(State& state, const AddKey& command);
Result<bool> apply(State& state, const RevokeKey& command);
Result<bool> apply(State& state, const RemoveServer& command);

/// Fails with Errc::permission_denied.
Result<> check_not_revoked(const State& state, const KeyBytes& key);

Result<> check_word(const std::string& name_or_address);

/// Fails unless a new member of the cluster may have that name and key.
Result<> check_unused(const State& state, const Globals& globals, const std::string& name, const PublicKey& key);

std::string encode_command(const Command& command);

/// Applies an encoded Command, and gives an encoded `std::variant<Reply, Error>`.
std::string apply_encoded(Transaction& tables, WallTime time, std::string_view command);

/// The writers that have yet to confirm the cut that made a chunk garbage.
std::vector<ClientId> unconfirmed_writers(const State& state, const Garbage& garbage);

}  // namespace gabion::master
