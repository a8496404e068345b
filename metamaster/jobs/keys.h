#pragma once

#include "metamaster/clients/leases.h"
#include "metamaster/gate.h"
#include "metamaster/raft/peers.h"

namespace gabion::master {

/// What an administrator may do to keys. A change returns once it holds at every server that is up, also when it is
/// repeated to a new leader.
struct Keys {
    Task<Result<bool>> add(AddKey request);
    Task<Result<bool>> revoke(RevokeKey request);
    Task<Result<std::vector<KeyReport>>> list(ListKeys request);

    /// Says whether a chunk server of that name had a key, and no disk left.
    Task<Result<bool>> remove_server(std::string name);

    Loop& loop;
    Ledger& ledger;
    Disks& disks;
    ClientLeases& leases;
    const Peers& peers;
    const Gate& gate;
};

}  // namespace gabion::master
