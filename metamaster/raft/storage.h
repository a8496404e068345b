#pragma once

#include <deque>

#include "common/journal/journal.h"
#include "common/store/table.h"
#include "metamaster/raft/core.h"

namespace gabion::master {

/// Marks a directory as one master's, and holds what its journal held before the place where replay starts.
struct MasterStamp {
    ClusterId cluster{};
    std::string name;
    NodeId id{};
    std::vector<Principal> principals;  ///< The cluster's first keys, until its own state has them.
    std::vector<Member> founders;
    bool second_space = false;  ///< Which of two key spaces has the state. A checkpoint is received into the other.
    JournalStart journal;
    HardState hard_state;
    std::uint64_t first_index = 1;
    std::vector<Entry> entries;

    GABION_FIELDS(cluster, name, id, principals, founders, second_space, journal, hard_state, first_index, entries)
};
inline constexpr Table<MasterStamp> master_stamp_table{'M', "the master's stamp"};

/// A master's durable Raft state: its vote and log in the journal, and the replicated state in the Store.
/// The log is the Store's only write-ahead log, so the applied position is written in the same batch as each change.
class RaftStorage {
public:
    static Task<Result<std::unique_ptr<RaftStorage>>> open(Env env, Disk& disk, ClusterId cluster);

    [[nodiscard]] const MasterStamp& stamp() const { return stamp_; }
    Journal& journal() { return *journal_; }
    Store& store() { return *store_; }
    [[nodiscard]] std::string state_space() const { return stamp_.second_space ? "2" : "1"; }
    [[nodiscard]] std::string spare_space() const { return stamp_.second_space ? "1" : "2"; }

    [[nodiscard]] LogPosition applied() const { return applied_; }
    [[nodiscard]] const Membership& membership() const { return membership_; }
    [[nodiscard]] std::uint64_t first_index() const { return first_index_; }
    [[nodiscard]] std::uint64_t last_index() const { return first_index_ + log_.size() - 1; }
    [[nodiscard]] const Entry& entry(std::uint64_t index) const { return log_.at(index - first_index_); }
    [[nodiscard]] bool holds(LogPosition position) const;

    Journal::Position save(HardState state);

    /// Replaces the log from `first_index` on.
    Journal::Position append(std::uint64_t first_index, std::vector<Entry> entries);

    /// Starts the log of a new cluster.
    Task<Result<>> found(std::vector<Member> founders);

    /// Writes the changes of the next entry.
    Task<Result<>> apply(Transaction changes, std::optional<Membership> membership);

    void forget_entries_up_to(std::uint64_t index);

    /// Flushes the Store and trims the journal.
    Task<Result<>> checkpoint();

    /// Where the state in a key space stands.
    Task<Result<std::pair<LogPosition, Membership>>> position_in(std::string space);

    /// Drops the log, and makes the spare space the state.
    Task<Result<>> switch_spaces(LogPosition applied, Membership membership);

private:
    RaftStorage() = default;
    Result<> replay(const Buffer& record);
    Result<> place(std::uint64_t index, Entry entry);

    std::unique_ptr<Store> store_;
    std::unique_ptr<Journal> journal_;
    MasterStamp stamp_;
    LogPosition applied_;
    Membership membership_;
    std::uint64_t first_index_ = 1;
    std::deque<Entry> log_;
    Semaphore checkpointing_;
};

}  // namespace gabion::master
