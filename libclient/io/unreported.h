#pragma once

#include <algorithm>
#include <set>

#include "common/wire/client_messages.h"
#include "common/wire/data_messages.h"

namespace gabion::client {

/// What a client has written to a file and not yet told the master.
struct Unreported {
    TailLength tail;
    WallTime modified;
    bool appended = false;
    bool overwrote = false;
    std::map<ChunkId, ChunkHoles> holes;
    std::set<ChunkId> sparse;  ///< The chunks last seen with holes, reported or not.

    void note_holes(const Extent& extent, const Receipt& receipt) {
        const bool was_sparse = sparse.erase(extent.chunk) > 0 || extent.holes > 0;
        if (receipt.holes > 0) sparse.insert(extent.chunk);
        if (receipt.holes > 0 || was_sparse)
            holes[extent.chunk] = {extent.offset, extent.chunk, receipt.length, receipt.holes};
    }

    /// Chunk ids rise, so the highest open chunk that was written is the file's last.
    void note_landing(const Extent& extent, std::uint64_t end_in_chunk) {
        if (!extent.open || extent.chunk < tail.chunk) return;
        tail = {extent.chunk, std::max(end_in_chunk, extent.chunk == tail.chunk ? tail.length : 0)};
        appended = true;
    }
};

}  // namespace gabion::client
