#include "chunkserver/client_service.h"

#include "common/base/checksum.h"
#include "common/wire/files.h"

namespace gabion::chunk {
namespace {

constexpr std::uint64_t credit_bytes = 32 * MiB;
constexpr std::uint64_t request_overhead = 4 * KiB;

constexpr Duration commit_wait = 3s;

}  // namespace

ClientService::ClientService(DiskContext& context, Catalog& catalog, Authority& authority, const Primaries& primaries)
    : context_(context),
      catalog_(catalog),
      authority_(authority),
      primaries_(primaries),
      write_credit_(credit_bytes),
      read_credit_(credit_bytes),
      service_(context.env.loop) {
    service_.on(*this, &ClientService::read_for);
    service_.on(*this, &ClientService::mutate_for);
}

Task<> ClientService::dispatch(Incoming incoming) {
    if (incoming.method() != Method::read) {
        incoming.hold(co_await write_credit_.acquire(incoming.payload_size() + request_overhead));
    } else if (const Result<ReadChunk> request = incoming.peek<ReadChunk>()) {
        // Followers mostly wait, and there may be thousands. What they are sent is bounded as it is read from the disk.
        const std::uint64_t size = request->await_growth ? 0 : std::min(request->size, ReadChunk::max_size);
        incoming.hold(co_await incoming.channel()->reply_credit().acquire(size + request_overhead));
    }
    service_.dispatch(std::move(incoming));
}

Task<Result<ChunkData>> ClientService::read_for(Caller caller, ReadChunk request) {
    CO_TRY(authority_.check(request.ticket, caller->peer()));
    const Instant began = context_.env.loop.now();
    Result<ChunkData> data = co_await read(request);
    // The disk may have had to wait for its lease, and with that heard of the end of the client's.
    if (authority_.is_gone(request.ticket.client)) CO_TRY(authority_.check(request.ticket, caller->peer()));
    Traffic& reads = context_.counters.reads;
    if (!data) {
        reads.count(data.error());
    } else if (!data->payload.empty()) {
        reads.count(data->payload.size());
        if (!request.await_growth) reads.latencies.add(context_.env.loop.now() - began);
    }
    co_return data;
}

Task<Result<ChunkData>> ClientService::read(ReadChunk request) {
    if (request.map_blocks) request = {.ticket = request.ticket, .version = request.version, .map_blocks = true};
    if (request.size > ReadChunk::max_size || request.offset > max_chunk_size) {
        co_return fail(Errc::invalid_argument, "a read of {} bytes at {} is out of bounds", request.size,
                       request.offset);
    }
    auto replica = CO_TRY(co_await current_replica(request));
    const auto at_open_end = [&] {
        return !replica->content().state().sealed && replica->content().state().length <= request.offset;
    };
    if (request.await_growth && at_open_end()) {
        co_await replica->changed().until([&] { return !at_open_end() || replica->dropped(); },
                                          context_.env.loop.after(ReadChunk::growth_wait));
        replica = CO_TRY(co_await current_replica(request));
    }

    const ContentState& state = replica->content().state();
    ChunkData data{state.length, state.sealed, replica->modified()};
    if (request.map_blocks) data.payload = replica->content().block_map();
    const std::uint64_t end = std::min(request.offset + request.size, state.length);
    if (end <= request.offset) co_return data;
    if (request.offset < request.ticket.begin || end > request.ticket.end) {
        co_return fail(Errc::permission_denied, "the ticket does not cover those bytes");
    }
    const std::uint64_t first = request.offset / block_size;
    const Semaphore::Permit credit = co_await read_credit_.acquire(end - request.offset);
    const Buffer blocks =
        CO_TRY(co_await replica->read_blocks(first, (round_up(end, block_size) / block_size) - first));
    data.payload = blocks.slice(request.offset % block_size, end - request.offset);
    co_return data;
}

// Under the lease, every mutation that has been acknowledged is here. Some may not yet be known to be committed.
Task<Result<std::shared_ptr<Replica>>> ClientService::current_replica(const ReadChunk& request) {
    const ChunkId chunk = request.ticket.chunk;
    const auto found = co_await catalog_.get(chunk);
    if (!found) co_return fail(Errc::stale, "{}", found.error().message);
    const std::shared_ptr<Replica>& replica = *found;
    CO_TRY(co_await authority_.await_lease());
    if (replica->dropped() || !replica->complete() || authority_.is_suspended(chunk) ||
        replica->version() < request.version) {
        context_.env.log.probe("stale replica refused a read");
        co_return fail(Errc::stale, "this replica of chunk {} is not current", raw(chunk));
    }
    const std::uint64_t end = request.size == 0 ? max_chunk_size + 1 : request.offset + request.size;
    // A follower takes what there is, and need not wait for what is still on its way.
    const bool has_some = request.await_growth && replica->content().state().length > request.offset;
    const std::uint64_t pending =
        replica->last_pending_in(request.offset, has_some ? std::min(end, replica->content().state().length) : end);
    const auto is_decided = [&] { return replica->committed() >= pending || replica->dropped(); };
    if (!co_await replica->changed().until(is_decided, context_.env.loop.after(commit_wait)) || replica->dropped()) {
        co_return fail(Errc::stale, "chunk {} has mutations in doubt", raw(chunk));
    }
    co_return replica;
}

Task<Result<Receipt>> ClientService::mutate_for(Caller caller, Mutate request) {
    CO_TRY(authority_.check(request.ticket, caller->peer()));
    if (!request.ticket.write) co_return fail(Errc::permission_denied, "the ticket is only for reading");
    const Instant began = context_.env.loop.now();
    const std::uint64_t size = request.payload.size();
    Result<Receipt> receipt = co_await mutate(std::move(request));
    Traffic& writes = context_.counters.writes;
    if (!receipt) {
        writes.count(receipt.error());
    } else if (receipt->verdict == Verdict::landed) {
        writes.count(size);
        writes.latencies.add(context_.env.loop.now() - began);
    }
    co_return receipt;
}

Task<Result<Receipt>> ClientService::mutate(Mutate request) {
    if (request.erase > 0 && (!request.offset || !request.payload.empty()))
        co_return fail(Errc::invalid_argument, "an erasure needs an offset, and takes no bytes");
    if ((request.payload.empty() && request.erase == 0) || request.payload.size() > max_record_size ||
        request.offset.value_or(0) > max_chunk_size) {
        co_return fail(Errc::invalid_argument, "a mutation of {} bytes is out of bounds", request.payload.size());
    }
    if (crc32c(request.payload.span()) != request.checksum)
        co_return fail(Errc::damaged, "the data was damaged on its way");

    const auto entry = primaries_.find(request.ticket.chunk);
    if (entry == primaries_.end() || entry->second->version() != request.version) {
        co_return fail(Errc::stale, "this is not the primary of chunk {} at version {}", raw(request.ticket.chunk),
                       request.version);
    }
    const std::shared_ptr<Primary> primary = entry->second;
    co_return co_await primary->mutate(std::move(request));
}

}  // namespace gabion::chunk
