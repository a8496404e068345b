#include "cli/monitor/cluster_view.h"

#include <set>

#include "cli/support/reports.h"
#include "metamaster/status/inquiry.h"

namespace gabion::cli {
namespace {

constexpr Duration answer_timeout = 2s;
constexpr Duration look_period = 2s;

void add_members(std::vector<Reading>& readings, const ClusterStatus& status) {
    for (const MasterStatus& master : status.masters) {
        readings.push_back(Reading::gauge("gabion_cluster_master_up", "1 if the leader is in touch with this master.",
                                          master.up, {{"master", master.name}}));
    }
    for (const DiskStatus& disk : status.disks) {
        const Reading::Labels labels{{"server", disk.server}, {"disk", disk.address}};
        readings.push_back(Reading::gauge("gabion_cluster_disk_up", "1 if this disk holds a lease.", disk.up, labels));
        readings.push_back(
            Reading::gauge("gabion_cluster_disk_draining", "1 if this disk is being emptied.", disk.draining, labels));
    }
}

/// Every state and kind has a series at all times, so that a rule need not handle their absence.
void add_verdict(std::vector<Reading>& readings, const ClusterStatus& status) {
    for (const Health health : {Health::ok, Health::degraded, Health::unavailable}) {
        readings.push_back(Reading::gauge("gabion_cluster_health", "1 for the verdict of `gabion status`.",
                                          health == status.health, {{"state", std::string(name_of(health))}}));
    }
    for (auto number = 0U; number <= std::to_underlying(last_value(ProblemKind{})); ++number) {
        const auto kind = static_cast<ProblemKind>(number);
        readings.push_back(Reading::gauge("gabion_cluster_problems", "Problems and notices that `gabion status` lists.",
                                          std::ranges::count(status.problems, kind, &Problem::kind) +
                                              std::ranges::count(status.notices, kind, &Problem::kind),
                                          {{"kind", std::string(name_of(kind))}}));
    }
}

}  // namespace

ClusterView::ClusterView(const Env& env, const ClusterSettings& cluster, const Board& board)
    : env_(env),
      link_(env, cluster),
      status_(env.loop, [this] { return master::inquire(link_, deadline()); }),
      clients_(env.loop, [this] { return link_.call(ListClients{}, deadline()); }),
      fine_history_(env.loop, [this] { return link_.call(GetHistory{.coarse = false}, deadline()); }),
      coarse_history_(env.loop, [this] { return link_.call(GetHistory{.coarse = true}, deadline()); }),
      tasks_(env.loop) {
    tasks_.spawn(keep_logging(board));
}

Deadline ClusterView::deadline() const { return env_.loop.after(answer_timeout); }

Task<> ClusterView::keep_logging(const Board& board) {
    for (;; co_await sleep_until(env_.loop.after(look_period))) {
        if (!board.leading()) {
            sightings_.clear();
            continue;
        }
        const ClusterStatus seen = co_await status();
        if (!seen.leader.empty()) log_changes(seen);
    }
}

// A change counts once two looks in a row have seen it, which leaves out the moments after a start or an election.
void ClusterView::log_changes(const ClusterStatus& status) {
    std::set<std::pair<ProblemKind, std::string>> present;
    for (const auto* problems : {&status.problems, &status.notices}) {
        for (const Problem& problem : *problems) {
            const auto [key, is_first] = present.emplace(problem.kind, problem.subject);
            if (!is_first) continue;
            const auto [place, is_new] = sightings_.try_emplace(*key, problem);
            Sighting& sighting = place->second;
            sighting.missed = false;
            if (is_new || std::exchange(sighting.logged, true)) continue;
            sighting.problem = problem;
            env_.log.warning("{}", problem.text);
        }
    }
    for (auto place = sightings_.begin(); place != sightings_.end();) {
        Sighting& sighting = place->second;
        const bool over = !present.contains(place->first) && (!sighting.logged || std::exchange(sighting.missed, true));
        if (over && sighting.logged) env_.log.info("no longer so: {}", sighting.problem.text);
        place = over ? sightings_.erase(place) : std::next(place);
    }
}

std::vector<Reading> readings_of(const ClusterStatus& status) {
    std::vector<Reading> readings{
        Reading::gauge("gabion_cluster_size_bytes", "Space for files, at the default number of copies.",
                       status.usage.total_bytes),
        Reading::gauge("gabion_cluster_free_bytes", "How much of that space is free.", status.usage.free_bytes),
        Reading::gauge("gabion_cluster_inodes", "Files, directories and links.", status.usage.inodes),
        Reading::gauge("gabion_cluster_clients", "Clients that hold a lease.", status.clients),
        Reading::gauge("gabion_cluster_copies", "The default number of copies.", status.copies),
        Reading::gauge("gabion_cluster_chunks_to_repair", "Chunks that wait for a new replica.",
                       status.chunks_to_repair),
        Reading::gauge("gabion_cluster_chunks_blocked", "Those of them that lack a sound copy or a place for another.",
                       status.repair.blocked)};
    for (std::size_t copies = 0; copies < status.chunks_by_copies.size(); ++copies) {
        readings.push_back(Reading::gauge("gabion_cluster_chunks",
                                          "Chunks, by their sound copies on disks that are up.",
                                          status.chunks_by_copies[copies], {{"copies", std::to_string(copies)}}));
    }
    add_verdict(readings, status);
    add_members(readings, status);
    return readings;
}

}  // namespace gabion::cli
