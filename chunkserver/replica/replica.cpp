#include "chunkserver/replica/replica.h"

#include <ranges>

#include "common/base/checksum.h"
#include "common/wire/codec.h"

namespace gabion::chunk {
namespace {

constexpr std::size_t record_overhead = 256;
constexpr Duration write_retry_pause = 200ms;

}  // namespace

Replica::Replica(DiskContext& context, ChunkId chunk, ReplicaState state, bool damaged)
    : context_(context),
      chunk_(chunk),
      version_(state.version),
      born_(state.born),
      committed_(state.committed),
      complete_at_(state.complete_at),
      journaled_(state.committed + state.pending.size()),
      committed_in_journal_(state.committed),
      modified_(state.modified),
      lanes_(std::move(state.lanes)),
      content_(context, chunk, state.born, std::move(state.content)),
      untouched_from_(content_.state().sums.size() * block_size),
      damaged_(damaged),
      storing_(context.env.loop) {
    for (StoredMutation& stored : state.pending) add_pending({.stored = std::move(stored)});
}

void Replica::add_pending(Pending entry) {
    untouched_from_ = std::max(untouched_from_, entry.stored.mutation.end());
    pending_.push_back(std::move(entry));
}

void Replica::accept(const Mutation& mutation, Buffer bytes) {
    GABION_ASSERT(!dropped_ && mutation.sequence == accepted() + 1 && mutation.payload_size() == bytes.size());
    context_.counters.stored_bytes += bytes.size();
    Pending entry{.stored = {.mutation = mutation, .bytes = bytes}};
    const std::uint64_t begin = entry.stored.direct_begin();
    const std::uint64_t end = round_down(mutation.end(), block_size);
    if (!mutation.hole && mutation.size >= context_.tuning.direct_write_size && begin >= untouched_from_ &&
        begin < end) {
        entry.direct = bytes.slice(begin - mutation.offset, end - begin);
        for (std::uint64_t offset = begin; offset < end; offset += block_size) {
            const ByteView block = entry.direct.span().subspan(offset - begin, block_size);
            entry.stored.direct_sums.push_back(block_sum(chunk_, offset / block_size, block));
        }
        entry.stored.bytes = Buffer::allocate(mutation.size - entry.direct.size());
        entry.stored.bytes.fill(0, bytes.span().first(begin - mutation.offset));
        entry.stored.bytes.fill(begin - mutation.offset, bytes.span().subspan(end - mutation.offset));
    }
    add_pending(std::move(entry));
    if (storing_.empty()) storing_.spawn(store_accepted());
    changed_.notify();
}

// Direct blocks are synced before the journal tells of them, so a record that survives a crash has its data.
Task<> Replica::store_accepted() {
    while (journaled_ < accepted()) {
        const std::uint64_t last = accepted();
        if (!co_await write_direct(last)) {
            co_await sleep_until(context_.env.loop.after(write_retry_pause));
            continue;
        }
        while (journaled_ < last) {
            Pending& entry = pending(journaled_ + 1);
            entry.direct = {};
            const StoredMutation& stored = entry.stored;
            co_await context_.journal.await_room(stored.bytes.size() + (stored.direct_sums.size() * sizeof(BlockSum)) +
                                                 record_overhead);
            entry.position = log(Logged{committed_, stored.mutation, stored.direct_sums}, stored.bytes);
            committed_in_journal_ = committed_;
            ++journaled_;
        }
        changed_.notify();
    }
}

Task<Result<>> Replica::write_direct(std::uint64_t last) {
    std::vector<Task<Result<>>> writes;
    for (std::uint64_t sequence = journaled_ + 1; sequence <= last; ++sequence) {
        const Pending& entry = pending(sequence);
        if (!entry.direct.empty()) writes.push_back(content_.file().write(entry.stored.direct_begin(), entry.direct));
    }
    if (writes.empty()) co_return {};
    for (const Result<>& written : co_await all_of(context_.env.loop, std::move(writes))) CO_TRY(written);
    co_return co_await content_.file().sync();
}

Journal::Position Replica::log(decltype(JournalRecord::event) event, Buffer bytes) {
    dirty_ = true;
    return context_.journal.append(encode_stored(JournalRecord{chunk_, std::move(event)}), std::move(bytes));
}

Task<Result<>> Replica::log_durably(decltype(JournalRecord::event) event) {
    co_await context_.journal.await_room(record_overhead);
    if (dropped_) co_return fail(Errc::stale, "the replica of chunk {} has been dropped", raw(chunk_));
    co_return co_await context_.journal.sync(log(std::move(event)));
}

Task<Result<>> Replica::await_stored(std::uint64_t sequence) {
    while (journaled_ < sequence && !dropped_) co_await changed_.wait();
    if (dropped_) co_return fail(Errc::stale, "the replica of chunk {} has been dropped", raw(chunk_));
    if (sequence <= committed_) co_return {};
    co_return co_await context_.journal.sync(pending(sequence).position);
}

void Replica::commit(std::uint64_t sequence) {
    if (dropped_ || sequence <= committed_) return;
    GABION_ASSERT(sequence <= journaled_);
    for (; committed_ < sequence; ++committed_, pending_.pop_front()) {
        const Mutation& mutation = pending_.front().stored.mutation;
        content_.apply(pending_.front().stored);
        if (mutation.is_seal()) continue;
        modified_ = mutation.time;
        lanes_.record(mutation.client, mutation.stamp, {mutation.sequence, mutation.offset});
    }
    dirty_ = true;
    changed_.notify();
}

Task<Result<>> Replica::settle(std::uint64_t sequence) {
    commit(sequence);
    if (sequence > committed_in_journal_) CO_TRY(co_await log_durably(Committed{sequence}));
    committed_in_journal_ = std::max(committed_in_journal_, sequence);
    co_return {};
}

Task<Result<>> Replica::fence(std::uint64_t version) {
    GABION_ASSERT(version >= version_);
    version_ = version;
    dirty_ = true;
    changed_.notify();
    CO_TRY(co_await await_stored(accepted()));
    co_return co_await log_durably(Fenced{version});
}

std::uint64_t Replica::last_pending_in(std::uint64_t offset, std::uint64_t end) const {
    if (end > content_.state().length) return pending_.empty() ? 0 : accepted();
    for (std::size_t index = pending_.size(); index-- > 0;) {
        const Mutation& mutation = pending_[index].stored.mutation;
        if (mutation.offset < end && offset < mutation.end()) return mutation.sequence;
    }
    return 0;
}

Task<Result<Buffer>> Replica::read_blocks(std::uint64_t first, std::size_t count) {
    Result<Buffer> blocks = co_await content_.read_blocks(first, count);
    if (failed_with(blocks, Errc::damaged)) mark_damaged(blocks.error());
    co_return blocks;
}

Task<Result<std::pair<Mutation, Buffer>>> Replica::read_pending(std::uint64_t sequence) {
    if (sequence <= committed_ || sequence > journaled_) {
        co_return fail(Errc::not_found, "mutation {} of chunk {} is not at hand", sequence, raw(chunk_));
    }
    const StoredMutation stored = pending(sequence).stored;
    if (stored.direct_sums.empty()) co_return std::pair(stored.mutation, stored.bytes);

    const Result<Buffer> direct = co_await content_.file().read(stored.direct_begin(), stored.direct_size());
    const std::size_t before = stored.direct_begin() - stored.mutation.offset;
    const Buffer bytes = Buffer::allocate(stored.mutation.size);
    bytes.fill(0, stored.bytes.span().first(before));
    if (direct) bytes.fill(before, direct->span());
    bytes.fill(before + stored.direct_size(), stored.bytes.span().subspan(before));
    if (!direct || crc32c(bytes.span()) != stored.mutation.checksum) {
        const auto damage = fail(Errc::damaged, "mutation {} fails its checksum", sequence);
        mark_damaged(damage.error());
        co_return damage;
    }
    co_return std::pair(stored.mutation, bytes);
}

void Replica::mark_damaged(const Error& cause) {
    if (dropped_) return;
    context_.news.insert(chunk_);
    if (std::exchange(damaged_, true)) return;
    dirty_ = true;
    ++context_.counters.damaged_replicas;
    context_.env.log.probe("replica found damaged");
    context_.env.log.warning("the replica of chunk {} in {} is damaged, and will be replaced: {}", raw(chunk_),
                             context_.disk.path(), cause.message);
}

void Replica::drop() {
    dropped_ = true;
    storing_.cancel();
    changed_.notify();
}

ReplicaState Replica::committed_state() const {
    return {version_, born_, committed_, complete_at_, modified_, lanes_, content_.state(), {}};
}

Replica::Snapshot Replica::take_snapshot() {
    if (committed_in_journal_ < committed_) log(Committed{committed_});
    committed_in_journal_ = committed_;
    dirty_ = false;
    Snapshot snapshot{committed_state(), content_.unwritten()};
    for (std::uint64_t sequence = committed_ + 1; sequence <= journaled_; ++sequence) {
        snapshot.state.pending.push_back(pending(sequence).stored);
    }
    return snapshot;
}

Result<> Replica::replay(const Logged& logged, const Buffer& bytes) {
    const StoredMutation stored{logged.mutation, logged.direct_sums, bytes};
    if (stored.mutation.sequence != accepted() + 1 || !is_well_formed(stored)) {
        return fail(Errc::damaged, "mutation {} of chunk {} does not follow on", stored.mutation.sequence, raw(chunk_));
    }
    add_pending({.stored = stored});
    ++journaled_;
    return replay(Committed{logged.committed});
}

void Replica::replay(const Fenced& fenced) {
    version_ = std::max(version_, fenced.version);
    dirty_ = true;
}

Result<> Replica::replay(const Committed& committed) {
    if (committed.sequence > journaled_) return fail(Errc::damaged, "chunk {} lacks a committed mutation", raw(chunk_));
    commit(committed.sequence);
    committed_in_journal_ = committed_;
    dirty_ = true;
    return {};
}

}  // namespace gabion::chunk
