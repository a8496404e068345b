#pragma once

#include "metamaster/chunks/chunks.h"

namespace gabion::master {

/// Moves replicas from fuller disks to emptier ones, such as a new server's, for ever.
/// It moves one at a time, only chunks that nobody is writing, and only while every disk is up and none is draining.
Task<> keep_balance(Env env, Tuning tuning, Ledger& ledger, const Disks& disks, const Placement& placement,
                    Chunks& chunks);

}  // namespace gabion::master
