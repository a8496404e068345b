#pragma once

#include "chunkserver/primary/primary.h"
#include "chunkserver/replica/catalog.h"

namespace gabion::chunk {

/// What a disk does for the holder of a ticket.
class ClientService {
public:
    ClientService(DiskContext& context, Catalog& catalog, Authority& authority, const Primaries& primaries);

    /// Holds the caller's connection back while too much is in hand.
    Task<> dispatch(Incoming incoming);
    [[nodiscard]] bool handles(Method method) const { return service_.handles(method); }

private:
    Task<Result<ChunkData>> read(Caller caller, ReadChunk request);
    Task<Result<std::shared_ptr<Replica>>> current_replica(const ReadChunk& request);
    Task<Result<Receipt>> mutate(Caller caller, Mutate request);

    DiskContext& context_;
    Catalog& catalog_;
    Authority& authority_;
    const Primaries& primaries_;
    Semaphore write_credit_;
    Semaphore read_credit_;
    Service service_;
};

}  // namespace gabion::chunk
