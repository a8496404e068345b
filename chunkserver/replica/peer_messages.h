#pragma once

#include "chunkserver/replica/records.h"

// Between disks.
namespace gabion::chunk {

struct Stored {
    bool full = false;  ///< The disk, or one further down the chain, should be given no more.

    GABION_FIELDS(full)
};

/// Answered once the mutation, and all before it, are on this disk and on every disk of `chain`.
struct Replicate {
    GABION_REQUEST(replicate, Stored)
    ChunkId chunk{};
    std::uint64_t version = 0;
    std::uint64_t committed = 0;
    std::vector<Endpoint> chain;
    Mutation mutation;
    Buffer payload;

    GABION_FIELDS(chunk, version, committed, chain, mutation)
};

/// A notice, for when no further mutation carries the news.
struct Commit {
    GABION_REQUEST(commit, Done)
    ChunkId chunk{};
    std::uint64_t version = 0;
    std::uint64_t committed = 0;

    GABION_FIELDS(chunk, version, committed)
};

struct FetchState {
    GABION_REQUEST(fetch_state, ReplicaState)
    ChunkId chunk{};
    std::uint64_t version = 0;

    GABION_FIELDS(chunk, version)
};

struct FetchedBlocks {
    Buffer payload;

    GABION_NO_FIELDS
};

struct FetchBlocks {
    static constexpr std::uint32_t max_count = MiB / block_size;
    GABION_REQUEST(fetch_blocks, FetchedBlocks)
    ChunkId chunk{};
    std::uint64_t version = 0;
    std::uint32_t first = 0;
    std::uint32_t count = 0;

    GABION_FIELDS(chunk, version, first, count)
};

struct FetchedMutation {
    Mutation mutation;
    Buffer payload;

    GABION_FIELDS(mutation)
};

struct FetchMutation {
    GABION_REQUEST(fetch_mutation, FetchedMutation)
    ChunkId chunk{};
    std::uint64_t version = 0;
    std::uint64_t sequence = 0;

    GABION_FIELDS(chunk, version, sequence)
};

/// Refuses a mutation whose bytes or bounds are not what its primary would have sent.
Result<> check_mutation(const Mutation& mutation, const Buffer& bytes);

}  // namespace gabion::chunk
