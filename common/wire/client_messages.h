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

    std::uint64_t chunk_size = 0;

    std::uint32_t copies = 0;  ///< Of a file that has no number of its own.

    Limits limits;  ///< Of the client's key.

    GABION_FIELDS(client, length, chunk_size, copies, limits)
};

struct BeginLease {
    GABION_REQUEST(begin_lease, LeaseTerms)
    std::string label;
    /// The caller's lease that has ended, if any. Its log is replayed first, or the caller would miss inodes that it
    /// made.
    ClientId predecessor{};

    GABION_FIELDS(label, predecessor)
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

/// A client's shared delegations on directories live in the leader's memory, under one short lease of their own. So
/// reading costs no commit, and a dead reader or a change of leader holds writers up for no longer than this.
inline constexpr Duration cache_lease = 1s;

struct CacheTerms {
    /// Rises when all the shared delegations that the client had have ended.
    std::pair<std::uint64_t, std::uint64_t> epoch;
    bool renewed = false;  ///< The cache lease runs anew from when the request was sent.

    GABION_FIELDS(epoch.first, epoch.second, renewed)
};

struct RenewCache {
    GABION_REQUEST(renew_cache, CacheTerms)
    ClientId client{};

    GABION_FIELDS(client)
};

/// A batch may have to wait until other clients have answered an Invalidate. What they need in order to answer takes
/// a queue of its own.
enum class ChangeQueue : std::uint8_t { ordinary, prompt };
constexpr ChangeQueue last_value(ChangeQueue /*tag*/) { return ChangeQueue::prompt; }

inline constexpr std::size_t max_batch_bytes = 512 * KiB;

/// Changes whose callers wait for them. A client has one batch of each queue in flight, and a repeat gets the first
/// outcomes.
struct ApplyChanges {
    static constexpr std::size_t max_changes = 64;
    GABION_REQUEST(apply_changes, std::vector<Outcome>)
    ClientId client{};
    std::uint64_t sequence = 0;
    std::vector<TimedChange> changes;
    ChangeQueue queue = ChangeQueue::ordinary;

    /// Set by the leader, while a client that it cannot reach may have a file open with no hold. The files that these
    /// changes delete are then kept for a client lease, and a hold for reading brings one back.
    bool keep_deleted = false;

    GABION_FIELDS(client, sequence, changes, queue, keep_deleted)
};

/// Part of a client's change stream: changes that it has already made in its cache, under exclusive delegations.
/// They are numbered from one, and those that have been applied before are skipped.
struct StreamPart {
    static constexpr std::size_t max_changes = 256;
    std::uint64_t first = 0;
    std::vector<TimedChange> changes;

    GABION_FIELDS(first, changes)
};

/// Gives the errors of the changes that were refused, which only a bug can cause.
struct ApplyAhead {
    GABION_REQUEST(apply_ahead, std::vector<Error>)
    ClientId client{};
    StreamPart part;
    PackPlace log;  ///< Once these are applied, so is all that the client has logged before this place.

    bool keep_deleted = false;  ///< As in ApplyChanges.

    GABION_FIELDS(client, part, log, keep_deleted)
};

/// A pack is a series of frames. Each is this, then the bytes of small files, then a stored StreamPart.
struct PackFrame {
    static constexpr std::size_t encoded_size = 8;
    static constexpr std::size_t max_size = 1 * MiB;
    std::uint32_t data_size = 0;
    std::uint32_t log_size = 0;

    [[nodiscard]] std::uint64_t size() const { return encoded_size + std::uint64_t{data_size} + log_size; }
    GABION_FIELDS(data_size, log_size)
};

/// Gives a lock of another client that is in the way. With `wait`, it first waits a while for there to be none.
struct FindLock {
    GABION_REQUEST(find_lock, std::optional<Lock>)
    ClientId client{};
    InodeId inode{};
    Lock wanted;
    bool wait = false;

    GABION_FIELDS(client, inode, wanted, wait)
};

/// Returns once the obstacle is gone. It travels apart from changes, so that it holds none up.
struct MakeWay {
    GABION_REQUEST(make_way, Done)
    ClientId client{};
    Obstacle obstacle;

    GABION_FIELDS(client, obstacle)
};

struct InodeAnswer {
    std::optional<Obstacle> obstacle;
    std::optional<InodeView> inode;  ///< Nothing if the directory has no such name.
    bool name_delegated = false;     ///< Whether the client may cache what the name leads to.
    CacheTerms terms;

    GABION_FIELDS(obstacle, inode, name_delegated, terms)
};

/// The inode itself, or with a name, that entry of it.
struct GetInode {
    GABION_REQUEST(get_inode, InodeAnswer)
    ClientId client{};
    InodeId inode{};
    std::string name;

    GABION_FIELDS(client, inode, name)
};

struct Listed {
    InodeView directory;
    std::vector<NamedInode> entries;
    std::vector<InodeView> inodes;  ///< Of those entries that the client may cache.
    bool more = false;

    GABION_FIELDS(directory, entries, inodes, more)
};

struct ListAnswer {
    std::optional<Obstacle> obstacle;
    std::vector<Listed> listings;  ///< The one that was asked for comes first.
    CacheTerms terms;

    GABION_FIELDS(obstacle, listings, terms)
};

struct ListDirectory {
    static constexpr std::size_t max_entries = 1024;
    GABION_REQUEST(list_directory, ListAnswer)
    ClientId client{};
    InodeId directory{};
    std::string after_name;
    std::uint64_t limit = max_entries;  ///< On the entries of all the listings together.
    std::vector<InodeId> also;          ///< Others to list from their start, as far as there is room.

    GABION_FIELDS(client, directory, after_name, limit, also)
};

struct Extent {
    std::uint64_t offset = 0;  ///< In the file.
    std::uint64_t length = 0;  ///< For the open extent, how long it may grow.
    ChunkId chunk{};
    std::uint64_t chunk_offset = 0;
    bool open = false;
    bool packed = false;      ///< Its bytes never change. It is a file's first extent, at offset zero.
    std::uint64_t holes = 0;  ///< How many of its bytes take no room, as last reported.

    [[nodiscard]] std::uint64_t end() const { return offset + length; }
    bool operator==(const Extent&) const = default;
    GABION_FIELDS(offset, length, chunk, chunk_offset, open, packed, holes)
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

    InodeId file{};                     ///< If set, `ticket` covers only that file's bytes in a pack.
    std::map<InodeId, Ticket> further;  ///< The same for those of the other files that are still there.

    GABION_FIELDS(version, replicas, ticket, file, further)
};

/// Fails with Errc::not_found once the chunk has been collected.
struct LocateChunk {
    static constexpr std::size_t max_files = 256;
    GABION_REQUEST(locate_chunk, ChunkPlace)
    ClientId client{};
    ChunkId chunk{};
    bool write = false;
    std::uint64_t failed_version = 0;  ///< A version that did not work for this client, and must be replaced.

    /// A key that is limited to a directory reads a pack only file by file, and must name some. If the first is no
    /// longer there, the pack counts as collected.
    std::vector<InodeId> files;

    GABION_FIELDS(client, chunk, write, failed_version, files)
};

/// A notice that the master repeats until the client has acted on it.
struct Recall {
    GABION_REQUEST(recall, Done)
    InodeId inode{};
    std::uint64_t cuts = 0;  ///< If not zero, it asks for ConfirmCuts and not for the delegation.

    GABION_FIELDS(inode, cuts)
};

/// What another client is about to change, of what a shared delegation on `directory` lets a client cache.
/// Its attributes are always included.
struct Doomed {
    InodeId directory{};
    std::string name;
    InodeId inode{};  ///< With or without a name: one of the files in it.
    bool whole = false;

    auto operator<=>(const Doomed&) const = default;
    GABION_FIELDS(directory, name, inode, whole)
};

/// Answered once the client no longer uses those things, with the directories of which it keeps nothing at all.
struct Invalidate {
    GABION_REQUEST(invalidate, std::vector<InodeId>)
    std::vector<Doomed> doomed;

    GABION_FIELDS(doomed)
};

}  // namespace gabion
