#pragma once

#include "metamaster/clients/leases.h"

namespace gabion::master {

/// Frees what deleted and truncated files leave behind, and keeps directories' totals up to date, for ever.
/// All its work is listed in the state and done in bounded commands, so the next leader just carries on.
Task<> collect_garbage(Env env, Tuning tuning, Ledger& ledger, Disks& disks, const Packs& packs, ClientLeases& leases);

}  // namespace gabion::master
