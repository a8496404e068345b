#include "metamaster/status/reporter.h"

#include <algorithm>

#include "metamaster/status/diagnosis.h"
#include "metamaster/status/space.h"

namespace gabion::master {
namespace {

/// Disks need a moment to find a new leader, and should not be called down for that.
constexpr Duration arrival_time = 700ms;

std::vector<MasterStatus> report_masters(const Reporter& reporter, const std::vector<MasterAddress>& wanted) {
    Node& node = reporter.ledger.node();
    const std::vector<Member>& members = node.storage().membership().members;
    const Introduction own{.id = node.self().id, .version = std::string(reporter.env.version)};
    std::vector<MasterStatus> masters;
    for (const MasterAddress& master : wanted) {
        MasterStatus& status = masters.emplace_back(master.name, master.address);
        const Peers::Acquaintance* peer = reporter.peers.find(master);
        const bool is_self = master.name == node.self().master.name;
        if (!is_self && peer == nullptr) continue;
        const Introduction& known = is_self ? own : peer->introduction;
        const auto member = std::ranges::find(members, known.id, &Member::id);
        status.up = true;
        status.voting = member != members.end() && member->voter;
        status.version = known.version;
    }
    return masters;
}

std::vector<DiskStatus> report_disks(const Reporter& reporter) {
    std::vector<DiskStatus> disks;
    for (const auto& [id, disk] : reporter.disks.all()) {
        if (reporter.disks.is_replaced(disk) || disk.record.standing == Standing::removed) continue;
        const DiskIdentity& place = disk.record.identity;
        const bool up = reporter.disks.is_up(id);
        const Recorder::Rates rates = reporter.recorder.rates_of(id);
        disks.push_back({.server = place.server,
                         .host = place.host,
                         .rack = place.rack,
                         .address = place.address,
                         .up = up,
                         .total_bytes = disk.load.total_bytes,
                         .free_bytes = disk.load.free_bytes,
                         .replicas = disk.load.replicas,
                         .used_bytes = disk.load.used_bytes,
                         .draining = disk.record.is_leaving(),
                         .full = up && !disk.record.is_leaving() && !reporter.placement.has_room(disk),
                         .version = disk.load.version,
                         .read_bytes_per_second = rates.read,
                         .written_bytes_per_second = rates.written,
                         .io_errors = disk.load.counters.io_errors,
                         .damaged_replicas = disk.load.counters.damaged_replicas});
    }
    const auto place = [](const DiskStatus& disk) { return std::tie(disk.server, disk.address); };
    // A disk and its replacement are both here while the replacement is down, or a new leader waits for the old one.
    // The one that is down is shown, since its replicas are missing.
    std::ranges::sort(disks, {}, [](const DiskStatus& disk) { return std::tie(disk.server, disk.address, disk.up); });
    disks.erase(std::ranges::unique(disks, {}, place).begin(), disks.end());
    return disks;
}

RepairProgress report_repair(const Reporter& reporter, const Census::Tally& tally) {
    if (tally.needy == 0) return {};
    RepairProgress progress{.done = reporter.repair.repaired_lately(), .blocked = tally.lost() + tally.homeless};
    reporter.recorder.measure(progress);
    for (const auto& [id, disk] : reporter.disks.all())
        progress.delay = std::max(progress.delay, reporter.repair.patience_with(disk));
    return progress;
}

Circumstances circumstances_of(const Reporter& reporter, const Globals& globals) {
    const Result<> room = reporter.placement.check_room(static_cast<std::uint32_t>(reporter.tuning.copies));
    Circumstances found{.is_full = failed_with(room, Errc::no_space), .writes_wait = failed_with(room, Errc::stale)};
    for (const Member& member : reporter.ledger.node().storage().membership().members) {
        if (std::ranges::count(globals.masters, member.master.name, &MasterAddress::name) == 0)
            found.leaving_masters.push_back(member.master.name);
    }
    std::set<KeyBytes> joined;
    for (const auto& [id, disk] : reporter.disks.all()) {
        if (disk.record.standing != Standing::removed) joined.insert(disk.record.key);
    }
    for (const Principal& principal : globals.principals) {
        if (principal.role == Role::server && !joined.contains(principal.key.data))
            found.absent_servers.push_back(principal.name);
    }
    return found;
}

}  // namespace

Task<Result<Usage>> Reporter::usage(GetUsage /*request*/) {
    const Counters counters = CO_TRY(co_await ledger.read([](const State& state) { return state.counters(); }));
    const Space space = usable_space(disks, placement, tuning.copies);
    co_return Usage{space.total_bytes, space.free_bytes, counters.inodes};
}

Task<Result<ClusterStatus>> Reporter::status(GetStatus /*request*/) {
    co_await disks.await_settled(began + arrival_time);
    const Census::Tally tally = CO_TRY(co_await census.take());
    const Usage room = CO_TRY(co_await usage({}));
    const auto [globals, counters] =
        CO_TRY(co_await ledger.read([](const State& state) { return std::pair(state.globals(), state.counters()); }));
    const Recorder::Rates rates = recorder.rates();
    ClusterStatus status{.leader = ledger.node().self().master.name,
                         .masters = report_masters(*this, globals.masters),
                         .disks = report_disks(*this),
                         .usage = room,
                         .copies = tuning.copies,
                         .chunks = counters.chunks,
                         .chunks_by_copies = tally.by_copies,
                         .chunks_to_repair = tally.needy,
                         .repair = report_repair(*this, tally),
                         .clients = leases.count(),
                         .read_bytes_per_second = rates.read,
                         .written_bytes_per_second = rates.written};
    status.chunks_by_copies.resize(std::max<std::size_t>(tally.by_copies.size(), tuning.copies + 1));
    diagnose(status, circumstances_of(*this, globals));
    co_return status;
}

}  // namespace gabion::master
