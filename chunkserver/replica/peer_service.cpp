#include "chunkserver/replica/peer_service.h"

#include "common/base/checksum.h"

namespace gabion::chunk {
namespace {

/// The primary keeps its own, tighter, time. This only frees what a vanished one left behind.
constexpr Duration abandon_after = 60s;

Result<> check_version(const Replica& replica, std::uint64_t version) {
    if (replica.version() == version && !replica.dropped()) return {};
    return fail(Errc::stale, "chunk {} is not at version {} here", raw(replica.chunk()), version);
}

}  // namespace

Result<> check_mutation(const Mutation& mutation, const Buffer& bytes) {
    if (!is_well_formed(mutation) || mutation.payload_size() != bytes.size()) {
        return fail(Errc::malformed, "mutation {} is out of bounds", mutation.sequence);
    }
    if (crc32c(bytes.span()) != mutation.checksum)
        return fail(Errc::damaged, "mutation {} was damaged on its way", mutation.sequence);
    return {};
}

PeerService::PeerService(DiskContext& context, Catalog& catalog, ChannelPool& peers)
    : context_(context), catalog_(catalog), peers_(peers), service_(context.env.loop) {
    service_.on(*this, &PeerService::replicate);
    service_.on(*this, &PeerService::commit);
    service_.on(*this, &PeerService::fetch_state);
    service_.on(*this, &PeerService::fetch_blocks);
    service_.on(*this, &PeerService::fetch_mutation);
}

Task<Result<std::shared_ptr<Replica>>> PeerService::replica_at(ChunkId chunk, std::uint64_t version) {
    auto replica = CO_TRY(co_await catalog_.get(chunk));
    CO_TRY(check_version(*replica, version));
    co_return replica;
}

Task<Result<Stored>> PeerService::replicate(Replicate request) {
    CO_TRY(check_mutation(request.mutation, request.payload));
    const auto replica = CO_TRY(co_await catalog_.get(request.chunk));
    const std::uint64_t sequence = request.mutation.sequence;
    const Deadline deadline = context_.env.loop.after(abandon_after);

    // A small mutation comes straight from the primary, and may overtake a large one that is coming down the chain.
    while (check_version(*replica, request.version) && replica->accepted() + 1 < sequence) {
        context_.env.log.probe("mutation overtook another");
        if (!co_await replica->changed().wait(deadline)) break;
    }
    CO_TRY(check_version(*replica, request.version));
    if (replica->accepted() + 1 != sequence || request.committed >= sequence) {
        co_return fail(Errc::stale, "mutation {} of chunk {} is out of order", sequence, raw(request.chunk));
    }
    replica->commit(request.committed);
    replica->accept(request.mutation, request.payload);

    std::optional<Call<Replicate>> onward;
    const Endpoint next = request.chain.empty() ? Endpoint{} : request.chain.front();
    if (!request.chain.empty()) {
        request.chain.erase(request.chain.begin());
        onward.emplace(peers_.to(next), request);
    }
    request.payload = {};
    CO_TRY(co_await replica->await_stored(sequence));
    Stored stored;
    if (onward) {
        co_await context_.peer_watch.await_answer(*onward, next, request.mutation.payload_size(), deadline);
        stored = CO_TRY(onward->result());
    }
    co_return Stored{stored.full || context_.is_full()};
}

Task<Result<Done>> PeerService::commit(Commit request) {
    const auto replica = CO_TRY(co_await replica_at(request.chunk, request.version));
    if (request.committed <= replica->accepted()) replica->commit(request.committed);
    co_return Done{};
}

Task<Result<ReplicaState>> PeerService::fetch_state(FetchState request) {
    const auto replica = CO_TRY(co_await replica_at(request.chunk, request.version));
    co_return replica->committed_state();
}

Task<Result<FetchedBlocks>> PeerService::fetch_blocks(FetchBlocks request) {
    if (request.count > FetchBlocks::max_count) co_return fail(Errc::too_large, "too many blocks asked for at once");
    const auto replica = CO_TRY(co_await replica_at(request.chunk, request.version));
    co_return FetchedBlocks{CO_TRY(co_await replica->read_blocks(request.first, request.count))};
}

Task<Result<FetchedMutation>> PeerService::fetch_mutation(FetchMutation request) {
    const auto replica = CO_TRY(co_await replica_at(request.chunk, request.version));
    const auto [mutation, bytes] = CO_TRY(co_await replica->read_pending(request.sequence));
    co_return FetchedMutation{mutation, bytes};
}

}  // namespace gabion::chunk
