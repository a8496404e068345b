#include "metamaster/status/census.h"

#include <algorithm>

namespace gabion::master {
namespace {

constexpr std::size_t page_size = 256;
constexpr Duration patience = 500ms;
constexpr int rest_factor = 20;

}  // namespace

ReplicaHealth health_of(const Disks& disks, const Chunks& chunks, ChunkId chunk, DiskId disk) {
    if (disks.is_dead(disk)) return ReplicaHealth::down;
    if (chunks.is_unsound(chunk, disk)) return ReplicaHealth::damaged;
    return disks.all().at(disk).record.is_leaving() ? ReplicaHealth::draining : ReplicaHealth::sound;
}

bool Census::is_fresh() const {
    return last_ && last_->needy > 0 && loop_.now() < fresh_until_ && repair_.troubled_disks() == last_troubled_;
}

Task<Result<Census::Tally>> Census::take() {
    for (const std::uint64_t earlier = begun_; finished_ <= earlier && !is_fresh();) {
        if (finished_ == begun_) {
            ++begun_;
            began_ = loop_.now();
            tasks_.spawn(survey());
        }
        if (last_ && !needy_.empty() && loop_.now() >= began_ + patience) {
            Tally estimate = *last_;
            estimate.needy = std::max<std::uint64_t>(estimate.needy, needy_.size());
            co_return estimate;
        }
        if (finished_ < begun_) co_await progress_.wait(loop_.after(patience));
    }
    co_return last_;
}

Task<> Census::survey() {
    std::vector<DiskId> troubled = repair_.troubled_disks();
    last_ = co_await count();
    last_troubled_ = std::move(troubled);
    fresh_until_ = loop_.after(rest_factor * (loop_.now() - began_));
    needy_.clear();
    ++finished_;
    progress_.notify();
}

Task<Result<Census::Tally>> Census::count() {
    CO_TRY(co_await repair_.find_needy(needy_));
    std::set<std::string> takers;
    for (const auto& [id, disk] : disks_.all()) {
        if (placement_.has_room(disk)) takers.insert(disk.record.identity.server);
    }
    Tally tally{.needy = needy_.size()};
    std::map<std::uint64_t, std::int64_t> counts;
    for (std::size_t seen = 0; const ChunkId id : needy_) {
        if (++seen % page_size == 0) co_await next_turn();
        const Result<Chunk> chunk = co_await ledger_.chunk(id);
        if (!chunk || chunk->replicas.empty()) continue;
        const std::size_t sound = std::ranges::count_if(chunk->replicas, [&](DiskId disk) {
            return health_of(disks_, chunks_, id, disk) <= ReplicaHealth::draining;
        });
        --counts[chunk->replicas.size()];
        ++counts[sound];
        if (sound > 0 && is_homeless(*chunk, takers)) ++tally.homeless;
    }
    const Counters counters = CO_TRY(co_await ledger_.read([](const State& state) { return state.counters(); }));
    for (const auto& [replicas, number] : counters.by_replicas) counts[replicas] += static_cast<std::int64_t>(number);
    // A chunk that changed while the others were read can leave a count below zero.
    for (const auto& [copies, number] : counts) {
        if (number <= 0) continue;
        tally.by_copies.resize(copies + 1);
        tally.by_copies.back() = number;
    }
    co_return tally;
}

// A damaged replica is made again where it is, so it needs no other server.
bool Census::is_homeless(const Chunk& chunk, const std::set<std::string>& takers) const {
    std::size_t staying = 0;
    std::size_t takers_with_one = 0;
    for (const DiskId id : chunk.replicas) {
        if (disks_.is_dead(id)) continue;
        const DiskRecord& disk = disks_.all().at(id).record;
        if (disk.is_leaving()) continue;
        ++staying;
        takers_with_one += takers.count(disk.identity.server);
    }
    return staying < chunk.copies && takers_with_one >= takers.size();
}

}  // namespace gabion::master
