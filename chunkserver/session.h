#pragma once

#include "chunkserver/primary/primary.h"
#include "chunkserver/replica/catalog.h"
#include "common/rpc/master_link.h"

namespace gabion::chunk {

/// Keeps a disk registered with the leading master and its lease renewed, and carries out the drops it orders.
class Session {
public:
    Session(DiskContext& context, Catalog& catalog, Authority& authority, Primaries& primaries, MasterLink& masters,
            DiskIdentity identity, std::uint64_t capacity);

    /// What the next heartbeat would say.
    [[nodiscard]] DiskLoad load() const;

private:
    Task<> run();
    Task<Result<>> register_replicas(std::uint64_t session);
    Task<Result<>> beat(std::uint64_t session);
    std::vector<ReplicaReport> take_news();
    [[nodiscard]] std::vector<ReplicaReport> reports_on(const std::vector<ChunkId>& chunks) const;
    void obey(const std::vector<DropOrder>& orders);
    Task<> drop_ordered();
    Task<> measure_space();
    Task<> keep_measuring_space();

    DiskContext& context_;
    Catalog& catalog_;
    Authority& authority_;
    Primaries& primaries_;
    MasterLink& masters_;
    DiskIdentity identity_;
    std::uint64_t capacity_;
    std::uint64_t total_bytes_ = 0;
    Duration lease_length_;
    std::deque<DropOrder> drops_;
    Signal ordered_;
    TaskGroup tasks_;
};

}  // namespace gabion::chunk
