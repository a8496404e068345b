#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <vector>

#include "common/wire/files.h"

// Any key may ask for all of this, so it names no file and no client.
namespace gabion {

enum class Health : std::uint8_t { ok, degraded, unavailable };
constexpr Health last_value(Health /*tag*/) { return Health::unavailable; }

/// In order of urgency.
enum class ProblemKind : std::uint8_t {
    refused,  ///< The masters do not take the caller's key or settings.
    no_leader,
    chunks_lost,
    too_few_servers,
    full,
    master_down,
    server_down,
    disk_down,
    master_catching_up,
    master_leaving,
    repair_blocked,
    repairing,
    // Notices.
    nearly_full,
    disk_errors,
    server_absent,
    drained,
    mixed_versions,
};
constexpr ProblemKind last_value(ProblemKind /*tag*/) { return ProblemKind::mixed_versions; }

struct NextStep {
    std::string purpose;  ///< When, where or why to run it, as a phrase.
    std::string command;  ///< For a shell. Words in capitals are for the operator to fill in.

    GABION_FIELDS(purpose, command)
};

struct Problem {
    ProblemKind kind = ProblemKind::no_leader;
    std::string subject;         ///< The server or disk that it is about, as `gabion node` takes it, or empty.
    std::string text;            ///< A sentence or two.
    std::vector<NextStep> next;  ///< At least one.

    GABION_FIELDS(kind, subject, text, next)
};

struct MasterStatus {
    std::string name;
    std::string address;
    bool up = false;
    bool voting = false;  ///< It has caught up, and counts towards the quorum. Only a leader can tell.
    std::string version;  ///< Empty if it is not known.

    GABION_FIELDS(name, address, up, voting, version)
};

/// Sizes and counts are as the disk last reported them to this leader, and zero if it never has.
struct DiskStatus {
    std::string server;
    std::string host;
    std::string rack;
    std::string address;
    bool up = false;
    std::uint64_t total_bytes = 0;
    std::uint64_t free_bytes = 0;
    std::uint64_t replicas = 0;
    std::uint64_t used_bytes = 0;
    bool draining = false;
    bool full = false;  ///< It is up and in service, but is given no new replicas.
    std::string version;
    std::uint64_t read_bytes_per_second = 0;
    std::uint64_t written_bytes_per_second = 0;  ///< Every copy counts, and so does repair.
    std::uint64_t io_errors = 0;                 ///< This and the next are since its server started.
    std::uint64_t damaged_replicas = 0;

    GABION_FIELDS(server, host, rack, address, up, total_bytes, free_bytes, replicas, used_bytes, draining, full,
                  version, read_bytes_per_second, written_bytes_per_second, io_errors, damaged_replicas)
};

/// Of the work that `chunks_to_repair` stands for. It starts afresh with each leader, and once nothing is left.
struct RepairProgress {
    std::uint64_t done = 0;     ///< Chunks.
    std::uint64_t blocked = 0;  ///< Of those left, how many lack a sound copy or a server to take another.
    std::uint64_t chunks_per_minute = 0;
    std::uint64_t bytes_per_second = 0;
    Duration delay{};  ///< How much longer disks that are down are waited for, before they are made up for.

    GABION_FIELDS(done, blocked, chunks_per_minute, bytes_per_second, delay)
};

/// The cluster as its leading master sees it. Without one, only the health, the problems and the masters are known.
struct ClusterStatus {
    Health health = Health::unavailable;
    std::vector<Problem> problems;  ///< Why the health is not ok, the most urgent first.
    std::vector<Problem> notices;   ///< What deserves a look, but leaves the health as it is.
    std::string leader;
    std::vector<MasterStatus> masters;
    std::vector<DiskStatus> disks;  ///< By server, then address.
    Usage usage;
    std::uint64_t copies = 0;  ///< The default, which `usage` is reckoned for.
    std::uint64_t chunks = 0;
    /// At N, how many chunks have N sound copies on disks that are up. Those never written to are left out.
    std::vector<std::uint64_t> chunks_by_copies;
    std::uint64_t chunks_to_repair = 0;
    RepairProgress repair;
    std::uint64_t clients = 0;
    std::uint64_t read_bytes_per_second = 0;  ///< This and the next are by clients, over the last few seconds.
    std::uint64_t written_bytes_per_second = 0;

    GABION_FIELDS(health, problems, notices, leader, masters, disks, usage, copies, chunks, chunks_by_copies,
                  chunks_to_repair, repair, clients, read_bytes_per_second, written_bytes_per_second)
};

}  // namespace gabion

template <>
struct fmt::formatter<gabion::Problem> : formatter<string_view> {
    auto format(const gabion::Problem& problem, format_context& context) const {
        return formatter<string_view>::format(problem.text, context);
    }
};
