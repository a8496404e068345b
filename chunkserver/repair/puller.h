#pragma once

#include "chunkserver/authority.h"
#include "chunkserver/replica/catalog.h"
#include "chunkserver/replica/peer_messages.h"
#include "common/rpc/service.h"
#include "common/wire/disk_messages.h"

namespace gabion::chunk {

/// Carries out one Pull. The sources are fenced, so they do not change meanwhile.
class Puller {
public:
    Puller(DiskContext& context, Catalog& catalog, ChannelPool& peers, Pull order)
        : context_(context), catalog_(catalog), peers_(peers), order_(std::move(order)) {}

    /// Installs a copy of the first source's committed state. It stays suspended until its version is activated.
    Task<Result<>> copy_whole(Authority& authority);

    /// Fetches the mutations that this disk's replica lacks.
    Task<Result<>> catch_up();

private:
    template <class Request>
    Task<Result<typename Request::Reply>> ask(Endpoint source, Request request, std::uint64_t bytes);
    template <class Request, class Check>
    Task<Result<typename Request::Reply>> ask_any(Request request, std::uint64_t bytes, Check check);

    Task<Result<>> copy_content(ChunkFile& file, const std::vector<BlockSum>& sums);
    Task<Result<>> copy_blocks(ChunkFile& file, const std::vector<BlockSum>& sums, std::uint32_t first,
                               std::uint32_t count);

    DiskContext& context_;
    Catalog& catalog_;
    ChannelPool& peers_;
    Pull order_;
};

}  // namespace gabion::chunk
