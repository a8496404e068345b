#pragma once

#include "metamaster/raft/peers.h"
#include "metamaster/raft/storage.h"

namespace gabion::master {

/// One master's part in the Raft group: it stores, sends and applies what RaftCore decides.
class Node {
public:
    /// Applies one command, and gives its result. It must be deterministic, and may throw as a Store's reads do.
    using Apply = std::function<std::string(Transaction& state, WallTime time, std::string_view command)>;

    /// Hears the results of each entry's commands as it is applied, at the moment its changes become visible.
    using OnApplied = std::function<void(LogPosition position, std::vector<std::string> results)>;

    Node(const Env& env, Tuning tuning, Member self, RaftStorage& storage, Peers& peers, Apply apply);

    void receive(RaftMessage message);

    /// Gives the entry's index. Commands are stamped with this master's wall time.
    Result<std::uint64_t> submit(const std::vector<std::string>& commands);
    Result<std::uint64_t> submit(const std::vector<Member>& members);
    /// Tries, for one election timeout, to make another voter the leader. Nothing can be submitted meanwhile.
    void hand_over(NodeId successor);

    void on_applied(OnApplied listener) { on_applied_ = std::move(listener); }

    [[nodiscard]] const Member& self() const { return self_; }
    [[nodiscard]] bool is_leader() const { return core_.is_leader(); }
    [[nodiscard]] std::uint64_t term() const { return core_.hard_state().term; }
    [[nodiscard]] std::uint64_t match_index(NodeId member) const { return core_.match_index(member); }
    RaftStorage& storage() { return storage_; }

    /// No entry in this master's log was submitted later than this.
    [[nodiscard]] Instant last_entry_time() const { return last_entry_time_; }

    /// Notified when the role or the term may have changed.
    Signal& stepped() { return stepped_; }

    void give_up(const Error& cause) { failure_.set(cause); }
    Task<Error> failure() { return failure_.get_or(never, {}); }

private:
    struct Unsynced {
        Journal::Position position = 0;
        std::uint64_t last_index = 0;
    };

    void act(RaftCore::Update update);
    void fill_entries(AppendEntries& append, std::size_t count) const;
    void fit_to_log(AppendEntries& append, std::uint64_t term);
    Result<std::uint64_t> submit(EntryKind kind, std::string data);
    Task<> watch(Task<Result<>> work);
    Task<Result<>> keep_time();
    Task<Result<>> report_synced();
    Task<Result<>> apply_committed();
    Task<Result<>> apply_next();
    void shorten_log();
    Task<Result<>> keep_checkpointing();
    Task<Result<>> install_checkpoint(RaftMessage offer);

    Env env_;
    Tuning tuning_;
    Member self_;
    RaftStorage& storage_;
    Peers& peers_;
    Apply apply_;
    OnApplied on_applied_;
    RaftCore core_;
    LogPosition snapshot_;  ///< The last that the core was told of.
    Instant last_entry_time_;
    Journal::Position vote_position_ = 0;
    std::deque<Unsynced> unsynced_;
    std::deque<std::pair<Journal::Position, RaftCore::Outgoing>> held_back_;
    Deadline timer_ = never;
    bool fetching_ = false;
    Semaphore applying_;
    Signal stepped_;
    Signal timer_moved_;
    Later<Error> failure_;
    TaskGroup tasks_;
};

}  // namespace gabion::master
