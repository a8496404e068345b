#pragma once

#include "chunkserver/client_service.h"

namespace gabion::chunk {

/// A disk's part in the version changes that the leading master runs, and in its own reads and writes.
/// Versions are never reused, so an order from a deposed master, or one that comes late, is refused or does no harm.
class MasterService {
public:
    MasterService(DiskContext& context, Catalog& catalog, Authority& authority, ChannelPool& peers,
                  Primaries& primaries, ClientService& clients);

    Service& service() { return service_; }

private:
    Task<Result<Prefix>> fence(Fence request);
    Task<Result<Done>> pull(Pull request);
    Task<Result<Done>> suspend(Suspend request);
    Task<Result<ChunkLength>> activate(Activate request);
    Task<Result<ChunkLength>> seal(Seal request);
    Task<Result<Done>> verify(Verify request);
    Task<Result<ChunkData>> peek(Peek request);
    Task<Result<Receipt>> fill(Fill request);

    DiskContext& context_;
    Catalog& catalog_;
    Authority& authority_;
    ChannelPool& peers_;
    Primaries& primaries_;
    ClientService& clients_;
    Service service_;
};

}  // namespace gabion::chunk
