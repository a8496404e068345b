#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "chunkserver/disk/chunk_file.h"
#include "chunkserver/replica/lanes.h"

// What a disk keeps about its replicas, in its journal and in its Store.
namespace gabion::chunk {

inline constexpr std::uint64_t max_chunk_size = 64 * MiB;

struct Span {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;

    [[nodiscard]] std::uint64_t end() const { return offset + size; }
    GABION_FIELDS(offset, size)
};

/// One step of a chunk's history: some bytes at an offset, an erasure, or with neither, the seal.
///
/// A replica never reads its file to apply one. So it covers whole blocks wherever the chunk has bytes already, except
/// in the last block of an open chunk, which the replica keeps at hand.
struct Mutation {
    std::uint64_t sequence = 0;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    std::uint32_t checksum = 0;
    WallTime time;
    ClientId client{};
    Stamp stamp;

    /// Of an erasure: the part of its range, which may be empty, that becomes holes and has no bytes in the payload.
    /// It is whole blocks, of which the last may be cut short by the end of the chunk.
    std::optional<Span> hole;

    [[nodiscard]] bool is_seal() const { return size == 0 && !hole; }
    [[nodiscard]] std::uint64_t payload_size() const { return size - (hole ? hole->size : 0); }
    [[nodiscard]] std::uint64_t end() const { return offset + size; }
    GABION_FIELDS(sequence, offset, size, checksum, time, client, stamp, hole)
};

/// A mutation as it is kept until it commits.
struct StoredMutation {
    Mutation mutation;
    /// If there are any, the mutation's whole blocks went straight to the chunk file, and were synced there first.
    std::vector<BlockSum> direct_sums;
    Buffer bytes;  ///< The rest: all of it, or what comes before and after those blocks.

    [[nodiscard]] std::uint64_t direct_begin() const { return round_up(mutation.offset, block_size); }
    [[nodiscard]] std::uint64_t direct_size() const { return direct_sums.size() * block_size; }
    GABION_FIELDS(mutation, direct_sums, bytes)
};

struct ContentState {
    std::uint64_t length = 0;
    bool sealed = false;
    std::vector<BlockSum> sums;  ///< Up to the last block that is not a hole.
    /// The last block of an open chunk, if it is partly filled. The file's copy is rewritten as the chunk grows, and a
    /// torn write there must not cost the bytes that were acknowledged before.
    Buffer last_block;

    GABION_FIELDS(length, sealed, sums, last_block)
};

struct ReplicaState {
    std::uint64_t version = 0;  ///< The highest it has heard of.
    std::uint64_t born = 0;
    std::uint64_t committed = 0;
    std::uint64_t complete_at = 0;  ///< A copy with a shorter prefix than this may lack what was acknowledged.
    WallTime modified;
    Lanes lanes;
    ContentState content;
    std::vector<StoredMutation> pending;

    GABION_FIELDS(version, born, committed, complete_at, modified, lanes, content, pending)
};

/// The little that is kept in memory for every replica.
struct ReplicaSummary {
    std::uint64_t version = 0;
    std::uint64_t born = 0;
    std::uint64_t used_bytes = 0;
    bool damaged = false;

    GABION_FIELDS(version, born, used_bytes, damaged)
};

/// Whether these are within the bounds that the code relies on. A checksum says only that they have not changed.
bool is_well_formed(const Mutation& mutation);
bool is_well_formed(const StoredMutation& stored);
bool is_well_formed(const ReplicaState& state);

struct Installed {
    ReplicaState state;

    GABION_FIELDS(state)
};

struct Dropped {
    GABION_NO_FIELDS
};

struct Fenced {
    std::uint64_t version = 0;

    GABION_FIELDS(version)
};

struct Committed {
    std::uint64_t sequence = 0;

    GABION_FIELDS(sequence)
};

/// The mutation's bytes follow the record, so that they are not copied to encode it.
struct Logged {
    std::uint64_t committed = 0;
    Mutation mutation;
    std::vector<BlockSum> direct_sums;

    GABION_FIELDS(committed, mutation, direct_sums)
};

struct JournalRecord {
    ChunkId chunk{};
    std::variant<Installed, Dropped, Fenced, Committed, Logged> event;

    GABION_FIELDS(chunk, event)
};

}  // namespace gabion::chunk
