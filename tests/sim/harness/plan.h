#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "tests/sim/harness/sim_cluster.h"

namespace gabion::sim {

enum class Fault : std::uint8_t {
    single,     ///< One server or host is down at a time. It goes with no other fault, and no call may suffer.
    crash,      ///< Any number of servers are killed or lose power, also while they recover.
    pause,      ///< Servers are stopped, also past their leases.
    partition,  ///< Among servers and clients, in one direction or both.
    delay,      ///< A slow network or a slow disk.
    clock,      ///< Wall clocks step.
    client,     ///< Clients crash or are stopped.
    deadline,   ///< Calls get short deadlines, or are cancelled.
    straggler,  ///< What a chunk server has sent to its peers arrives after it has been replaced.
    ambush,     ///< A master or a client crashes or is stopped as it takes a delicate step.
    full,       ///< Disks fill up.
    disk,       ///< A failed sync, I/O errors or a hang.
    rot,        ///< Chunk files get flipped bits and misdirected writes, or are truncated or deleted.
    journal,    ///< A chunk server's journal gets flipped bits.
    wipe,       ///< A chunk server's disk is replaced by an empty one.
    // The operator's.
    amnesia,  ///< A master's directory is emptied, and stamped again.
    masters,  ///< Masters are added and removed, the leader too.
    servers,  ///< Chunk servers are added, drained, put back and removed.
    copies,   ///< Files and directories are given more copies, or fewer.
};
constexpr bool is_operators(Fault fault) { return fault >= Fault::amnesia; }
inline constexpr auto fault_names = std::to_array<std::string_view>(
    {"single", "crash", "pause", "partition", "delay", "clock", "client", "deadline", "straggler", "ambush", "full",
     "disk", "rot", "journal", "wipe", "amnesia", "masters", "servers", "copies"});

enum class Work : std::uint8_t {
    append,  ///< Pipelined appends to a shared file, with readers and followers.
    rotate,  ///< Appends that race with truncation.
    own,     ///< Reads, writes and truncations of a file for each client.
    shared,  ///< The same on one file for all.
    names,   ///< Changes to a small shared tree.
    small,   ///< Small files, in a directory for each client that the others visit.
    locks,   ///< Locks on a shared file, and the bytes that they guard.
    unlink,  ///< Files of the other workloads are deleted while in use.
};
inline constexpr auto work_names =
    std::to_array<std::string_view>({"append", "rotate", "own", "shared", "names", "small", "locks", "unlink"});

/// What the caller fixes. The seed decides the rest.
struct Choices {
    std::optional<std::set<Fault>> faults;
    std::optional<std::set<Work>> workloads;
    std::optional<std::size_t> masters;
    std::optional<std::size_t> clients;
};

Result<> validate(const Choices& choices);

struct Plan {
    Shape shape;
    std::set<Fault> faults;
    std::set<Work> workloads;
    Duration length{};  ///< Of the time with workloads and faults.

    /// No call may fail, lose a write or take longer than `longest_stall`.
    [[nodiscard]] bool flawless() const { return faults.empty() || faults.contains(Fault::single); }
    /// A chunk server may lose data, so one copy is too few.
    [[nodiscard]] bool destructive() const;
    [[nodiscard]] bool harasses_clients() const {
        return faults.contains(Fault::client) || faults.contains(Fault::ambush);
    }
    static constexpr Duration longest_stall = 5s;
};

/// Each seed gets only some of the faults and workloads, since one can hide what another would show.
Plan draw_plan(Dice& dice, const Choices& choices);

std::string to_text(const Plan& plan);

}  // namespace gabion::sim
