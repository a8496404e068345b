#pragma once

#include "chunkserver/replica/catalog.h"
#include "chunkserver/replica/peer_messages.h"
#include "common/rpc/service.h"

namespace gabion::chunk {

/// What a disk does for other disks: it follows their primaries, and is a source for their repairs.
class PeerService {
public:
    PeerService(DiskContext& context, Catalog& catalog, ChannelPool& peers);

    Service& service() { return service_; }

private:
    Task<Result<std::shared_ptr<Replica>>> replica_at(ChunkId chunk, std::uint64_t version);
    Task<Result<Stored>> replicate(Replicate request);
    Task<Result<Done>> commit(Commit request);
    Task<Result<ReplicaState>> fetch_state(FetchState request);
    Task<Result<FetchedBlocks>> fetch_blocks(FetchBlocks request);
    Task<Result<FetchedMutation>> fetch_mutation(FetchMutation request);

    DiskContext& context_;
    Catalog& catalog_;
    ChannelPool& peers_;
    Service service_;
};

}  // namespace gabion::chunk
