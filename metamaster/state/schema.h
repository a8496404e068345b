#pragma once

#include "common/store/table.h"
#include "common/wire/client_messages.h"
#include "common/wire/disk_messages.h"

// The masters' replicated state. Every master derives the same from the log.
namespace gabion::master {

struct Globals {
    KeyBytes ticket_secret{};
    std::vector<Principal> principals;
    std::vector<MasterAddress> masters;  ///< Who should be masters. The leader steers Raft's membership towards it.
    std::uint64_t roster_generation = 1;
    std::uint64_t founding = 0;  ///< Random. It tells this state from that of masters that were all wiped since.
    std::vector<std::string> removed_masters;
    std::vector<KeyBytes> removed_master_keys;  ///< Refused even where a master's settings still list them.

    GABION_FIELDS(ticket_secret, principals, masters, roster_generation, founding, removed_masters, removed_master_keys)
};

struct Counters {
    std::uint64_t last_inode = raw(root_inode);
    std::uint64_t last_chunk = 0;
    std::uint64_t last_client = 0;
    std::uint64_t inodes = 1;
    std::uint64_t chunks = 0;
    std::map<std::uint64_t, std::uint64_t> by_replicas;  ///< How many chunks have each number of them, from one up.

    GABION_FIELDS(last_inode, last_chunk, last_client, inodes, chunks, by_replicas)
};

struct Hold {
    ClientId client{};
    HoldWish wish;
    std::uint64_t cuts_confirmed = 0;

    std::vector<Lock> locks;

    [[nodiscard]] bool writes() const { return wish.mode == HoldMode::write; }
    GABION_FIELDS(client, wish, cuts_confirmed, locks)
};

struct Totals {
    std::uint64_t bytes = 0;
    std::uint64_t inodes = 0;

    bool operator==(const Totals&) const = default;
    GABION_FIELDS(bytes, inodes)
};

/// `attributes.allocated` leaves the open extent out.
struct Inode : Metadata {
    /// One of its names, under which it is counted. None once it is unlinked. The root is its own parent.
    InodeId parent{};
    std::string name;

    /// The first extent, if it is in a pack. It is kept here so that a listing finds it without a further read.
    std::optional<Extent> packed;

    /// The last extent, if it may still grow. `attributes.size` then lags behind it while anyone writes.
    std::optional<Extent> open;
    bool size_unsure = false;  ///< A writer went without saying how far it got.
    std::uint64_t cuts = 0;    ///< How often chunks have been taken out of the file.
    std::vector<Hold> holds;

    Totals below;    ///< A directory's descendants, as far as they have been counted.
    Totals counted;  ///< What the parent's `below` includes of this inode.

    /// Once it is unlinked: the limited clients in whose directories it lay. One may have it open with no hold yet.
    std::vector<ClientId> deleted_within;

    [[nodiscard]] bool is_dead() const { return attributes.links == 0 && holds.empty(); }
    [[nodiscard]] Totals totals() const { return {below.bytes + attributes.size, below.inodes + 1}; }
    [[nodiscard]] std::uint32_t copies_or(std::uint64_t usual) const {
        return copies == 0 ? static_cast<std::uint32_t>(usual) : copies;
    }
    [[nodiscard]] ChunkId open_chunk() const { return open ? open->chunk : ChunkId{}; }
    /// Whether it is a file that has no bytes but those in a pack.
    [[nodiscard]] bool is_small() const {
        return attributes.kind == InodeKind::file && !open && attributes.size == (packed ? packed->length : 0);
    }
    GABION_FIELDS(static_cast<Metadata&>(*this), parent, name, packed, open, size_unsure, cuts, holds, below, counted,
                  deleted_within)
};

struct DirectoryEntry {
    InodeId inode{};
    InodeKind kind = InodeKind::file;

    GABION_FIELDS(inode, kind)
};

struct Chunk {
    ChunkId id{};
    InodeId owner{};  ///< None for a pack.
    std::uint32_t copies = 0;
    std::uint64_t capacity = 0;
    bool fixed = false;  ///< It fills a hole, so it is born sealed, as `capacity` zeros.

    std::uint64_t version = 0;   ///< The one that `replicas` belong to. Zero until it is first written.
    std::uint64_t reserved = 0;  ///< The highest that any disk may have heard of.
    std::vector<DiskId> replicas;
    DiskId primary{};  ///< If there is none, no mutation is in doubt and none can be made.

    GABION_FIELDS(id, owner, copies, capacity, fixed, version, reserved, replicas, primary)
};

struct Pack {
    ClientId writer{};  ///< While it has one, the pack is pinned, and its length is not known here.
    std::uint64_t length = 0;
    std::uint64_t live = 0;  ///< The bytes that extents refer to.

    GABION_FIELDS(writer, length, live)
};

/// A chunk that no extent refers to. It is kept until its file's writers have confirmed that cut, since one of them
/// may still need to ask it whether a record landed.
struct Garbage {
    InodeId inode{};
    std::uint64_t cut = 0;

    GABION_FIELDS(inode, cut)
};

struct Client {
    KeyBytes key{};
    std::string label;
    bool ended = false;          ///< Its holds remain until every disk has fenced it.
    std::uint64_t streamed = 0;  ///< How many changes of its stream have been applied.
    PackPlace log;               ///< Its pinned pack, and where in it the changes may begin that have not been.
    Limits limits;               ///< Those of its key, which hold for the replay of its log too.

    GABION_FIELDS(key, label, ended, streamed, log, limits)
};

/// Inode numbers from `begin` up to `end`.
struct InodeRange {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;

    GABION_FIELDS(begin, end)
};

/// The last batch of one of a client's queues.
struct Batch {
    std::uint64_t sequence = 0;
    std::vector<Outcome> outcomes;

    GABION_FIELDS(sequence, outcomes)
};

enum class Standing : std::uint8_t {
    serving,
    draining,  ///< Its replicas are moved elsewhere.
    removed,   ///< Its replicas are made again elsewhere at once, and it may not come back.
};
constexpr Standing last_value(Standing /*tag*/) { return Standing::removed; }

struct DiskRecord {
    DiskIdentity identity;
    KeyBytes key{};  ///< Its server's, for the data plane.
    Standing standing = Standing::serving;

    [[nodiscard]] bool is_leaving() const { return standing != Standing::serving; }

    [[nodiscard]] Endpoint endpoint() const { return {identity.address, key}; }
    GABION_FIELDS(identity, key, standing)
};

inline constexpr Table<Globals> globals_table{'G', "the cluster's record"};
inline constexpr Table<Counters> counters_table{'N', "the counters"};
inline constexpr Table<Client, ClientId> client_table{'C', "a client"};
inline constexpr Table<DiskRecord, DiskId> disk_table{'D', "a disk"};
inline constexpr Table<Inode, InodeId> inode_table{'i', "an inode"};
inline constexpr Table<DirectoryEntry, InodeId, std::string> entry_table{'e', "a directory entry"};
inline constexpr Table<Chunk, ChunkId> chunk_table{'c', "a chunk"};
inline constexpr Table<Garbage, ChunkId> garbage_table{'g', "a garbage chunk"};

inline constexpr Table<Batch, ClientId, std::uint64_t> batch_table{'b', "a client's last changes"};
inline constexpr Table<Pack, ChunkId> pack_table{'p', "a pack"};

/// The keys of clients and admins that are never admitted again, by the bytes of the control key.
inline constexpr Table<Principal, std::string> revoked_table{'R', "a revoked key"};

/// What a client that is limited to a directory has been granted and has yet to use, in rising order.
inline constexpr Table<std::vector<InodeRange>, ClientId> granted_table{'n', "a client's inode numbers"};

/// Deleted files that a client with no hold may still be reading, and when the leader logged their deletion.
inline constexpr Table<WallTime, InodeId> kept_table{'K', "a deleted file that is kept"};

/// The runs of chunk ids that were skipped, by the last of each. The value is the first.
inline constexpr Table<ChunkId, ChunkId> skipped_table{'k', "a run of skipped chunk ids"};

/// An inode's names beyond the one in its record, by inode, directory and name.
inline constexpr Table<Mark, InodeId, InodeId, std::string> further_name_table{'l', "a hard link"};

/// Sealed extents that are not in packs, by the offset of their end, so that a forward scan finds the one that holds an
/// offset.
inline constexpr Table<Extent, InodeId, std::uint64_t> extent_table{'x', "an extent"};

// Indexes.
inline constexpr Table<Mark, ChunkId, InodeId, std::uint64_t> reference_table{'r', "a chunk's reference"};
inline constexpr Table<Mark, DiskId, ChunkId> replica_table{'d', "a disk's replica"};
inline constexpr Table<Mark, ChunkId> miscopied_table{'w', "a chunk with the wrong number of copies"};
inline constexpr Table<Mark, ChunkId> sparse_table{'s', "a pack that is mostly waste"};
inline constexpr Table<Mark, ClientId, InodeId> hold_table{'h', "a client's hold"};
inline constexpr Table<Mark, InodeId, ClientId> confined_table{'j', "a client that is limited to a directory"};
inline constexpr Table<Mark, InodeId> dead_table{'o', "an inode whose extents are being freed"};
inline constexpr Table<Mark, InodeId> uncounted_table{'u', "an inode whose totals have changed"};

}  // namespace gabion::master
