#pragma once

#include "chunkserver/primary/primary.h"
#include "chunkserver/replica/catalog.h"

namespace gabion::chunk {

/// A disk's part in the version changes that the leading master runs.
/// Versions are never reused, so an order from a deposed master, or one that comes late, is refused or does no harm.
class MasterService {
public:
    MasterService(DiskContext& context, Catalog& catalog, Authority& authority, ChannelPool& peers,
                  Primaries& primaries);

    Service& service() { return service_; }

private:
    Task<Result<Prefix>> fence(Fence request);
    Task<Result<Done>> pull(Pull request);
    Task<Result<Done>> suspend(Suspend request);
    Task<Result<ChunkLength>> activate(Activate request);
    Task<Result<ChunkLength>> seal(Seal request);
    Task<Result<Done>> verify(Verify request);

    DiskContext& context_;
    Catalog& catalog_;
    Authority& authority_;
    ChannelPool& peers_;
    Primaries& primaries_;
    Service service_;
};

}  // namespace gabion::chunk
