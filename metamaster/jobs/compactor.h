#pragma once

#include "metamaster/chunks/packs.h"

namespace gabion::master {

/// Moves the live extents of sparse packs into new ones, which leaves the old ones garbage.
Task<> compact_packs(Env env, Tuning tuning, Ledger& ledger, Chunks& chunks, Packs& packs);

}  // namespace gabion::master
