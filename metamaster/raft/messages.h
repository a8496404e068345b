#pragma once

#include <variant>

#include "common/config/settings.h"
#include "common/store/store.h"
#include "common/transport/network.h"
#include "common/wire/method.h"

// Between masters.
namespace gabion::master {

/// Drawn at random when a master's directory is stamped. A master that was wiped is therefore a stranger to the
/// others, and cannot vote in the name of one whose promises it has forgotten.
enum class NodeId : std::uint64_t {};

struct Member {
    NodeId id{};
    MasterAddress master;
    bool voter = true;

    GABION_FIELDS(id, master, voter)
};

struct Membership {
    std::vector<Member> members;
    std::uint64_t index = 0;  ///< Of the entry that set it.

    GABION_FIELDS(members, index)
};

enum class EntryKind : std::uint8_t { commands, barrier, membership };
constexpr EntryKind last_value(EntryKind /*tag*/) { return EntryKind::membership; }

struct Entry {
    std::uint64_t term = 0;
    EntryKind kind = EntryKind::commands;
    std::string data;

    GABION_FIELDS(term, kind, data)
};

/// The data of an entry of that kind.
struct Commands {
    WallTime time;
    std::vector<std::string> commands;

    GABION_FIELDS(time, commands)
};

struct LogPosition {
    std::uint64_t index = 0;
    std::uint64_t term = 0;

    GABION_FIELDS(index, term)
};

struct RequestVote {
    LogPosition last;
    bool pre_vote = false;
    bool invited = false;  ///< By the leader, so its followers need not wait to lose touch with it.

    GABION_FIELDS(last, pre_vote, invited)
};

struct Vote {
    bool granted = false;
    bool pre_vote = false;

    GABION_FIELDS(granted, pre_vote)
};

struct AppendEntries {
    LogPosition previous;
    std::uint64_t commit_index = 0;
    std::vector<Entry> entries;

    GABION_FIELDS(previous, commit_index, entries)
};

struct Appended {
    std::uint64_t rejected = 0;
    std::uint64_t last_index = 0;

    GABION_FIELDS(rejected, last_index)
};

/// Only says that the log will not do. The follower then fetches a checkpoint with ReadCheckpoint.
struct InstallSnapshot {
    LogPosition last;

    GABION_FIELDS(last)
};

/// From a leader that is leaving, to the master that should stand for election at once.
struct TimeoutNow {
    LogPosition last;

    GABION_FIELDS(last)
};

struct RaftMessage {
    GABION_REQUEST(raft, Done)
    Member from;
    NodeId to{};
    std::uint64_t term = 0;
    std::variant<RequestVote, Vote, AppendEntries, Appended, InstallSnapshot, TimeoutNow> body;

    GABION_FIELDS(from, to, term, body)
};

struct Introduction {
    ClusterId cluster{};
    NodeId id{};
    bool founded = false;                 ///< It knows that the cluster has had its first membership.
    std::vector<Member> founders;         ///< That membership, if it was part of it.
    std::string version;                  ///< Of its program.
    std::uint64_t roster_generation = 0;  ///< Of the keys that it admits.

    GABION_FIELDS(cluster, id, founded, founders, version, roster_generation)
};

struct Introduce {
    GABION_REQUEST(introduce, Introduction)
    GABION_NO_FIELDS
};

struct CheckpointPage {
    std::map<std::string, std::string> rows;  ///< None at the end.

    GABION_FIELDS(rows)
};

struct ReadCheckpoint {
    GABION_REQUEST(read_checkpoint, CheckpointPage)
    std::uint64_t transfer = 0;
    std::string first_key;  ///< Empty for the first page, which takes the checkpoint.

    GABION_FIELDS(transfer, first_key)
};

inline Endpoint endpoint_of(const MasterAddress& master) { return {master.address, master.key.control}; }

}  // namespace gabion::master
