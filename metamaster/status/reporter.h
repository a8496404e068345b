#pragma once

#include "metamaster/clients/leases.h"
#include "metamaster/jobs/repair.h"

namespace gabion::master {

/// Sums the cluster up, for people and for `statfs`.
struct Reporter {
    Task<Result<Usage>> usage(GetUsage request);
    Task<Result<ClusterStatus>> status(GetStatus request);

    Tuning tuning;
    Ledger& ledger;
    const Peers& peers;
    const Disks& disks;
    const Placement& placement;
    const ClientLeases& leases;
    Repair& repair;
};

}  // namespace gabion::master
