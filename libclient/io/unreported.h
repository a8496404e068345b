#pragma once

#include <algorithm>

#include "common/wire/client_messages.h"

namespace gabion::client {

/// What a client has written to a file and not yet told the master.
struct Unreported {
    TailLength tail;
    WallTime modified;
    bool appended = false;
    bool overwrote = false;

    /// Chunk ids rise, so the highest open chunk that was written is the file's last.
    void note_landing(const Extent& extent, std::uint64_t end_in_chunk) {
        if (!extent.open || extent.chunk < tail.chunk) return;
        tail = {extent.chunk, std::max(end_in_chunk, extent.chunk == tail.chunk ? tail.length : 0)};
        appended = true;
    }
};

}  // namespace gabion::client
