#pragma once

#include <optional>

#include "common/base/ids.h"
#include "common/transport/network.h"
#include "common/wire/counters.h"
#include "common/wire/data_messages.h"
#include "common/wire/method.h"

// Between disks and the leading master.
namespace gabion {

struct DiskIdentity {
    DiskId id{};
    std::string server;
    std::string host;
    std::string rack;
    std::string address;

    bool operator==(const DiskIdentity&) const = default;
    GABION_FIELDS(id, server, host, rack, address)
};

enum class ReplicaCondition : std::uint8_t {
    resting,  ///< Sound, and not acting as primary.
    leading,
    idle,  ///< Acting as primary, but nobody writes.
    damaged,
    gone,  ///< It has just been dropped.
};
constexpr ReplicaCondition last_value(ReplicaCondition /*tag*/) { return ReplicaCondition::gone; }

struct ReplicaReport {
    ChunkId chunk{};
    std::uint64_t version = 0;
    ReplicaCondition condition = ReplicaCondition::resting;

    GABION_FIELDS(chunk, version, condition)
};

/// Delete the replica, unless it has heard of a later version.
struct DropOrder {
    ChunkId chunk{};
    std::uint64_t version = 0;

    GABION_FIELDS(chunk, version)
};

/// Who may connect to a disk, and whose tickets count.
struct Roster {
    std::uint64_t generation = 0;
    KeyBytes ticket_secret{};
    std::vector<Principal> principals;
    std::vector<ClientId> clients;  ///< Sorted. The rest of those up to `newest_client` have lost their lease.
    ClientId newest_client{};

    GABION_FIELDS(generation, ticket_secret, principals, clients, newest_client)
};

struct Orders {
    std::uint64_t founding = 0;
    std::vector<DropOrder> drops;

    GABION_FIELDS(founding, drops)
};

/// One page of everything that a disk holds: its replicas from `first` on, in order. A session begins with these, and
/// the disk gets no lease before it has dropped those that are out of date.
struct RegisterDisk {
    static constexpr std::size_t page_size = 4096;
    GABION_REQUEST(register_disk, Orders)
    DiskIdentity disk;
    std::uint64_t session = 0;
    ChunkId first{};
    std::vector<ReplicaReport> replicas;
    bool last_page = false;
    std::uint64_t founding = 0;  ///< That of the first masters that it ever registered with. It serves no others.

    GABION_FIELDS(disk, session, first, replicas, last_page, founding)
};

struct DiskLease {
    Duration length{};  ///< Counted from when the heartbeat was sent.
    WallTime master_time;
    std::optional<Roster> roster;  ///< If the disk's is out of date.
    std::vector<DropOrder> drops;

    GABION_FIELDS(length, master_time, roster, drops)
};

struct DiskLoad {
    std::uint64_t total_bytes = 0;
    std::uint64_t free_bytes = 0;
    std::uint64_t used_bytes = 0;  ///< By replicas. The disk may hold other things too.
    std::uint64_t replicas = 0;
    DiskCounters counters;
    std::string version;  ///< Of its server's program.

    GABION_FIELDS(total_bytes, free_bytes, used_bytes, replicas, counters, version)
};

/// Fails with Errc::stale if the session is over. The disk then registers again, as it does after any lost answer.
struct Heartbeat {
    GABION_REQUEST(heartbeat, DiskLease)
    DiskId disk{};
    std::uint64_t session = 0;
    std::uint64_t roster_generation = 0;
    DiskLoad load;
    std::vector<ReplicaReport> news;

    GABION_FIELDS(disk, session, roster_generation, load, news)
};

struct Prefix {
    std::uint64_t sequence = 0;  ///< Of the last mutation on disk, committed or not.
    std::uint64_t committed = 0;
    bool damaged = false;

    GABION_FIELDS(sequence, committed, damaged)
};

/// The first step of a version change: the replica takes no more mutations of earlier versions.
struct Fence {
    GABION_REQUEST(fence, Prefix)
    ChunkId chunk{};
    std::uint64_t version = 0;
    std::uint64_t logged_version = 0;  ///< A replica that has not heard of this one is out of date, and must say so.
    bool create = false;               ///< Start an empty replica.
    std::uint64_t fixed_length = 0;    ///< If not zero, start it sealed, as this many zeros.

    GABION_FIELDS(chunk, version, logged_version, create, fixed_length)
};

/// Brings a disk up to `sequence`. The first of `sources` holds that prefix, and the rest stand in where it is damaged.
struct Pull {
    GABION_REQUEST(pull, Done)
    ChunkId chunk{};
    std::uint64_t version = 0;
    std::uint64_t sequence = 0;
    std::vector<Endpoint> sources;
    bool whole = false;  ///< Copy everything, in place of whatever the disk has.

    GABION_FIELDS(chunk, version, sequence, sources, whole)
};

/// A replica that is about to be left out of a version stops serving reads.
struct Suspend {
    GABION_REQUEST(suspend, Done)
    ChunkId chunk{};
    std::uint64_t version = 0;

    GABION_FIELDS(chunk, version)
};

struct ChunkLength {
    std::uint64_t length = 0;
    WallTime modified;

    GABION_FIELDS(length, modified)
};

/// The last step: the version's replicas are logged, so their common prefix is committed.
struct Activate {
    GABION_REQUEST(activate, ChunkLength)
    ChunkId chunk{};
    std::uint64_t version = 0;
    std::uint64_t sequence = 0;
    bool lead = false;
    std::vector<Endpoint> secondaries;
    std::uint64_t capacity = 0;

    GABION_FIELDS(chunk, version, sequence, lead, secondaries, capacity)
};

/// Has the primary fix the chunk's length for good.
struct Seal {
    GABION_REQUEST(seal, ChunkLength)
    ChunkId chunk{};
    std::uint64_t version = 0;

    GABION_FIELDS(chunk, version)
};

/// Reads for the leader, as ReadChunk does for a client.
struct Peek {
    static constexpr std::uint64_t max_size = 1 * MiB;
    GABION_REQUEST(peek, ChunkData)
    ChunkId chunk{};
    std::uint64_t version = 0;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;

    GABION_FIELDS(chunk, version, offset, size)
};

/// Has the primary write for the leader, to a chunk that no file refers to yet. After an error the leader gives that
/// chunk up, so nothing needs to land only once.
struct Fill {
    GABION_REQUEST(fill, Receipt)
    ChunkId chunk{};
    std::uint64_t version = 0;
    std::uint64_t offset = 0;
    std::uint32_t checksum = 0;
    Buffer payload;

    GABION_FIELDS(chunk, version, offset, checksum)
};

/// Reads the whole replica. Fails with Errc::damaged or Errc::not_found.
struct Verify {
    GABION_REQUEST(verify, Done)
    ChunkId chunk{};

    GABION_FIELDS(chunk)
};

}  // namespace gabion
