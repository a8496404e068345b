#include "metamaster/raft/storage.h"

#include "common/store/stamp.h"

namespace gabion::master {
namespace {

// These two live in the state's key space, so that a checkpoint carries them.
constexpr Table<LogPosition> applied_table{'@', "the applied position"};
constexpr Table<Membership> membership_table{'#', "the membership"};

struct IndexedEntry {
    std::uint64_t index = 0;
    Entry entry;

    GABION_FIELDS(index, entry)
};
using JournalRecord = std::variant<HardState, IndexedEntry>;

}  // namespace

Task<Result<std::unique_ptr<RaftStorage>>> RaftStorage::open(Env env, Disk& disk, ClusterId cluster) {
    std::unique_ptr<RaftStorage> self(new RaftStorage);
    std::tie(self->store_, self->stamp_) = CO_TRY(co_await open_stamped(disk, master_stamp_table, cluster));
    std::tie(self->applied_, self->membership_) = CO_TRY(co_await self->position_in(self->state_space()));
    Journal::Opened opened = CO_TRY(co_await Journal::open(env, disk, self->stamp_.journal));
    self->journal_ = std::move(opened.journal);
    self->first_index_ = self->stamp_.first_index;
    self->log_.assign(self->stamp_.entries.begin(), self->stamp_.entries.end());
    for (const Buffer& record : opened.records) CO_TRY(in_context(disk.path(), self->replay(record)));

    // An entry that the others have committed may be applied, and flushed, before it reaches this journal.
    const LogPosition applied = self->applied_;
    if (self->first_index_ != applied.index + 1 && !self->holds(applied)) {
        env.log.probe("state was ahead of the log");
        self->log_.clear();
        self->first_index_ = applied.index + 1;
    }
    if (self->stamp_.hard_state.term < applied.term) self->stamp_.hard_state = {.term = applied.term};
    CO_TRY(co_await self->checkpoint());
    co_return self;
}

Task<Result<std::pair<LogPosition, Membership>>> RaftStorage::position_in(std::string space) {
    co_return co_await read_store(*store_, [&] {
        const Transaction state(*store_, space);
        return std::pair(state.get(applied_table, {}).value_or(LogPosition{}),
                         state.get(membership_table, {}).value_or(Membership{}));
    });
}

Result<> RaftStorage::replay(const Buffer& record) {
    JournalRecord decoded = TRY(decode_stored<JournalRecord>("a record of the Raft log", text_of(record.span())));
    if (auto* indexed = std::get_if<IndexedEntry>(&decoded)) return place(indexed->index, std::move(indexed->entry));
    stamp_.hard_state = std::get<HardState>(decoded);
    return {};
}

Result<> RaftStorage::place(std::uint64_t index, Entry entry) {
    if (index < first_index_ || index > last_index() + 1)
        return fail(Errc::damaged, "the Raft log has a gap at entry {}", index);
    log_.resize(index - first_index_);
    log_.push_back(std::move(entry));
    return {};
}

bool RaftStorage::holds(LogPosition position) const {
    return position.index >= first_index_ && position.index <= last_index() &&
           entry(position.index).term == position.term;
}

Journal::Position RaftStorage::save(HardState state) {
    stamp_.hard_state = state;
    return journal_->append(encode_stored(JournalRecord(state)));
}

Journal::Position RaftStorage::append(std::uint64_t first_index, std::vector<Entry> entries) {
    Journal::Position position = 0;
    for (Entry& entry : entries) {
        JournalRecord record = IndexedEntry{first_index, std::move(entry)};
        position = journal_->append(encode_stored(record));
        GABION_ASSERT(place(first_index++, std::move(std::get<IndexedEntry>(record).entry)).has_value());
    }
    return position;
}

Task<Result<>> RaftStorage::found(std::vector<Member> founders) {
    log_.push_back({1, EntryKind::membership, encode_members(founders)});
    stamp_.hard_state = {.term = 1};
    stamp_.founders = std::move(founders);
    return checkpoint();
}

Task<Result<>> RaftStorage::apply(Transaction changes, std::optional<Membership> membership) {
    const LogPosition position{applied_.index + 1, entry(applied_.index + 1).term};
    changes.put(applied_table, {}, position);
    if (membership) changes.put(membership_table, {}, *membership);
    CO_TRY(co_await store_->write(changes.finish()));
    applied_ = position;
    if (membership) membership_ = std::move(*membership);
    co_return {};
}

void RaftStorage::forget_entries_up_to(std::uint64_t index) {
    for (; first_index_ <= index; ++first_index_) log_.pop_front();
}

Task<Result<>> RaftStorage::checkpoint() {
    const Semaphore::Permit turn = co_await checkpointing_.acquire();
    MasterStamp stamp = stamp_;
    stamp.journal = journal_->cut();
    stamp.first_index = applied_.index + 1;
    stamp.entries.assign(log_.begin() + static_cast<std::ptrdiff_t>(stamp.first_index - first_index_), log_.end());
    CO_TRY(co_await journal_->sync(stamp.journal.position));
    Transaction changes(*store_);
    changes.put(master_stamp_table, {}, stamp);
    CO_TRY(co_await store_->write(changes.finish()));
    CO_TRY(co_await store_->flush());
    journal_->trim(stamp.journal);
    co_return {};
}

Task<Result<>> RaftStorage::switch_spaces(LogPosition applied, Membership membership) {
    stamp_.second_space = !stamp_.second_space;
    applied_ = applied;
    membership_ = std::move(membership);
    log_.clear();
    first_index_ = applied.index + 1;
    CO_TRY(co_await checkpoint());
    co_return co_await store_->write({.erased_ranges = {keys_under(spare_space())}});
}

}  // namespace gabion::master
