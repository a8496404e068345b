#pragma once

#include <optional>

#include "common/auth/ticket.h"
#include "common/transport/network.h"
#include "common/wire/method.h"

// From clients to disks. Errc::stale means "ask the master where the chunk is, and try again".
namespace gabion {

struct ChunkData {
    std::uint64_t length = 0;  ///< Of the whole chunk, as committed.
    bool sealed = false;
    WallTime modified;
    Buffer payload;

    bool written = true;  ///< Not sent. A client makes up an answer with this off for a chunk that has no replicas.

    GABION_FIELDS(length, sealed, modified)
};

/// With a size of zero, it only measures the chunk.
struct ReadChunk {
    static constexpr std::uint64_t max_size = 4 * MiB;
    /// Short enough that a follower notices a dead server well within the time a failover may take.
    static constexpr Duration growth_wait = 900ms;
    GABION_REQUEST(read, ChunkData)
    Ticket ticket;
    std::uint64_t version = 0;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    bool await_growth = false;  ///< At the end of an open chunk, wait a while for more.

    /// In place of any bytes, send one bit for each block of the whole chunk, lowest first: set unless it is a hole.
    bool map_blocks = false;

    GABION_FIELDS(ticket, version, offset, size, await_growth, map_blocks)
};

/// What makes a mutation land once. A lane is one ordered series of a client's mutations.
struct Stamp {
    std::uint32_t lane = 0;
    std::uint64_t number = 0;
    std::uint64_t confirmed = 0;  ///< The client knows the outcome of every number before this one.

    GABION_FIELDS(lane, number, confirmed)
};

enum class Verdict : std::uint8_t {
    landed,
    sealed,  ///< It is not in this chunk, and never will be.
    full,    ///< It is not in this chunk, because a replica's disk has no room.
};
constexpr Verdict last_value(Verdict /*tag*/) { return Verdict::full; }

struct Receipt {
    Verdict verdict = Verdict::landed;
    std::uint64_t offset = 0;

    /// Once it has landed: the chunk's length, and how much of that is in blocks that are holes.
    std::uint64_t length = 0;
    std::uint64_t holes = 0;

    GABION_FIELDS(verdict, offset, length, holes)
};

/// A write, or without an offset, a record append. Any error leaves the outcome open: ask the same chunk again.
struct Mutate {
    GABION_REQUEST(mutate, Receipt)
    Ticket ticket;
    std::uint64_t version = 0;
    Stamp stamp;
    std::optional<std::uint64_t> offset;
    std::uint32_t checksum = 0;
    Buffer payload;

    /// If not zero, there is no payload. This many bytes from `offset` become zeros, and the whole blocks among them
    /// holes. The chunk's length stays, so it lands also if the chunk is shorter, sealed or on a full disk.
    std::uint64_t erase = 0;

    GABION_FIELDS(ticket, version, stamp, offset, checksum, erase)
};

}  // namespace gabion
