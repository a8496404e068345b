#include "chunkserver/primary/primary.h"

#include <algorithm>
#include <list>

#include "common/base/checksum.h"

namespace gabion::chunk {
namespace {

/// Below this, fanning out saves a hop. Above it, a chain saves the primary's bandwidth.
constexpr std::uint64_t chain_size = 64 * KiB;

constexpr Duration announce_delay = 5ms;

/// How long a secondary's word that it is full stands. After that the next write finds out again.
constexpr Duration full_for = 1s;

}  // namespace

Primary::Primary(DiskContext& context, Authority& authority, ChannelPool& peers, std::shared_ptr<Replica> replica,
                 const Activate& grant)
    : context_(context),
      authority_(authority),
      peers_(peers),
      replica_(std::move(replica)),
      version_(grant.version),
      secondaries_(grant.secondaries),
      capacity_(std::min(grant.capacity, max_chunk_size)),
      length_(replica_->content().state().length),
      sealed_(replica_->content().state().sealed),
      lanes_(replica_->lanes()),
      announced_(replica_->committed()),
      last_used_(context.env.loop.now()),
      tasks_(context.env.loop) {
    GABION_ASSERT(replica_->committed() == replica_->accepted());
    tasks_.spawn(announce_commits());
}

bool Primary::is_acting() const { return !resigned_ && !replica_->dropped() && replica_->version() == version_; }

bool Primary::is_idle() const {
    return !is_acting() || context_.env.loop.now() > last_used_ + context_.tuning.primary_idle;
}

void Primary::resign(const std::string& reason) {
    if (!resigned_) resigned_ = reason;
    replica_->changed().notify();
}

Task<Result<Receipt>> Primary::mutate(Mutate request) {
    last_used_ = context_.env.loop.now();
    const Decision decision = CO_TRY(co_await decide(request));
    CO_TRY(co_await await_commit(decision.once_committed));
    if (decision.receipt.verdict != Verdict::landed) co_return decision.receipt;
    const Content& content = replica_->content();
    co_return Receipt{Verdict::landed, decision.receipt.offset, content.state().length, content.hole_bytes()};
}

Task<Result<Primary::Decision>> Primary::decide(Mutate& request) {
    const Semaphore::Permit turn = co_await numbering_.acquire();
    const ClientId client = request.ticket.client;
    CO_TRY(co_await check_standing(client));
    if (const auto landing = lanes_.find(client, request.stamp)) {
        context_.env.log.probe("repeated mutation recognised");
        co_return Decision{{Verdict::landed, landing->offset}, landing->sequence};
    }

    Mutation mutation{.offset = request.offset.value_or(length_),
                      .size = request.payload.size(),
                      .checksum = request.checksum,
                      .client = client,
                      .stamp = request.stamp};
    const bool erases = request.erase > 0;
    if (erases) {
        // Even with nothing to erase it is numbered, so that it cannot be sent again and erase what came later.
        mutation.offset = std::min(mutation.offset, length_);
        mutation.size = std::min(request.erase, length_ - mutation.offset);
    }
    const bool grows = mutation.end() > length_;
    if (grows && sealed_) co_return Decision{{Verdict::sealed}, replica_->accepted()};
    if (!lanes_.is_next(client, request.stamp)) co_return fail(Errc::stale, "an earlier mutation has not arrived");

    const bool is_full = context_.is_full() || context_.env.loop.now() < full_until_;
    if (grows && (is_full || mutation.end() > capacity_)) co_return Decision{{Verdict::sealed}, submit_seal()};
    if (is_full && !erases && replica_->content().has_hole_in(mutation.offset, mutation.end()))
        co_return Decision{{Verdict::full}};
    if (mutation.size > 0 && (mutation.offset < request.ticket.begin || mutation.end() > request.ticket.end)) {
        co_return fail(Errc::permission_denied, "the ticket does not cover those bytes");
    }
    if (request.ticket.append_only && (erases || mutation.offset < length_))
        co_return fail(Errc::permission_denied, "the ticket is only for appending");

    const std::uint64_t offset = mutation.offset;
    Buffer bytes = std::move(request.payload);
    CO_TRY(co_await (erases ? shape_erasure(mutation, bytes) : widen_to_blocks(mutation, bytes)));
    CO_TRY(co_await check_standing(client));
    const std::uint64_t sequence = submit(mutation, std::move(bytes));
    lanes_.record(client, request.stamp, {sequence, offset});
    co_return Decision{{Verdict::landed, offset}, sequence};
}

Task<Result<>> Primary::check_standing(ClientId client) {
    CO_TRY(co_await authority_.await_lease());
    if (client != no_client && authority_.is_gone(client)) {
        context_.env.log.probe("expired client fenced");
        co_return fail(Errc::lease_lost, "the client's lease has ended");
    }
    co_return co_await await_commit(0);
}

// Old bytes pass their checksum before they join new ones, so that an overwrite never blesses damage.
Task<Result<>> Primary::widen_to_blocks(Mutation& mutation, Buffer& bytes) {
    const std::uint64_t in_file = sealed_ ? length_ : round_down(length_, block_size);
    const std::uint64_t begin = mutation.offset < in_file ? round_down(mutation.offset, block_size) : mutation.offset;
    const std::uint64_t end =
        mutation.end() < in_file ? std::min(in_file, round_up(mutation.end(), block_size)) : mutation.end();
    if (end - begin == mutation.size) co_return {};

    const Buffer wide = Buffer::allocate(end - begin);
    if (begin < mutation.offset) {
        const Buffer block = CO_TRY(co_await current_block(begin / block_size));
        wide.fill(0, block.span().first(mutation.offset - begin));
    }
    wide.fill(mutation.offset - begin, bytes.span());
    if (mutation.end() < end) {
        const Buffer block = CO_TRY(co_await current_block(mutation.end() / block_size));
        wide.fill(mutation.end() - begin, block.span().subspan(mutation.end() % block_size, end - mutation.end()));
    }
    bytes = wide;
    mutation.offset = begin;
    mutation.size = wide.size();
    mutation.checksum = crc32c(wide.span());
    co_return {};
}

// The payload is what remains of the first and the last block, where anything does. The rest of the range is the hole.
Task<Result<>> Primary::shape_erasure(Mutation& mutation, Buffer& bytes) {
    const Span erased{mutation.offset, mutation.size};
    Buffer head;
    Buffer tail;
    if (erased.size > 0) {
        const std::uint64_t first = erased.offset / block_size;
        const std::uint64_t last = (erased.end() - 1) / block_size;
        head = CO_TRY(co_await remains_of_block(first, erased));
        if (last > first) tail = CO_TRY(co_await remains_of_block(last, erased));
        mutation.offset = first * block_size;
        mutation.size = std::min(length_, (last + 1) * block_size) - mutation.offset;
    }
    bytes = Buffer::allocate(head.size() + tail.size());
    bytes.fill(0, head.span());
    bytes.fill(head.size(), tail.span());
    mutation.hole = {mutation.offset + head.size(), mutation.size - bytes.size()};
    mutation.checksum = crc32c(bytes.span());
    co_return {};
}

// Nothing if only zeros remain, so that erasing never takes room.
Task<Result<Buffer>> Primary::remains_of_block(std::uint64_t index, Span erased) {
    const std::uint64_t start = index * block_size;
    const std::uint64_t size = std::min<std::uint64_t>(block_size, length_ - start);
    const std::uint64_t begin = std::max(erased.offset, start) - start;
    const std::uint64_t end = std::min(erased.end() - start, size);
    if (end - begin == size) co_return Buffer();
    const Buffer block = CO_TRY(co_await current_block(index)).slice(0, size);
    std::ranges::fill(block.span().subspan(begin, end - begin), std::byte{0});
    co_return std::ranges::all_of(block.span(), [](std::byte byte) { return byte == std::byte{0}; }) ? Buffer() : block;
}

Task<Result<Buffer>> Primary::current_block(std::uint64_t index) {
    CO_TRY(co_await await_commit(replica_->last_pending_in(index * block_size, (index + 1) * block_size)));
    co_return co_await replica_->read_blocks(index, 1);
}

Task<Result<ChunkLength>> Primary::seal() {
    {
        const Semaphore::Permit turn = co_await numbering_.acquire();
        CO_TRY(co_await await_commit(0));
        if (!sealed_) submit_seal();
    }
    CO_TRY(co_await await_commit(replica_->accepted()));
    co_return ChunkLength{length_, replica_->modified()};
}

std::uint64_t Primary::submit_seal() {
    sealed_ = true;
    return submit({}, {});
}

std::uint64_t Primary::submit(Mutation mutation, Buffer bytes) {
    mutation.sequence = replica_->accepted() + 1;
    mutation.time = context_.env.loop.wall_time();
    length_ = std::max(length_, mutation.end());
    announced_ = replica_->committed();
    tasks_.spawn(replicate({replica_->chunk(), version_, announced_, {}, mutation, bytes}));
    replica_->accept(mutation, std::move(bytes));
    return mutation.sequence;
}

Task<> Primary::replicate(Replicate request) {
    const std::uint64_t sequence = request.mutation.sequence;
    const std::uint64_t size = request.payload.size();
    std::list<Call<Replicate>> calls;
    if (size >= chain_size && !secondaries_.empty()) {
        request.chain.assign(secondaries_.begin() + 1, secondaries_.end());
        calls.emplace_back(peers_.to(secondaries_.front()), request);
    } else {
        for (const Endpoint& secondary : secondaries_) calls.emplace_back(peers_.to(secondary), request);
    }
    request.payload = {};

    bytes_in_flight_ += size;
    const Deadline deadline = context_.env.loop.after(PeerWatch::longest_wait(bytes_in_flight_));
    for (auto secondary = secondaries_.begin(); Call<Replicate> & call : calls) {
        co_await context_.peer_watch.await_answer(call, *secondary++, size, deadline);
        const Result<Stored> stored = call.result();
        if (!stored) co_return resign(stored.error().message);
        if (stored->full) full_until_ = context_.env.loop.after(full_for);
    }
    if (const Result<> stored = co_await replica_->await_stored(sequence); !stored) {
        co_return resign(stored.error().message);
    }
    bytes_in_flight_ -= size;
    if (is_acting()) replica_->commit(sequence);
}

Task<Result<>> Primary::await_commit(std::uint64_t sequence) {
    while (is_acting() && replica_->committed() < sequence) co_await replica_->changed().wait();
    if (is_acting()) co_return {};
    co_return fail(Errc::stale, "the primary of chunk {} has resigned: {}", raw(replica_->chunk()),
                   resigned_.value_or("there is a later version"));
}

Task<> Primary::announce_commits() {
    for (;;) {
        if (!co_await await_commit(announced_ + 1)) co_return;
        const std::uint64_t committed = replica_->committed();
        co_await sleep_until(context_.env.loop.after(announce_delay));
        if (announced_ >= committed || !is_acting()) continue;
        announced_ = replica_->committed();
        for (const Endpoint& secondary : secondaries_) {
            peers_.to(secondary)->notify(Commit{replica_->chunk(), version_, announced_});
        }
    }
}

}  // namespace gabion::chunk
