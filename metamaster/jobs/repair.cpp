#include "metamaster/jobs/repair.h"

#include <algorithm>

#include "metamaster/chunks/listing.h"

namespace gabion::master {
namespace {

constexpr std::size_t page_size = 256;
constexpr Duration pause = 250ms;
constexpr Duration retry_after = 3s;
constexpr Duration start_grace = 20s;
constexpr std::size_t retirements_at_once = 8;

}  // namespace

Repair::Repair(const Env& env, const Tuning& tuning, Ledger& ledger, Disks& disks, const Placement& placement,
               Chunks& chunks)
    : env_(env),
      tuning_(tuning),
      ledger_(ledger),
      disks_(disks),
      placement_(placement),
      chunks_(chunks),
      tasks_(env.loop) {
    tasks_.spawn(keep_repairing());
    tasks_.spawn(keep_retiring());
}

Task<Result<>> Repair::find_needy(std::set<ChunkId>& needy) {
    needy.insert(chunks_.suspects().begin(), chunks_.suspects().end());
    CO_TRY(co_await add_chunks_in<0>(ledger_, miscopied_table, {}, needy));
    for (const DiskId disk : troubled_disks()) CO_TRY(co_await add_chunks_on(ledger_, disk, needy));
    co_return {};
}

std::vector<DiskId> Repair::troubled_disks() const {
    std::vector<DiskId> troubled;
    for (const auto& [id, disk] : disks_.all()) {
        if (disks_.is_dead(id) || disk.record.is_leaving()) troubled.push_back(id);
    }
    return troubled;
}

Duration Repair::patience_with(const DiskState& disk) const {
    if (!disks_.is_dead(disk.id()) || disk.record.is_leaving() || disks_.is_replaced(disk)) return {};
    return std::max<Duration>(0s, disk.silent_at + tuning_.repair_delay - env_.loop.now());
}

std::vector<DiskId> Repair::live_replicas(const Chunk& chunk) const {
    std::vector<DiskId> live = chunk.replicas;
    std::erase_if(live, [this](DiskId disk) { return disks_.is_dead(disk); });
    return live;
}

std::optional<Goal> Repair::plan(const Chunk& chunk) const {
    const Goal goal{.lead = chunk.primary != DiskId{} && !chunks_.idle().contains(chunk.id), .repair = true};
    std::vector<DiskId> live = live_replicas(chunk);
    if (live.empty()) return std::nullopt;
    if (chunks_.suspects().contains(chunk.id) || live.size() > chunk.copies) return goal;

    // A server that is only restarting will be back before its replicas could be copied. A last copy cannot wait,
    // except when the whole cluster may be starting.
    const auto may_return = [this](DiskId id) { return patience_with(disks_.all().at(id)) > 0s; };
    const bool is_starting = env_.loop.now() < began_ + std::min(start_grace, tuning_.repair_delay);
    const std::size_t awaited = live.size() > 1 || is_starting ? std::ranges::count_if(chunk.replicas, may_return) : 0;
    std::erase_if(live, [this](DiskId id) { return disks_.all().at(id).record.is_leaving(); });
    if (live.size() + awaited >= chunk.copies) {
        return live.size() >= chunk.copies && chunk.replicas.size() > chunk.copies ? std::optional(goal) : std::nullopt;
    }
    return placement_.choose(live, chunk.copies).empty() ? std::nullopt : std::optional(goal);
}

Task<Result<std::vector<Repair::Needy>>> Repair::find_repairable() {
    std::erase_if(resting_until_, [this](const auto& entry) { return entry.second < env_.loop.now(); });
    std::set<ChunkId> needy;
    CO_TRY(co_await find_needy(needy));
    if (needy.empty()) repaired_earlier_ = repaired_;
    std::vector<Needy> repairable;
    for (std::size_t seen = 0; const ChunkId id : needy) {
        if (++seen % page_size == 0) co_await next_turn();
        const Result<Chunk> chunk = co_await ledger_.chunk(id);
        if (!chunk) chunks_.acquit(id);
        if (!chunk || resting_until_.contains(id) || !plan(*chunk)) continue;
        repairable.push_back({live_replicas(*chunk).size() - chunks_.suspects().count(id), id});
    }
    std::ranges::sort(repairable);
    co_return repairable;
}

std::vector<DiskId> Repair::disks_up() const {
    std::vector<DiskId> up;
    for (const auto& [id, disk] : disks_.all()) {
        if (disks_.is_up(id)) up.push_back(id);
    }
    return up;
}

Task<> Repair::keep_repairing() {
    for (;;) {
        // Disks that are still reporting to a new leader are not missing.
        co_await disks_.await_settled();
        const std::vector<DiskId> up = disks_up();
        const Instant began = env_.loop.now();
        const std::vector<Needy> queue = (co_await find_repairable()).value_or(std::vector<Needy>());
        const Duration search_time = env_.loop.now() - began;

        // About one copy for each disk at a time, so that clients keep most of the bandwidth.
        Semaphore throttle(std::max<std::size_t>(1, up.size()));
        TaskGroup running(env_.loop);
        for (const Needy& needy : queue) {
            Semaphore::Permit turn = co_await throttle.acquire();
            if (disks_up() != up) break;  // Other chunks may be more urgent now.
            running.spawn(repair(needy.chunk, std::move(turn)));
        }
        co_await running.join();
        co_await forget_replaced_disks();
        co_await sleep_until(env_.loop.after(pause + (10 * search_time)));
    }
}

Task<> Repair::repair(ChunkId chunk, Semaphore::Permit /*turn*/) {
    const Result<> changed = co_await chunks_.change(chunk, std::bind_front(&Repair::plan, this));
    if (changed) env_.log.probe("chunk repaired");
    const bool helped = changed && !chunks_.suspects().contains(chunk);
    if (helped) ++repaired_;
    resting_until_[chunk] = env_.loop.after(helped ? pause : retry_after);
}

Task<> Repair::keep_retiring() {
    for (Semaphore throttle(retirements_at_once);; co_await sleep_until(env_.loop.after(pause))) {
        TaskGroup running(env_.loop);
        for (const auto& [chunk, version] : std::map(chunks_.idle()))
            running.spawn(retire(chunk, version, co_await throttle.acquire()));
        co_await running.join();
    }
}

Task<> Repair::retire(ChunkId id, std::uint64_t version, Semaphore::Permit /*turn*/) {
    bool must_wait = false;
    const Result<> changed = co_await chunks_.change(id, [&](const Chunk& chunk) -> std::optional<Goal> {
        if (chunk.version != version) return std::nullopt;
        // There is no hurry, and a version change would leave out a member that is only restarting.
        must_wait = std::ranges::any_of(chunk.replicas, [this](DiskId disk) { return !disks_.is_up(disk); });
        return must_wait ? std::nullopt : std::optional(Goal{});
    });
    if (changed && !must_wait) env_.log.probe("idle primary retired");
    const auto entry = chunks_.idle().find(id);
    if (!must_wait && entry != chunks_.idle().end() && entry->second == version) chunks_.idle().erase(entry);
}

Task<> Repair::forget_replaced_disks() {
    const auto disk = std::ranges::find_if(disks_.all(), [this](const auto& entry) {
        return disks_.is_replaced(entry.second) && entry.second.record.standing != Standing::removed;
    });
    if (disk == disks_.all().end()) co_return;
    const DiskId id = disk->first;
    const auto is_empty = [id](const State& state) {
        return state.tables().scan<1>(replica_table, {id, {}}, 1).empty();
    };
    if ((co_await ledger_.read(is_empty)).value_or(false) && co_await ledger_.propose(ForgetDisk{id}))
        disks_.forget(id);
}

}  // namespace gabion::master
