#pragma once

#include <memory>
#include <optional>

#include "common/runtime/env.h"
#include "metamaster/raft/messages.h"

namespace gabion::master {

struct HardState {
    std::uint64_t term = 0;
    NodeId voted_for{};

    GABION_FIELDS(term, voted_for)
};

std::string encode_members(const std::vector<Member>& members);
Result<std::vector<Member>> decode_members(std::string data);

/// The cowsql raft state machine, in C++ terms. It does no I/O: each event gives what must be stored and sent.
class RaftCore {
public:
    struct Outgoing {
        MasterAddress to;
        RaftMessage message;
        std::size_t entry_count = 0;  ///< How many entries an AppendEntries should be given from the log.
    };

    struct Update {
        bool hard_state_changed = false;
        std::uint64_t first_index = 0;  ///< `entries` replace the log from here on.
        std::vector<Entry> entries;
        std::vector<Outgoing> messages;
        bool install_snapshot = false;  ///< Switch to the snapshot, then call `snapshot_installed`.
    };

    RaftCore(const Env& env, Member self, Duration election_timeout);
    ~RaftCore();

    Update start(HardState state, LogPosition applied, const Membership& membership, std::uint64_t first_index,
                 std::vector<Entry> entries);

    /// An InstallSnapshot that is to be acted on needs the snapshot's membership.
    Update receive(RaftMessage message, const Membership& snapshot_membership = {});
    Update timeout();
    Result<Update> submit(EntryKind kind, std::string data);
    Result<Update> hand_over(NodeId successor);
    Update persisted(std::uint64_t index);
    Update membership_committed(const Membership& membership);
    Update snapshot_taken(LogPosition last, const Membership& membership, std::size_t trailing);
    Update snapshot_installed(LogPosition last, const Membership& membership);

    [[nodiscard]] HardState hard_state() const;
    [[nodiscard]] bool is_leader() const;
    [[nodiscard]] std::uint64_t commit_index() const;
    [[nodiscard]] std::uint64_t last_stored() const;
    [[nodiscard]] std::uint64_t match_index(NodeId member) const;
    [[nodiscard]] Deadline next_timeout() const;

private:
    struct Impl;
    std::unique_ptr<Impl> impl_;
};

}  // namespace gabion::master
