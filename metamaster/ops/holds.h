#pragma once

#include "metamaster/state/state.h"

// Who has a file open or a directory to itself, and who may cache it.
//
// Holds are in the log, so a new leader knows them at once. It needs no period of grace for clients to reclaim theirs,
// which a client that died with the old leader would stretch to a whole client lease.
namespace gabion::master {

const Hold* hold_of(const Inode& inode, ClientId client);
Hold* hold_of(Inode& inode, ClientId client);

bool holds_exclusively(const Inode& inode, ClientId client);

/// Whether a delegation on the inode's parent extends to it.
bool is_covered(const Inode& inode);

/// The other clients whose delegations on this very inode are in the way.
std::vector<ClientId> delegations_against(const Inode& inode, ClientId client, Need need);

/// The delegation that must be recalled first, on the inode or on a directory that covers it. A client changes a
/// directory that it has itself claimed only through its stream.
std::optional<Obstacle> obstacle_to(const State& state, const Inode& inode, ClientId client, Need need);

/// Sets or removes the client's hold. It is delegated only if nobody else could make what the client caches stale,
/// or would miss what it buffers. The caller checks `obstacle_to` first, and saves the inode.
void set_hold(State& state, Inode& inode, ClientId client, HoldWish wish);

/// Fails unless the client has the file open, or open for writing.
Result<> check_holder(const Inode& inode, ClientId client);
Result<> check_writer(const Inode& inode, ClientId client);

/// A lock of another client that is in the way.
std::optional<Lock> lock_against(const Inode& inode, ClientId client, const Lock& wanted);

/// Without the extended attributes, and not delegated.
InodeView view_of(const Inode& inode, ClientId client);

}  // namespace gabion::master
