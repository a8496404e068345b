#pragma once

#include "metamaster/clients/leases.h"
#include "metamaster/status/recorder.h"

namespace gabion::master {

/// Sums the cluster up, for people and for `statfs`.
struct Reporter {
    Task<Result<Usage>> usage(GetUsage request);
    Task<Result<ClusterStatus>> status(GetStatus request);

    Env env;
    Tuning tuning;
    Ledger& ledger;
    const Peers& peers;
    Disks& disks;
    const Placement& placement;
    const ClientLeases& leases;
    const Repair& repair;
    Census& census;
    const Recorder& recorder;
    Instant began = env.loop.now();
};

}  // namespace gabion::master
