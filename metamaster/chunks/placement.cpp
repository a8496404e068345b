#include "metamaster/chunks/placement.h"

#include <algorithm>

namespace gabion::master {

std::array<std::size_t, 3> Placement::crowding(const DiskState& disk, const std::vector<DiskId>& replicas) const {
    std::array<std::size_t, 3> shared{};
    const DiskIdentity& place = disk.record.identity;
    for (const DiskId id : replicas) {
        const auto other = disks_.all().find(id);
        if (other == disks_.all().end()) continue;
        shared[0] += other->second.record.identity.server == place.server ? 1 : 0;
        shared[1] += other->second.record.identity.rack == place.rack ? 1 : 0;
        shared[2] += other->second.record.identity.host == place.host ? 1 : 0;
    }
    return shared;
}

bool Placement::has_room(const DiskState& disk) const {
    return disks_.is_up(disk.id()) && !disk.record.is_leaving() &&
           disk.load.free_bytes > std::min(tuning_.chunk_size, disk.load.total_bytes / 64);
}

bool Placement::may_move(std::vector<DiskId> replicas, DiskId from, DiskId to) const {
    if (!disks_.is_up(from) || !disks_.is_up(to) || std::erase(replicas, from) == 0) return false;
    const std::array<std::size_t, 3> before = crowding(disks_.all().at(from), replicas);
    return std::ranges::equal(crowding(disks_.all().at(to), replicas), before, std::less_equal());
}

DiskId Placement::choose_one(const std::vector<DiskId>& existing, bool take_shunned) const {
    DiskId chosen{};
    std::array<std::size_t, 3> least{1, 0, 0};
    std::uint64_t total_free = 0;
    for (const auto& [id, disk] : disks_.all()) {
        const std::uint64_t free = disk.load.free_bytes;
        if (!has_room(disk)) continue;
        if (!take_shunned && env_.loop.now() < disk.shunned_until) continue;
        const std::array<std::size_t, 3> shared = crowding(disk, existing);
        if (shared[0] > 0 || shared > least) continue;
        if (shared < least) total_free = 0;
        least = shared;
        total_free += free;
        if (env_.random.below(total_free) < free) chosen = id;
    }
    return chosen;
}

std::vector<DiskId> Placement::choose(std::vector<DiskId> existing, std::size_t total) const {
    std::vector<DiskId> chosen;
    while (existing.size() < total || (existing.size() == total && !is_enough(existing, total))) {
        DiskId disk = choose_one(existing, false);
        std::vector<DiskId> with = existing;
        if (disk != DiskId{}) with.push_back(disk);
        const bool is_last_chance = disk == DiskId{} || with.size() >= total;
        if (is_last_chance && !is_enough(with, total)) disk = choose_one(existing, true);
        if (disk == DiskId{}) break;
        existing.push_back(disk);
        if (existing.size() <= total || is_enough(existing, total)) chosen.push_back(disk);
    }
    return chosen;
}

bool Placement::is_enough(const std::vector<DiskId>& replicas, std::uint32_t copies) const {
    if (replicas.size() < std::min(copies, 2U)) return false;
    if (copies == 1) return true;
    const auto first = disks_.all().find(replicas.front());
    if (first == disks_.all().end()) return false;
    const auto is_elsewhere = [&](const auto& other) {
        return !other.second.record.is_leaving() &&
               other.second.record.identity.host != first->second.record.identity.host;
    };
    return crowding(first->second, replicas)[2] < replicas.size() || std::ranges::none_of(disks_.all(), is_elsewhere);
}

std::size_t Placement::serving() const {
    std::set<std::string_view> servers;
    for (const auto& [id, disk] : disks_.all()) {
        if (disks_.is_up(id) && !disk.record.is_leaving()) servers.insert(disk.record.identity.server);
    }
    return servers.size();
}

// A copy may be spared while its server is down, since it will be made up for. One that has no room will not.
Result<> Placement::check_room(std::uint32_t copies) const {
    std::vector<DiskId> chosen;
    while (chosen.size() < copies) {
        const DiskId disk = choose_one(chosen, true);
        if (disk == DiskId{}) break;
        chosen.push_back(disk);
    }
    if (chosen.size() < std::min<std::size_t>(copies, serving()))
        return fail(Errc::no_space, "the cluster has no room for {} more copies", copies);
    const auto is_full_elsewhere = [&](const auto& entry) {
        const auto& [id, disk] = entry;
        return disks_.is_up(id) && !disk.record.is_leaving() && crowding(disk, chosen)[2] == 0;
    };
    if (!is_enough(chosen, copies) && std::ranges::any_of(disks_.all(), is_full_elsewhere))
        return fail(Errc::no_space, "only one host has room, and the copies need two");
    if (!is_enough(chosen, copies)) return fail(Errc::stale, "too few chunk servers are up");
    return {};
}

DiskId Placement::most_crowded(const std::vector<DiskId>& replicas) const {
    return std::ranges::max(replicas, {}, [&](DiskId id) {
        const DiskState& disk = disks_.all().at(id);
        return std::tuple(disk.record.is_leaving(), crowding(disk, replicas), ~disk.load.free_bytes);
    });
}

}  // namespace gabion::master
