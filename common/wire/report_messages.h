#pragma once

#include "common/wire/client_messages.h"

// Questions to the leading master that change nothing: the recent past, the clients, and where a file lies.
namespace gabion {

/// The whole cluster over one stretch of time.
struct Sample {
    WallTime end;
    Duration length{};

    // What clients did during it.
    std::uint64_t read_bytes = 0;
    std::uint64_t written_bytes = 0;
    std::uint64_t reads = 0;
    std::uint64_t writes = 0;
    std::uint64_t errors = 0;
    Duration read_median{};  ///< These four are zero if there was no such request.
    Duration read_p99{};
    Duration write_median{};
    Duration write_p99{};

    std::uint64_t repair_bytes = 0;

    // As things stood at its end.
    std::uint64_t total_bytes = 0;  ///< This and the next are as in Usage.
    std::uint64_t free_bytes = 0;
    std::uint64_t chunks_to_repair = 0;

    GABION_FIELDS(end, length, read_bytes, written_bytes, reads, writes, errors, read_median, read_p99, write_median,
                  write_p99, repair_bytes, total_bytes, free_bytes, chunks_to_repair)
};

/// It is in the leader's memory, so it begins when that master took over.
struct History {
    static constexpr std::size_t max_samples = 720;
    Duration period{};
    std::vector<Sample> samples;  ///< The oldest first.

    GABION_FIELDS(period, samples)
};

struct GetHistory {
    static constexpr Duration fine_period = 2500ms;  ///< For half an hour.
    static constexpr Duration coarse_period = 2min;  ///< For a day.
    GABION_REQUEST(get_history, History)
    bool coarse = false;

    GABION_FIELDS(coarse)
};

/// A file that a client has open, or a directory that is delegated to it exclusively.
struct HoldReport {
    static constexpr std::size_t max_locks_listed = 16;
    InodeId inode{};
    InodeKind kind = InodeKind::file;
    std::string path;  ///< Empty once it has no name. One that is too long begins with "..." in place of a slash.
    HoldWish wish;
    std::uint64_t lock_count = 0;  ///< Under an exclusive delegation, a client keeps its locks to itself.
    std::vector<Lock> locks;

    GABION_FIELDS(inode, kind, path, wish, lock_count, locks)
};

struct ClientReport {
    ClientId id{};
    std::string label;                     ///< The client's own word for itself.
    std::string key;                       ///< Its key's name, or empty if that is no longer listed.
    bool ended = false;                    ///< Its lease is over, and its holds are about to be released.
    std::uint64_t cached_directories = 0;  ///< Its shared delegations.
    std::vector<HoldReport> holds;
    InodeId next_hold{};  ///< Where to go on, if it has more.

    GABION_FIELDS(id, label, key, ended, cached_directories, holds, next_hold)
};

struct ClientPage {
    std::vector<ClientReport> clients;
    ClientId next{};  ///< None after the last page.

    GABION_FIELDS(clients, next)
};

/// For an administrator or a master. A page has a bounded number of clients, and of holds in all.
struct ListClients {
    static constexpr std::uint64_t max_clients = 256;
    static constexpr std::uint64_t max_holds = 256;
    GABION_REQUEST(list_clients, ClientPage)
    ClientId first{};
    InodeId first_hold{};  ///< Of the client `first`.
    std::uint64_t clients = max_clients;
    std::uint64_t holds_each = 10;

    GABION_FIELDS(first, first_hold, clients, holds_each)
};

enum class ReplicaHealth : std::uint8_t { sound, draining, damaged, down };
constexpr ReplicaHealth last_value(ReplicaHealth /*tag*/) { return ReplicaHealth::down; }

struct ReplicaPlace {
    std::string server;
    std::string address;
    ReplicaHealth health = ReplicaHealth::sound;
    bool primary = false;

    GABION_FIELDS(server, address, health, primary)
};

struct PlacedExtent {
    Extent extent;
    std::uint64_t version = 0;  ///< Zero until the chunk is first written.
    std::uint32_t copies = 0;   ///< How many the chunk should have.
    std::vector<ReplicaPlace> replicas;

    GABION_FIELDS(extent, version, copies, replicas)
};

struct FileLayout {
    std::uint32_t copies = 0;
    std::vector<PlacedExtent> extents;  ///< In order. What lies between them is holes.
    bool more = false;

    GABION_FIELDS(copies, extents, more)
};

/// The extents of a file that end after `offset`, with their replicas.
struct LocateFile {
    static constexpr std::uint64_t max_extents = 256;
    GABION_REQUEST(locate_file, FileLayout)
    InodeId inode{};
    std::uint64_t offset = 0;
    std::uint64_t limit = max_extents;

    GABION_FIELDS(inode, offset, limit)
};

}  // namespace gabion
