#pragma once

#include "common/auth/ticket.h"
#include "common/config/settings.h"
#include "common/transport/network.h"
#include "common/wire/changes.h"
#include "common/wire/method.h"
#include "common/wire/status.h"

// Between clients and masters. Every request may be sent again after a failover.
namespace gabion {

struct Greeting {
    ClusterId cluster{};
    std::uint64_t term = 0;
    bool leading = false;
    std::vector<MasterAddress> masters;  ///< They may have changed since the caller was set up.

    GABION_FIELDS(cluster, term, leading, masters)
};

struct Hello {
    GABION_REQUEST(hello, Greeting)
    GABION_NO_FIELDS
};

struct GetStatus {
    GABION_REQUEST(get_status, ClusterStatus)
    GABION_NO_FIELDS
};

struct GetUsage {
    GABION_REQUEST(get_usage, Usage)
    GABION_NO_FIELDS
};

struct LeaseTerms {
    ClientId client{};
    Duration length{};  ///< Counted from when the request was sent.

    GABION_FIELDS(client, length)
};

struct BeginLease {
    GABION_REQUEST(begin_lease, LeaseTerms)
    std::string label;

    GABION_FIELDS(label)
};

/// Like every request that names a client, it fails with Errc::lease_lost once that client's lease has ended.
struct RenewLease {
    GABION_REQUEST(renew_lease, LeaseTerms)
    ClientId client{};

    GABION_FIELDS(client)
};

struct EndLease {
    GABION_REQUEST(end_lease, Done)
    ClientId client{};

    GABION_FIELDS(client)
};

/// One batch of the change stream. A client has one in flight, and a repeat gets the first outcomes.
struct ApplyChanges {
    static constexpr std::size_t max_changes = 64;
    GABION_REQUEST(apply_changes, std::vector<Outcome>)
    ClientId client{};
    std::uint64_t sequence = 0;
    std::vector<Change> changes;

    GABION_FIELDS(client, sequence, changes)
};

/// Returns once the obstacle is gone. It travels outside the change stream, which must never wait for a recall.
struct MakeWay {
    GABION_REQUEST(make_way, Done)
    ClientId client{};
    Obstacle obstacle;

    GABION_FIELDS(client, obstacle)
};

/// The inode itself, or with a name, that entry of it.
struct GetInode {
    GABION_REQUEST(get_inode, Outcome)
    ClientId client{};
    InodeId inode{};
    std::string name;

    GABION_FIELDS(client, inode, name)
};

struct ListDirectory {
    GABION_REQUEST(list_directory, DirectoryPage)
    ClientId client{};
    InodeId directory{};
    std::string after_name;

    GABION_FIELDS(client, directory, after_name)
};

struct Extent {
    std::uint64_t offset = 0;  ///< In the file.
    std::uint64_t length = 0;  ///< For the open extent, how long it may grow.
    ChunkId chunk{};
    std::uint64_t chunk_offset = 0;
    bool open = false;

    [[nodiscard]] std::uint64_t end() const { return offset + length; }
    GABION_FIELDS(offset, length, chunk, chunk_offset, open)
};

/// The extents that reach past some offset, in order. What lies between them is holes.
struct FileMap {
    std::vector<Extent> extents;
    bool more = false;       ///< Nothing is known beyond the last of `extents`.
    std::uint64_t size = 0;  ///< The open extent may have grown beyond it.

    GABION_FIELDS(extents, more, size)
};

enum class Intent : std::uint8_t {
    read,
    write,   ///< The first extent will hold the offset.
    append,  ///< The only extent will be the open one.
};
constexpr Intent last_value(Intent /*tag*/) { return Intent::append; }

struct MapRange {
    GABION_REQUEST(map_range, FileMap)
    ClientId client{};
    InodeId inode{};
    std::uint64_t offset = 0;
    Intent intent = Intent::read;
    ChunkId refused_by{};  ///< An open chunk that takes no more, and must be sealed.

    GABION_FIELDS(client, inode, offset, intent, refused_by)
};

/// Returns once the file's open chunk or size is not the one given, or after a while.
struct AwaitGrowth {
    GABION_REQUEST(await_growth, Done)
    ClientId client{};
    InodeId inode{};
    ChunkId open{};
    std::uint64_t size = 0;

    bool unwritten = false;  ///< Also once the open chunk has replicas.

    GABION_FIELDS(client, inode, open, size, unwritten)
};

struct ChunkPlace {
    std::uint64_t version = 0;
    /// Only the primary, if there is one: it alone has seen every mutation that may still commit.
    /// None if nothing has been written to the chunk yet.
    std::vector<Endpoint> replicas;
    Ticket ticket;

    GABION_FIELDS(version, replicas, ticket)
};

/// Fails with Errc::not_found once the chunk has been collected.
struct LocateChunk {
    GABION_REQUEST(locate_chunk, ChunkPlace)
    ClientId client{};
    ChunkId chunk{};
    bool write = false;
    std::uint64_t failed_version = 0;  ///< A version that did not work for this client, and must be replaced.

    GABION_FIELDS(client, chunk, write, failed_version)
};

/// A notice that the master repeats until the client has acted on it.
struct Recall {
    GABION_REQUEST(recall, Done)
    InodeId inode{};
    std::uint64_t cuts = 0;  ///< If not zero, it asks for ConfirmCuts and not for the delegation.

    GABION_FIELDS(inode, cuts)
};

}  // namespace gabion
