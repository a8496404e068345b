#include "metamaster/status/reporter.h"

#include <algorithm>

namespace gabion::master {
namespace {

/// How much can be stored in `copies` copies, no two on one server. One large server cannot make up for small ones.
std::uint64_t usable(const std::map<std::string, std::uint64_t>& by_server, std::uint64_t copies) {
    std::vector<std::uint64_t> sizes;
    std::uint64_t rest = 0;
    for (const auto& [server, size] : by_server) rest += sizes.emplace_back(size);
    std::ranges::sort(sizes, std::greater());
    copies = std::clamp<std::uint64_t>(sizes.size(), 1, copies);
    std::uint64_t best = rest / copies;
    for (std::uint64_t largest = 1; largest < copies; ++largest)
        best = std::min(best, (rest -= sizes[largest - 1]) / (copies - largest));
    return best;
}

void report_masters(ClusterStatus& status, Node& node, const Peers& peers, const std::vector<MasterAddress>& wanted) {
    const std::vector<Member>& members = node.storage().membership().members;
    for (const MasterAddress& master : wanted) {
        const Peers::Acquaintance* peer = peers.find(master);
        const bool is_self = master.name == node.self().master.name;
        const NodeId id = peer == nullptr ? NodeId{} : peer->introduction.id;
        const auto member = std::ranges::find(members, is_self ? node.self().id : id, &Member::id);
        status.masters.push_back(
            {master.name, master.address, is_self || peer != nullptr, member != members.end() && member->voter});
        if (!status.masters.back().up) {
            status.problems.push_back(fmt::format("The master {} at {} is down.", master.name, master.address));
        } else if (!status.masters.back().voting) {
            status.problems.push_back(fmt::format("The master {} is catching up.", master.name));
        }
    }
}

void report_leavers(ClusterStatus& status, const std::vector<Member>& members) {
    for (const Member& member : members) {
        if (std::ranges::count(status.masters, member.master.name, &MasterStatus::name) > 0) continue;
        status.problems.push_back(
            fmt::format("The master {} is being removed, and must run until that is done.", member.master.name));
    }
}

void report_disks(ClusterStatus& status, const Disks& disks) {
    for (const auto& [id, disk] : disks.all()) {
        if (disks.is_replaced(disk) || disk.record.standing == Standing::removed) continue;
        const DiskIdentity& place = disk.record.identity;
        status.disks.push_back({place.server, place.host, place.rack, place.address, disks.is_up(id),
                                disk.load.total_bytes, disk.load.free_bytes, disk.load.replicas, disk.load.used_bytes,
                                disk.record.is_leaving()});
    }
    std::ranges::sort(status.disks, {}, [](const DiskStatus& disk) { return std::tie(disk.server, disk.address); });
    for (const DiskStatus& disk : status.disks) {
        if (!disk.up)
            status.problems.push_back(fmt::format("The disk at {} of {} is down.", disk.address, disk.server));
    }
}

}  // namespace

Task<Result<Usage>> Reporter::usage(GetUsage /*request*/) {
    const Counters counters = CO_TRY(co_await ledger.read([](const State& state) { return state.counters(); }));
    std::map<std::string, std::uint64_t> total;
    std::map<std::string, std::uint64_t> free;
    for (const auto& [id, disk] : disks.all()) {
        if (!disks.is_up(id) || disk.record.is_leaving()) continue;
        total[disk.record.identity.server] += disk.load.total_bytes;
        free[disk.record.identity.server] += disk.load.free_bytes;
    }
    co_return Usage{usable(total, tuning.copies), usable(free, tuning.copies), counters.inodes};
}

Task<Result<ClusterStatus>> Reporter::status(GetStatus /*request*/) {
    ClusterStatus status{.leader = ledger.node().self().master.name, .clients = leases.count()};
    status.usage = CO_TRY(co_await usage({}));
    status.chunks_to_repair = CO_TRY(co_await repair.count_needy());
    const auto [globals, counters] =
        CO_TRY(co_await ledger.read([](const State& state) { return std::pair(state.globals(), state.counters()); }));
    status.chunks = counters.chunks;
    report_masters(status, ledger.node(), peers, globals.masters);
    report_leavers(status, ledger.node().storage().membership().members);
    report_disks(status, disks);

    const Result<> room = placement.check_room(static_cast<std::uint32_t>(tuning.copies));
    if (placement.serving() < tuning.copies) {
        status.problems.push_back(
            fmt::format("{} chunk servers are up, and {} copies are wanted.", placement.serving(), tuning.copies));
    }
    if (failed_with(room, Errc::no_space)) status.problems.emplace_back("The cluster is full.");
    if (status.chunks_to_repair > 0)
        status.problems.push_back(fmt::format("{} chunks need repair.", status.chunks_to_repair));
    status.health = status.problems.empty() ? Health::ok : Health::degraded;
    if (failed_with(room, Errc::stale)) status.health = Health::unavailable;
    co_return status;
}

}  // namespace gabion::master
