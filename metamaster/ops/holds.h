#pragma once

#include "metamaster/state/state.h"

// Who has a file open, and who may cache it.
//
// Holds are in the log, so a new leader knows them at once. It needs no period of grace for clients to reclaim theirs,
// which a client that died with the old leader would stretch to a whole client lease.
namespace gabion::master {

const Hold* hold_of(const Inode& inode, ClientId client);
Hold* hold_of(Inode& inode, ClientId client);

/// The other clients whose delegations are in the way.
std::vector<ClientId> delegations_against(const Inode& inode, ClientId client, Need need);

/// Sets or removes the client's hold. It is delegated only if nobody else could make what the client caches stale,
/// or would miss what it buffers. The caller checks `delegations_against` first, and saves the inode.
void set_hold(State& state, Inode& inode, ClientId client, HoldWish wish);

/// Fails unless the client has the file open for writing.
Result<> check_writer(const Inode& inode, ClientId client);

InodeView view_of(const Inode& inode, ClientId client);

/// The inode as the client may see it, or the obstacle to that.
Outcome look_at(const Inode& inode, ClientId client);

}  // namespace gabion::master
