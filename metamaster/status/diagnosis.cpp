#include "metamaster/status/diagnosis.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <span>

#include "common/base/shell.h"
#include "common/base/wording.h"

namespace gabion::master {
namespace {

using Steps = std::vector<NextStep>;
using Disks = std::span<const DiskStatus>;

/// A notice is due once less than this part of the space is free.
constexpr std::uint64_t low_space_part = 10;

std::string unit_of(std::string_view kind, const std::string& name) {
    return shell_quoted(fmt::format("gabion-{}@{}", kind, name));
}

NextStep read_log(const std::string& unit, const std::string& host) {
    return {fmt::format("on {}, to see why", host), fmt::format("journalctl -n 30 -u {}", unit)};
}

Steps revive(const std::string& unit, const std::string& host) {
    return {read_log(unit, host), {"there, to start it", fmt::format("systemctl restart {}", unit)}};
}

Steps revive(const MasterStatus& master) {
    return revive(unit_of("metamaster", master.name), master.address.substr(0, master.address.rfind(':')));
}

NextStep node_step(std::string purpose, std::string_view verb, const std::string& node) {
    return {std::move(purpose), fmt::format("gabion node {} {}", verb, shell_quoted(node))};
}

NextStep add_server() { return {"to add a server", "gabion node add DIR --chunkserver NAME=HOST:PORT"}; }
NextStep wait_for_health() { return {"to follow it to its end", "gabion status --wait 3600"}; }
NextStep list_nodes(std::string purpose) { return {std::move(purpose), "gabion node list"}; }

bool is_down(const DiskStatus& disk) { return !disk.up; }

/// The disks of each server.
std::vector<Disks> servers_of(const ClusterStatus& status) {
    std::vector<Disks> servers;
    for (Disks rest = status.disks; !rest.empty(); rest = rest.subspan(servers.back().size())) {
        const auto is_other = [&](const DiskStatus& disk) { return disk.server != rest.front().server; };
        servers.emplace_back(rest.begin(), std::ranges::find_if(rest, is_other));
    }
    return servers;
}

/// The name that `gabion node` takes for one of a server's disks.
const std::string& node_of(const DiskStatus& disk, Disks server) {
    return server.size() == 1 ? disk.server : disk.address;
}

void check_masters(ClusterStatus& status, const std::vector<std::string>& leaving) {
    for (const MasterStatus& master : status.masters) {
        if (!master.up) {
            status.problems.push_back({ProblemKind::master_down, master.name,
                                       fmt::format("The master {} at {} is down.", master.name, master.address),
                                       revive(master)});
        } else if (!master.voting) {
            status.problems.push_back({ProblemKind::master_catching_up,
                                       master.name,
                                       fmt::format("The master {} is catching up.", master.name),
                                       {wait_for_health()}});
        }
    }
    for (const std::string& name : leaving) {
        status.problems.push_back(
            {ProblemKind::master_leaving,
             name,
             fmt::format("The master {} is being removed, and must run until that is done.", name),
             {wait_for_health()}});
    }
}

void check_server(ClusterStatus& status, Disks server) {
    const DiskStatus& first = server.front();
    const std::string unit = unit_of("chunkserver", first.server);
    if (std::ranges::all_of(server, is_down)) {
        Steps steps = revive(unit, first.host);
        steps.push_back(node_step("if it is gone for good", "remove", first.server));
        status.problems.push_back({ProblemKind::server_down, first.server,
                                   fmt::format("The chunk server {} on {} is down.", first.server, first.host), steps});
        return;
    }
    for (const DiskStatus& disk : server) {
        const std::string& node = node_of(disk, server);
        const std::string name = fmt::format("The disk at {} of {}", disk.address, disk.server);
        if (!disk.up) {
            status.problems.push_back(
                {ProblemKind::disk_down,
                 node,
                 name + " is down.",
                 {read_log(unit, disk.host), node_step("if it is gone for good", "remove", node)}});
        } else if (disk.draining && disk.replicas == 0) {
            status.notices.push_back(
                {ProblemKind::drained, node, name + " is drained.", {node_step("to take it out", "remove", node)}});
        } else if (disk.io_errors + disk.damaged_replicas > 0 && !disk.draining) {
            status.notices.push_back(
                {ProblemKind::disk_errors,
                 node,
                 fmt::format("{} has had {} and {} since its server started.", name,
                             counted(disk.io_errors, "I/O error"), counted(disk.damaged_replicas, "damaged replica")),
                 {read_log(unit, disk.host), node_step("if they go on", "drain", node)}});
        }
    }
}

/// What would give replicas somewhere to go.
Steps make_room(const ClusterStatus& status) {
    if (std::ranges::any_of(status.disks, is_down))
        return {list_nodes("to see what to bring back"), {"or else " + add_server().purpose, add_server().command}};
    Steps steps{add_server()};
    for (const Disks server : servers_of(status)) {
        const auto disk = std::ranges::find_if(server, &DiskStatus::draining);
        if (disk == server.end()) continue;
        const bool is_whole = std::ranges::all_of(server, &DiskStatus::draining);
        steps.push_back(node_step("or else to stop draining", "drain --undo", is_whole ? disk->server : disk->address));
        break;
    }
    return steps;
}

// While writes go on, a shortage that only comes of servers being down is not worth a second warning.
void check_server_count(ClusterStatus& status, bool writes_wait) {
    std::set<std::string_view> staying;
    std::set<std::string_view> serving;
    for (const DiskStatus& disk : status.disks) {
        if (!disk.draining) staying.insert(disk.server);
        if (!disk.draining && disk.up) serving.insert(disk.server);
    }
    if (!writes_wait && staying.size() >= status.copies) return;
    const std::string count =
        fmt::format("{} in service, for {}.", counted(serving.size(), "chunk server is", "chunk servers are"),
                    counted(status.copies, "copy", "copies"));
    const std::string_view need = status.copies == 1 ? "one" : "two, on two hosts if there are several";
    status.problems.push_back({ProblemKind::too_few_servers, "",
                               writes_wait ? fmt::format("{} Writes wait, as they need {}.", count, need) : count,
                               make_room(status)});
}

void check_space(ClusterStatus& status, bool is_full) {
    const Steps steps{{"to delete files", "gabion rm -r PATH"}, add_server()};
    if (is_full) {
        status.problems.push_back({ProblemKind::full, "", "The cluster is full.", steps});
    } else if (status.usage.free_bytes < status.usage.total_bytes / low_space_part) {
        status.notices.push_back({ProblemKind::nearly_full, "", "Less than a tenth of the space is free.", steps});
    }
}

void check_chunks(ClusterStatus& status) {
    const std::uint64_t lost = status.chunks_by_copies.empty() ? 0 : status.chunks_by_copies.front();
    if (lost > 0) {
        Steps steps{{"to name the files", "gabion fsck"}};
        if (std::ranges::any_of(status.disks, is_down))
            steps.insert(steps.begin(), list_nodes("to see what to bring back"));
        status.problems.push_back(
            {ProblemKind::chunks_lost, "",
             fmt::format("{} no sound copy within reach.", counted(lost, "chunk has", "chunks have")), steps});
    }
    if (status.repair.blocked > lost) {
        status.problems.push_back({ProblemKind::repair_blocked, "",
                                   fmt::format("{} another copy, and no server can take one.",
                                               counted(status.repair.blocked - lost, "chunk needs", "chunks need")),
                                   make_room(status)});
    }
    if (status.chunks_to_repair > status.repair.blocked) {
        const std::uint64_t left = status.chunks_to_repair - status.repair.blocked;
        status.problems.push_back({ProblemKind::repairing,
                                   "",
                                   fmt::format("{} to be repaired or moved. The cluster does that by itself.",
                                               counted(left, "chunk is", "chunks are")),
                                   {wait_for_health()}});
    }
}

void check_versions(ClusterStatus& status) {
    std::set<std::string_view> versions;
    for (const MasterStatus& master : status.masters) {
        if (master.up) versions.insert(master.version);
    }
    for (const DiskStatus& disk : status.disks) {
        if (disk.up) versions.insert(disk.version);
    }
    if (versions.size() <= 1) return;
    status.notices.push_back({ProblemKind::mixed_versions,
                              "",
                              fmt::format("The servers run {} different versions.", versions.size()),
                              {list_nodes("to see which still need the upgrade")}});
}

void sort_by_urgency(std::vector<Problem>& problems) {
    std::ranges::sort(problems, {}, [](const Problem& problem) { return std::tie(problem.kind, problem.subject); });
}

}  // namespace

void diagnose(ClusterStatus& status, const Circumstances& circumstances) {
    check_masters(status, circumstances.leaving_masters);
    for (const Disks server : servers_of(status)) check_server(status, server);
    check_server_count(status, circumstances.writes_wait);
    check_space(status, circumstances.is_full);
    check_chunks(status);
    check_versions(status);
    for (const std::string& name : circumstances.absent_servers) {
        status.notices.push_back({ProblemKind::server_absent, name,
                                  fmt::format("The chunk server {} is admitted, but has not joined yet.", name),
                                  revive(unit_of("chunkserver", name), "its host")});
    }
    sort_by_urgency(status.problems);
    sort_by_urgency(status.notices);
    status.health = status.problems.empty() ? Health::ok : Health::degraded;
    if (circumstances.writes_wait) status.health = Health::unavailable;
}

void diagnose_leaderless(ClusterStatus& status) {
    const std::vector<MasterStatus>& masters = status.masters;
    const std::size_t answering = std::ranges::count_if(masters, &MasterStatus::up);
    const std::size_t quorum = (masters.size() / 2) + 1;
    Problem verdict{.kind = ProblemKind::no_leader};
    if (answering >= quorum) {
        verdict.text = fmt::format(
            "No master leads, though {} of {} answer. They may not reach each other, or be catching up. A new cluster "
            "needs all of them up once.",
            answering, masters.size());
        verdict.next = {revive(*std::ranges::find_if(masters, &MasterStatus::up)).front()};
    } else if (answering > 0) {
        verdict.text = fmt::format("No master leads: it takes {} of the {}, and only {}.", quorum, masters.size(),
                                   counted(answering, "answers", "answer"));
    } else {
        verdict.text = "No master answers. They are down, or this machine cannot reach them.";
    }
    verdict.next.push_back(
        {answering >= quorum ? "to wait for a leader" : "once enough of them run", "gabion status --wait 60"});
    status.problems = {verdict};
    for (const MasterStatus& master : masters) {
        if (master.up) continue;
        status.problems.push_back({ProblemKind::master_down, master.name,
                                   fmt::format("The master {} at {} does not answer.", master.name, master.address),
                                   revive(master)});
    }
    status.health = Health::unavailable;
}

ClusterStatus refusal(const std::string& why) {
    return {.problems = {{ProblemKind::refused,
                          "",
                          why,
                          {{"with a settings file of this cluster", "gabion status --config FILE"},
                           {"as the admin, to see which keys it admits", "gabion key list"}}}}};
}

}  // namespace gabion::master
