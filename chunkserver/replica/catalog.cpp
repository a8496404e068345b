#include "chunkserver/replica/catalog.h"

namespace gabion::chunk {
namespace {

constexpr Table<std::uint64_t> founding_table{'F', "the masters' founding"};
constexpr Table<ReplicaSummary, ChunkId> summary_table{'s', "a replica's summary"};
constexpr Table<ReplicaState, ChunkId> state_table{'r', "a replica's state"};

/// Each costs an open file and up to 64 KiB of checksums.
constexpr std::size_t max_loaded = 256;
constexpr std::size_t page_size = 1024;
constexpr std::size_t parallel_write_backs = 8;

}  // namespace

Task<Result<>> Catalog::recover(const std::vector<Buffer>& journal_records) {
    founding_ =
        CO_TRY(co_await read_store(store_, [&] { return Transaction(store_).get(founding_table, {}); })).value_or(0);
    CO_TRY(co_await load_summaries());
    for (const Buffer& record : journal_records) CO_TRY(in_context("replaying the journal", co_await replay(record)));
    co_return co_await remove_stray_files();
}

Task<Result<>> Catalog::set_founding(std::uint64_t founding) {
    Transaction changes(store_);
    changes.put(founding_table, {}, founding);
    CO_TRY(co_await store_.write(changes.finish()));
    CO_TRY(co_await store_.flush());
    founding_ = founding;
    co_return {};
}

Task<Result<>> Catalog::load_summaries() {
    for (ChunkId first{};;) {
        const auto rows = CO_TRY(
            co_await read_store(store_, [&] { return Transaction(store_).scan(summary_table, {first}, page_size); }));
        if (rows.empty()) co_return {};
        for (const auto& [key, summary] : rows) {
            summaries_.emplace(std::get<0>(key), summary);
            context_.used_bytes += summary.used_bytes;
        }
        first = ChunkId{raw(std::get<0>(rows.back().key)) + 1};
    }
}

Task<Result<>> Catalog::replay(const Buffer& bytes) {
    std::string_view rest = CO_TRY(stored_body("a journal record", text_of(bytes.span())));
    JournalRecord record = CO_TRY(decode_from<JournalRecord>(rest));
    if (auto* installed = std::get_if<Installed>(&record.event)) {
        if (!is_well_formed(installed->state))
            co_return fail(Errc::damaged, "the state of chunk {} is malformed", raw(record.chunk));
        take_out(record.chunk);
        put(record.chunk, std::move(installed->state));
        co_return {};
    }
    if (std::holds_alternative<Dropped>(record.event)) {
        take_out(record.chunk);
        co_return {};
    }
    const auto replica = CO_TRY(co_await get(record.chunk));
    // Copied, or a single block would keep the whole journal in memory.
    if (auto* logged = std::get_if<Logged>(&record.event))
        co_return replica->replay(*logged, Buffer::copy_of(bytes_of(rest)));
    if (auto* committed = std::get_if<Committed>(&record.event)) co_return replica->replay(*committed);
    replica->replay(std::get<Fenced>(record.event));
    co_return {};
}

Task<Result<>> Catalog::remove_stray_files() {
    std::set<std::string> wanted;
    for (const auto& [chunk, summary] : summaries_) wanted.insert(ChunkFile::name_of(chunk, summary.born));
    const std::vector<std::string> names = CO_TRY(co_await context_.disk.list(ChunkFile::folder));
    for (const std::string& name : names) {
        if (wanted.contains(name)) continue;
        context_.env.log.probe("stray chunk file removed");
        CO_TRY(co_await context_.disk.remove(fmt::format("{}/{}", ChunkFile::folder, name)));
    }
    co_return {};
}

Task<Result<std::shared_ptr<Replica>>> Catalog::get(ChunkId chunk) {
    // The check is repeated inside, because the replica may be loaded, replaced or dropped while the Store warms up.
    const auto find = [&]() -> std::shared_ptr<Replica> {
        if (const auto replica = loaded_.find(chunk); replica != loaded_.end()) return replica->second;
        if (!summaries_.contains(chunk)) return nullptr;
        std::optional<ReplicaState> state = Transaction(store_).get(state_table, {chunk});
        if (!state || !is_well_formed(*state))
            throw StoreFailure{
                {Errc::damaged, fmt::format("the state of chunk {} is missing or malformed", raw(chunk))}};
        evict();
        return loaded_[chunk] =
                   std::make_shared<Replica>(context_, chunk, std::move(*state), summaries_.at(chunk).damaged);
    };
    auto replica = co_await read_store(store_, find);
    if (!replica) context_.disk.give_up(replica.error());
    if (replica && !*replica) co_return fail(Errc::not_found, "this disk has no replica of chunk {}", raw(chunk));
    co_return replica;
}

void Catalog::evict() {
    auto entry = loaded_.upper_bound(evict_from_);
    for (int tries = 0; loaded_.size() >= max_loaded && tries < 16; ++tries) {
        if (entry == loaded_.end()) entry = loaded_.begin();
        const auto& [chunk, replica] = *entry;
        evict_from_ = chunk;
        if (replica.use_count() > 1 || replica->dirty()) {
            ++entry;
            continue;
        }
        summaries_.at(chunk) = replica->summary();
        entry = loaded_.erase(entry);
    }
}

std::optional<ReplicaSummary> Catalog::summary_of(ChunkId chunk) const {
    if (const auto replica = loaded_.find(chunk); replica != loaded_.end()) return replica->second->summary();
    const auto summary = summaries_.find(chunk);
    return summary == summaries_.end() ? std::nullopt : std::optional(summary->second);
}

std::vector<ChunkId> Catalog::list(ChunkId first, std::size_t limit) const {
    std::vector<ChunkId> chunks;
    for (auto entry = summaries_.lower_bound(first); entry != summaries_.end() && chunks.size() < limit; ++entry) {
        chunks.push_back(entry->first);
    }
    return chunks;
}

void Catalog::put(ChunkId chunk, ReplicaState state) {
    evict();
    const auto replica = std::make_shared<Replica>(context_, chunk, std::move(state), false);
    replica->mark_dirty();
    loaded_[chunk] = replica;
    summaries_[chunk] = replica->summary();
    context_.used_bytes += replica->summary().used_bytes;
}

std::shared_ptr<Replica> Catalog::take_out(ChunkId chunk) {
    const std::optional<ReplicaSummary> summary = summary_of(chunk);
    if (!summary) return nullptr;
    // One that is not loaded is needed only for the name of its file.
    auto loaded = loaded_.extract(chunk);
    auto replica = loaded ? std::move(loaded.mapped())
                          : std::make_shared<Replica>(context_, chunk, ReplicaState{.born = summary->born}, false);
    replica->drop();
    context_.used_bytes -= summary->used_bytes;
    summaries_.erase(chunk);
    erased_.insert(chunk);
    return replica;
}

Task<Result<>> Catalog::finish_removal(Journal::Position position, std::shared_ptr<Replica> replica) {
    CO_TRY(co_await context_.journal.sync(position));
    if (replica) co_await replica->content().file().remove();
    co_return {};
}

Task<Result<>> Catalog::install(ChunkId chunk, ReplicaState state, std::function<void()> on_placed) {
    std::string record = encode_stored(JournalRecord{chunk, Installed{state}});
    co_await context_.journal.await_room(record.size());
    if (const auto old = summary_of(chunk); old && (old->version > state.version || old->born == state.born)) {
        co_return fail(Errc::stale, "chunk {} has moved on to version {}", raw(chunk), old->version);
    }
    std::shared_ptr<Replica> replaced = take_out(chunk);
    put(chunk, std::move(state));
    on_placed();
    context_.news.insert(chunk);
    co_return co_await finish_removal(context_.journal.append(std::move(record)), std::move(replaced));
}

Task<Result<>> Catalog::drop(ChunkId chunk, std::uint64_t version) {
    std::string record = encode_stored(JournalRecord{chunk, Dropped{}});
    co_await context_.journal.await_room(record.size());
    if (const auto summary = summary_of(chunk); !summary || summary->version > version) co_return {};
    std::shared_ptr<Replica> replica = take_out(chunk);
    co_return co_await finish_removal(context_.journal.append(std::move(record)), std::move(replica));
}

Task<Result<>> Catalog::write_back(Replica& replica, const Content::Unwritten& unwritten) {
    const Result<> written = co_await replica.content().write_back(unwritten);
    // Its file goes only after the journal says so, and then the blocks no longer matter.
    if (replica.dropped() && failed_with(written, Errc::stale)) co_return {};
    co_return written;
}

Task<Result<>> Catalog::checkpoint(const std::function<bool(ClientId)>& is_gone) {
    Transaction changes(store_);
    const std::set<ChunkId> erased = std::exchange(erased_, {});
    for (const ChunkId chunk : erased) {
        changes.erase(summary_table, {chunk});
        changes.erase(state_table, {chunk});
    }
    std::vector<std::pair<std::shared_ptr<Replica>, Content::Unwritten>> taken;
    for (const auto& [chunk, replica] : loaded_) {
        if (!replica->dirty()) continue;
        replica->lanes().forget_clients(is_gone);
        Replica::Snapshot snapshot = replica->take_snapshot();
        changes.put(summary_table, {chunk}, replica->summary());
        changes.put(state_table, {chunk}, snapshot.state);
        taken.emplace_back(replica, std::move(snapshot.unwritten));
    }
    stamp_.journal = context_.journal.cut();
    changes.put(stamp_table, {}, stamp_);

    Result<> done = co_await context_.journal.sync(stamp_.journal.position);
    for (std::size_t first = 0; done && first < taken.size(); first += parallel_write_backs) {
        std::vector<Task<Result<>>> writes;
        for (std::size_t index = first; index < std::min(taken.size(), first + parallel_write_backs); ++index) {
            writes.push_back(write_back(*taken[index].first, taken[index].second));
        }
        for (const Result<>& written : co_await all_of(context_.env.loop, std::move(writes)))
            done = done ? written : done;
    }
    if (done) done = co_await store_.write(changes.finish());
    if (done) done = co_await store_.flush();
    if (!done) {
        erased_.insert(erased.begin(), erased.end());
        for (const auto& [replica, unwritten] : taken) replica->mark_dirty();
        co_return done;
    }
    for (const auto& [replica, unwritten] : taken) replica->content().forget_written(unwritten);
    context_.journal.trim(stamp_.journal);
    co_return {};
}

}  // namespace gabion::chunk
