#pragma once

#include "metamaster/ledger.h"

namespace gabion::master {

/// Steers Raft's membership towards the masters that the state lists, one safe step at a time, for ever.
/// A master that comes back wiped is removed, added again under its new id, and votes only once it has caught up.
Task<> steer_membership(Env env, Ledger& ledger, const Peers& peers);

}  // namespace gabion::master
