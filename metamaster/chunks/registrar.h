#pragma once

#include "metamaster/chunks/chunks.h"

namespace gabion::master {

/// Takes in disks' reports and heartbeats, and gives out their leases.
class Registrar {
public:
    Registrar(const Env& env, const Tuning& tuning, Ledger& ledger, Disks& disks, Chunks& chunks)
        : env_(env), tuning_(tuning), ledger_(ledger), disks_(disks), chunks_(chunks), tasks_(env.loop) {}

    Task<Result<Orders>> register_disk(Caller caller, RegisterDisk request);
    Task<Result<DiskLease>> heartbeat(Caller caller, Heartbeat request);

private:
    Task<Result<>> begin_session(const Caller& caller, const RegisterDisk& request);
    Result<DiskState*> in_session(DiskId id, std::uint64_t session, const Caller& caller);
    Task<Result<>> look_for_lost(const RegisterDisk& page);
    Task<> review_news(DiskId disk, std::vector<ReplicaReport> news);
    Task<Result<>> refresh_roster();

    Env env_;
    Tuning tuning_;
    Ledger& ledger_;
    Disks& disks_;
    Chunks& chunks_;
    Roster roster_;
    std::uint64_t founding_ = 0;
    TaskGroup tasks_;
};

}  // namespace gabion::master
