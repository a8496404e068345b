#pragma once

#include <set>

#include "chunkserver/disk/watched_disk.h"
#include "chunkserver/replica/peer_watch.h"
#include "common/config/settings.h"
#include "common/journal/journal.h"
#include "common/wire/counters.h"

namespace gabion::chunk {

/// What the replicas of one disk share.
struct DiskContext {
    Env env;
    Tuning tuning;
    WatchedDisk& disk;
    Journal& journal;

    std::uint64_t used_bytes = 0;                            ///< In the blocks of all replicas, written back or not.
    std::uint64_t limit_bytes = 0;                           ///< What `used_bytes` may grow to, as last measured.
    std::set<ChunkId> news;                                  ///< Replicas that the master should look at.
    DiskCounters counters{.started = env.loop.wall_time()};  ///< But for `io_errors`, which `disk` keeps.
    PeerWatch peer_watch{env.loop};

    [[nodiscard]] bool is_full() const { return used_bytes >= limit_bytes; }
};

}  // namespace gabion::chunk
