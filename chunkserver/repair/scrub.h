#pragma once

#include "chunkserver/replica/catalog.h"

namespace gabion::chunk {

/// Reads every committed block of a replica. Damage is noted for the master, as on any read.
Task<Result<>> verify_replica(Catalog& catalog, ChunkId chunk);

/// Verifies every replica once in each scrub period, evenly spread, for ever.
Task<> scrub(DiskContext& context, Catalog& catalog);

}  // namespace gabion::chunk
