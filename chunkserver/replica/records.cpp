#include "chunkserver/replica/records.h"

namespace gabion::chunk {

bool is_well_formed(const Mutation& mutation) {
    if (mutation.is_seal()) return mutation.offset == 0;
    if (mutation.offset > max_chunk_size || mutation.size > max_chunk_size - mutation.offset) return false;
    if (!mutation.hole) return true;
    const Span& hole = *mutation.hole;
    return hole.offset >= mutation.offset && hole.offset <= mutation.end() &&
           hole.size <= mutation.end() - hole.offset &&
           (hole.size == 0 ||
            (hole.offset % block_size == 0 && (hole.size % block_size == 0 || hole.end() == mutation.end())));
}

bool is_well_formed(const StoredMutation& stored) {
    const Mutation& mutation = stored.mutation;
    return is_well_formed(mutation) && stored.bytes.size() + stored.direct_size() == mutation.payload_size() &&
           (stored.direct_sums.empty() ||
            (!mutation.hole && stored.direct_begin() + stored.direct_size() <= mutation.end()));
}

bool is_well_formed(const ReplicaState& state) {
    constexpr std::uint64_t max_sequence = std::uint64_t{1} << 62U;
    const ContentState& content = state.content;
    if (state.committed > max_sequence || content.length > max_chunk_size) return false;
    if (content.sums.size() * block_size > round_up(content.length, block_size)) return false;
    if (!content.last_block.empty() && content.last_block.size() != block_size) return false;
    for (std::uint64_t sequence = state.committed; const StoredMutation& stored : state.pending) {
        if (!is_well_formed(stored) || stored.mutation.sequence != ++sequence) return false;
    }
    return true;
}

}  // namespace gabion::chunk
