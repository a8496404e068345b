#include "chunkserver/repair/puller.h"

#include <algorithm>

#include "common/wire/files.h"

namespace gabion::chunk {
namespace {

constexpr std::size_t pieces_in_flight = 8;

}  // namespace

template <class Request>
Task<Result<typename Request::Reply>> Puller::ask(Endpoint source, Request request, std::uint64_t bytes) {
    Call<Request> call(peers_.to(source), request);
    co_await context_.peer_watch.await_answer(call, source, bytes,
                                              context_.env.loop.after(PeerWatch::longest_wait(bytes)));
    co_return call.result();
}

template <class Request, class Check>
Task<Result<typename Request::Reply>> Puller::ask_any(Request request, std::uint64_t bytes, Check check) {
    Error problem{Errc::unavailable, "no source can be reached"};
    for (const Endpoint& source : std::vector(order_.sources)) {
        auto reply = co_await ask(source, request, bytes);
        const Result<> sound = reply ? check(*reply) : std::unexpected(reply.error());
        if (sound) co_return reply;
        if (sound.error().code == Errc::unavailable) std::erase(order_.sources, source);
        if (problem.code != Errc::damaged) problem = sound.error();
    }
    co_return std::unexpected(problem);
}

Task<Result<>> Puller::copy_whole(Authority& authority) {
    if (order_.sources.empty()) co_return fail(Errc::invalid_argument, "a copy needs a source");
    ReplicaState state = CO_TRY(co_await ask(order_.sources.front(), FetchState{order_.chunk, order_.version}, 0));
    if (!is_well_formed(state) || !state.pending.empty() || state.committed > order_.sequence) {
        co_return fail(Errc::malformed, "the source's state is out of bounds");
    }
    state.born = order_.version;
    state.complete_at = order_.sequence;
    ChunkFile file(context_, order_.chunk, state.born);
    Result<> copied = co_await copy_content(file, state.content.sums);
    if (copied)
        copied = co_await catalog_.install(order_.chunk, std::move(state), [&] { authority.suspend(order_.chunk); });
    if (!copied) co_await file.remove();
    co_return copied;
}

Task<Result<>> Puller::copy_content(ChunkFile& file, const std::vector<BlockSum>& sums) {
    for (std::uint32_t first = 0; first < sums.size();) {
        std::vector<Task<Result<>>> pieces;
        while (first < sums.size() && pieces.size() < pieces_in_flight) {
            std::uint32_t count = 0;
            while (first + count < sums.size() && sums[first + count] != 0 && count < FetchBlocks::max_count) ++count;
            if (count > 0) pieces.push_back(copy_blocks(file, sums, first, count));
            first += std::max(count, 1U);
        }
        for (const Result<>& piece : co_await all_of(context_.env.loop, std::move(pieces))) CO_TRY(piece);
    }
    co_return sums.empty() ? Result<>() : co_await file.sync();
}

// The checksums decide, so blocks may come from any source. Replicas damaged in different places make one good copy.
Task<Result<>> Puller::copy_blocks(ChunkFile& file, const std::vector<BlockSum>& sums, std::uint32_t first,
                                   std::uint32_t count) {
    const auto matches = [&](const FetchedBlocks& blocks) -> Result<> {
        for (std::uint32_t index = 0; index < count; ++index) {
            if (blocks.payload.size() != count * block_size ||
                block_sum(order_.chunk, first + index, blocks.payload.span().subspan(index * block_size, block_size)) !=
                    sums[first + index]) {
                return fail(Errc::damaged, "no source has a sound copy of the block at {}",
                            (first + index) * block_size);
            }
        }
        return {};
    };
    const FetchBlocks request{order_.chunk, order_.version, first, count};
    const auto blocks = co_await ask_any(request, pieces_in_flight * count * block_size, matches);
    if (blocks) {
        context_.counters.repair_bytes += blocks->payload.size();
        co_return co_await file.write(first * block_size, blocks->payload);
    }
    if (count == 1 || blocks.error().code != Errc::damaged) co_return std::unexpected(blocks.error());
    context_.env.log.probe("copy pieced together from damaged replicas");
    CO_TRY(co_await copy_blocks(file, sums, first, count / 2));
    co_return co_await copy_blocks(file, sums, first + (count / 2), count - (count / 2));
}

Task<Result<>> Puller::catch_up() {
    const auto replica = CO_TRY(co_await catalog_.get(order_.chunk));
    const auto is_current = [&] { return replica->version() == order_.version && !replica->dropped(); };
    while (is_current() && replica->accepted() < order_.sequence) {
        const std::uint64_t sequence = replica->accepted() + 1;
        const auto is_sound = [&](const FetchedMutation& fetched) -> Result<> {
            if (fetched.mutation.sequence != sequence) return fail(Errc::malformed, "the source sent another mutation");
            return check_mutation(fetched.mutation, fetched.payload);
        };
        const FetchMutation request{order_.chunk, order_.version, sequence};
        const FetchedMutation fetched = CO_TRY(co_await ask_any(request, 0, is_sound));
        if (is_current() && replica->accepted() + 1 == sequence) replica->accept(fetched.mutation, fetched.payload);
        context_.env.log.probe("replica caught up");
    }
    if (!is_current()) co_return fail(Errc::stale, "chunk {} has moved on", raw(order_.chunk));
    co_return co_await replica->await_stored(order_.sequence);
}

}  // namespace gabion::chunk
