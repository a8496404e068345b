#include "metamaster/chunks/disks.h"

#include <algorithm>
#include <ranges>

namespace gabion::master {
namespace {

constexpr Duration shun_time = 30s;

}  // namespace

Disks::Disks(const Env& env, const Tuning& tuning, const std::vector<DiskRecord>& records, Instant predecessors_end)
    : loop_(env.loop), lease_(with_margin(tuning.disk_lease)) {
    for (const DiskRecord& record : records) {
        DiskState& disk = put(record);
        disk.lease_end = predecessors_end + lease_;
        // One that is alive needs a moment to find this leader.
        disk.silent_at = std::max(disk.lease_end, loop_.after(lease_ * 2 / 3));
    }
}

DiskState* Disks::find(DiskId id) {
    const auto disk = disks_.find(id);
    return disk == disks_.end() ? nullptr : &disk->second;
}

DiskState& Disks::put(const DiskRecord& record) {
    const auto [entry, is_new] = disks_.try_emplace(record.identity.id);
    DiskState& disk = entry->second;
    disk.record = record;
    if (is_new) disk.lease_end = disk.silent_at = loop_.now();
    return disk;
}

bool Disks::is_up(DiskId id) const {
    const auto disk = disks_.find(id);
    return disk != disks_.end() && disk->second.has_lease && loop_.now() <= disk->second.lease_end;
}

bool Disks::is_dead(DiskId id) const {
    const auto disk = disks_.find(id);
    return disk == disks_.end() || loop_.now() > disk->second.silent_at;
}

bool Disks::is_replaced(const DiskState& disk) const {
    return is_dead(disk.id()) && std::ranges::any_of(disks_, [&](const auto& other) {
               return is_up(other.first) && other.second.record.identity.address == disk.record.identity.address;
           });
}

void Disks::heard_from(DiskState& disk, Caller channel) {
    disk.channel = std::move(channel);
    disk.silent_at = loop_.after(lease_);
}

void Disks::grant_lease(DiskState& disk) {
    disk.has_lease = true;
    disk.lease_end = disk.silent_at = loop_.after(lease_);
}

Task<> Disks::await_settled(Deadline deadline) {
    const auto is_settled = [this](const auto& disk) { return is_up(disk.first) || is_dead(disk.first); };
    deadline = std::min(deadline, loop_.after(lease_));
    while (!std::ranges::all_of(disks_, is_settled) && loop_.now() < deadline) {
        co_await sleep_until(loop_.after(poll_period));
    }
}

// Every lease that is granted from now on comes with the roster, so only those that are running matter.
Task<> Disks::await_roster(std::uint64_t generation) {
    std::map<DiskId, Instant> running;
    for (const auto& [id, disk] : disks_) running[id] = disk.lease_end;
    for (const auto& [id, lease_end] : running) {
        while (loop_.now() <= lease_end && (find(id) == nullptr || find(id)->roster_generation < generation)) {
            co_await sleep_until(loop_.after(poll_period));
        }
    }
}

void Disks::end_session(DiskId id) {
    DiskState* disk = find(id);
    if (disk == nullptr) return;
    disk->session = 0;
    disk->registered = disk->has_lease = false;
}

Task<> Disks::expel(DiskId id) {
    end_session(id);
    if (const DiskState* disk = find(id)) co_await sleep_until(disk->lease_end);
}

void Disks::shun(DiskId id) {
    if (DiskState* disk = find(id)) disk->shunned_until = loop_.after(shun_time);
}

// A disk without a session finds out what to drop when it registers.
void Disks::order_drop(DiskId id, DropOrder order) {
    if (DiskState* disk = find(id); disk != nullptr && disk->session != 0) disk->drops.push_back(order);
}

Task<Result<Caller>> Disks::await_channel(DiskId id, Deadline deadline) {
    while (!is_dead(id) && loop_.now() < deadline) {
        if (const Caller& channel = find(id)->channel; channel && !channel->failure()) co_return channel;
        co_await sleep_until(loop_.after(poll_period));
    }
    co_return fail(Errc::unavailable, "the disk is down");
}

Task<> Disks::await_answer(RawCall& call, DiskId id, const Caller& channel, Deadline deadline) {
    while (!co_await call.wait(std::min(deadline, loop_.after(poll_period)))) {
        if (is_dead(id) || find(id)->channel != channel || loop_.now() >= deadline) co_return;
    }
}

}  // namespace gabion::master
