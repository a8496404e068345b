#pragma once

#include "metamaster/jobs/keys.h"
#include "metamaster/status/reporter.h"

namespace gabion::master {

/// What an administrator may do to masters and chunk servers.
struct Nodes {
    Task<Result<Done>> add(AddNode request);
    Task<Result<Done>> change(ChangeNode request);
    Task<Result<std::vector<std::string>>> ok_to_stop(OkToStop request);

    Ledger& ledger;
    Disks& disks;
    const Placement& placement;
    Chunks& chunks;
    Reporter& reporter;
    Keys& keys;
};

}  // namespace gabion::master
