#pragma once

#include "metamaster/raft/peers.h"
#include "metamaster/raft/storage.h"

namespace gabion::master {

[[nodiscard]] bool has_log(const RaftStorage& storage);

/// For a master with no log. If all the masters are new, they found the cluster together, and each must be up for it.
/// If any other knows of a cluster that this one was no founder of, it waits for the leader to add it.
Task<Result<>> found_or_join(Env env, RaftStorage& storage, Peers& peers, Member self,
                             std::vector<MasterAddress> masters);

}  // namespace gabion::master
