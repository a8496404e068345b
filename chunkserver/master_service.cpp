#include "chunkserver/master_service.h"

#include "chunkserver/repair/puller.h"
#include "chunkserver/repair/scrub.h"

namespace gabion::chunk {
namespace {

std::unexpected<Error> moved_on(ChunkId chunk) {
    return fail(Errc::stale, "chunk {} has moved on to a later version", raw(chunk));
}

Ticket leaders_ticket(ChunkId chunk) { return {.client = no_client, .chunk = chunk, .end = max_chunk_size}; }

}  // namespace

MasterService::MasterService(DiskContext& context, Catalog& catalog, Authority& authority, ChannelPool& peers,
                             Primaries& primaries, ClientService& clients)
    : context_(context),
      catalog_(catalog),
      authority_(authority),
      peers_(peers),
      primaries_(primaries),
      clients_(clients),
      service_(context.env.loop) {
    service_.on(*this, &MasterService::fence);
    service_.on(*this, &MasterService::pull);
    service_.on(*this, &MasterService::suspend);
    service_.on(*this, &MasterService::activate);
    service_.on(*this, &MasterService::seal);
    service_.on(*this, &MasterService::verify);
    service_.on(*this, &MasterService::peek);
    service_.on(*this, &MasterService::fill);
}

Task<Result<Prefix>> MasterService::fence(Fence request) {
    const std::optional<ReplicaSummary> known = catalog_.summary_of(request.chunk);
    if (request.create && (!known || known->born != request.version)) {
        ReplicaState state{.version = request.version, .born = request.version};
        state.content = {.length = std::min(request.fixed_length, max_chunk_size), .sealed = request.fixed_length > 0};
        CO_TRY(co_await catalog_.install(request.chunk, std::move(state)));
        co_return Prefix{};
    }
    const auto replica = CO_TRY(co_await catalog_.get(request.chunk));
    if (replica->version() > request.version) co_return moved_on(request.chunk);
    if (replica->version() < request.logged_version || !replica->complete()) {
        co_return fail(Errc::not_found, "this disk's replica of chunk {} is out of date", raw(request.chunk));
    }
    primaries_.erase(request.chunk);
    CO_TRY(co_await replica->fence(request.version));
    if (replica->version() > request.version) co_return moved_on(request.chunk);
    co_return Prefix{replica->accepted(), replica->committed(), replica->summary().damaged};
}

Task<Result<Done>> MasterService::pull(Pull request) {
    Puller puller(context_, catalog_, peers_, request);
    if (request.whole) {
        if (context_.is_full()) co_return fail(Errc::no_space, "the disk is full");
        if (const auto old = catalog_.summary_of(request.chunk); old && old->version > request.version)
            co_return moved_on(request.chunk);
        CO_TRY(co_await puller.copy_whole(authority_));
    }
    CO_TRY(co_await puller.catch_up());
    co_return Done{};
}

Task<Result<Done>> MasterService::suspend(Suspend request) {
    const auto summary = catalog_.summary_of(request.chunk);
    if (summary && summary->version <= request.version) authority_.suspend(request.chunk);
    co_return Done{};
}

Task<Result<ChunkLength>> MasterService::activate(Activate request) {
    const auto replica = CO_TRY(co_await catalog_.get(request.chunk));
    if (replica->version() != request.version || replica->accepted() < request.sequence)
        co_return moved_on(request.chunk);
    replica->commit(request.sequence);
    authority_.resume(request.chunk);
    if (request.lead) {
        if (replica->accepted() != request.sequence) co_return moved_on(request.chunk);
        primaries_[request.chunk] = std::make_shared<Primary>(context_, authority_, peers_, replica, request);
    } else {
        CO_TRY(co_await replica->settle(request.sequence));
    }
    co_return ChunkLength{replica->content().state().length, replica->modified()};
}

Task<Result<ChunkLength>> MasterService::seal(Seal request) {
    const auto entry = primaries_.find(request.chunk);
    if (entry == primaries_.end() || entry->second->version() != request.version) co_return moved_on(request.chunk);
    const std::shared_ptr<Primary> primary = entry->second;
    co_return co_await primary->seal();
}

Task<Result<Done>> MasterService::verify(Verify request) {
    CO_TRY(co_await verify_replica(catalog_, request.chunk));
    co_return Done{};
}

Task<Result<ChunkData>> MasterService::peek(Peek request) {
    if (request.size > Peek::max_size)
        co_return fail(Errc::invalid_argument, "a peek of {} bytes is too large", request.size);
    co_return co_await clients_.read({leaders_ticket(request.chunk), request.version, request.offset, request.size});
}

Task<Result<Receipt>> MasterService::fill(Fill request) {
    return clients_.mutate({.ticket = leaders_ticket(request.chunk),
                            .version = request.version,
                            .offset = request.offset,
                            .checksum = request.checksum,
                            .payload = std::move(request.payload)});
}

}  // namespace gabion::chunk
