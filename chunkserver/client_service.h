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

    /// These two take the ticket on trust.
    Task<Result<ChunkData>> read(ReadChunk request);
    Task<Result<Receipt>> mutate(Mutate request);

private:
    Task<Result<ChunkData>> read_for(Caller caller, ReadChunk request);
    Task<Result<Receipt>> mutate_for(Caller caller, Mutate request);
    Task<Result<std::shared_ptr<Replica>>> current_replica(const ReadChunk& request);

    DiskContext& context_;
    Catalog& catalog_;
    Authority& authority_;
    const Primaries& primaries_;
    Semaphore write_credit_;
    Semaphore read_credit_;
    Service service_;
};

}  // namespace gabion::chunk
