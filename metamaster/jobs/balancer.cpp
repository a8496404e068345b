#include "metamaster/jobs/balancer.h"

#include <algorithm>

namespace gabion::master {
namespace {

/// Long enough for the disks to have reported the last moves.
constexpr Duration period = 1s;
constexpr std::size_t max_moves = 64;
constexpr std::size_t disks_at_each_end = 6;
constexpr std::size_t candidates_per_round = 256;

/// Disks whose share of replicas differs by less than this are left as they are.
constexpr double tolerance = 0.15;

struct Transfer {
    DiskId from{};
    DiskId to{};
    std::size_t moves = 0;
};

double fill_of(const DiskLoad& load) {
    return static_cast<double>(load.used_bytes) / static_cast<double>(std::max<std::uint64_t>(1, load.total_bytes));
}

/// How many of `from`'s replicas should go to `to`. None unless the gap is over a chunk wide, so nothing moves back.
std::size_t moves_between(const DiskLoad& from, const DiskLoad& to, std::uint64_t chunk_size) {
    const double gap = fill_of(from) - fill_of(to);
    if (from.replicas == 0 || gap <= tolerance * fill_of(from)) return 0;
    const double to_even =
        gap / ((1.0 / static_cast<double>(from.total_bytes)) + (1.0 / static_cast<double>(to.total_bytes)));
    if (to_even <= static_cast<double>(chunk_size)) return 0;
    const double typical = static_cast<double>(from.used_bytes) / static_cast<double>(from.replicas);
    return std::clamp<std::size_t>(static_cast<std::size_t>(to_even / typical / 2), 1, max_moves);
}

/// The widest gaps first. Racks and hosts may rule a pair out, so there are several to try.
std::vector<Transfer> plan_transfers(const Disks& disks, const Placement& placement, std::uint64_t chunk_size) {
    std::vector<const DiskState*> sorted;
    for (const auto& [id, disk] : disks.all()) {
        if (disk.record.standing == Standing::removed) continue;
        if (!disks.is_up(id) || disk.record.is_leaving()) return {};
        sorted.push_back(&disk);
    }
    std::ranges::sort(sorted, std::greater(),
                      [](const DiskState* disk) { return std::pair(fill_of(disk->load), disk->id()); });
    std::vector<Transfer> transfers;
    for (const DiskState* from : sorted | std::views::take(disks_at_each_end)) {
        for (const DiskState* to : sorted | std::views::reverse | std::views::take(disks_at_each_end)) {
            const std::size_t moves = placement.has_room(*to) ? moves_between(from->load, to->load, chunk_size) : 0;
            if (moves > 0) transfers.push_back({from->id(), to->id(), moves});
        }
    }
    return transfers;
}

/// Says whether anything was moved. It goes on from the chunk `first`, so that each gets its turn.
Task<Result<bool>> carry_out(const Env& env, Transfer transfer, Ledger& ledger, const Placement& placement,
                             Chunks& chunks, ChunkId& first) {
    const auto candidates = CO_TRY(co_await ledger.read([&](const State& state) {
        auto rows = state.tables().scan<1>(replica_table, {transfer.from, first}, candidates_per_round);
        return rows.empty() ? state.tables().scan<1>(replica_table, {transfer.from, {}}, candidates_per_round) : rows;
    }));
    std::size_t moved = 0;
    const auto plan = [&](const Chunk& chunk) -> std::optional<Goal> {
        if (chunk.primary != DiskId{} || chunk.replicas.size() != chunk.copies ||
            !placement.may_move(chunk.replicas, transfer.from, transfer.to))
            return std::nullopt;
        ++moved;
        env.log.probe("replica rebalanced");
        return Goal{.repair = true, .from = transfer.from, .to = transfer.to};
    };
    for (const auto& row : candidates) {
        if (moved == transfer.moves) break;
        first = ChunkId{raw(std::get<1>(row.key)) + 1};
        const Result<> changed = co_await chunks.change(std::get<1>(row.key), plan);
        if (!changed && changed.error().code != Errc::not_found) break;
    }
    co_return moved > 0;
}

}  // namespace

Task<> keep_balance(Env env, Tuning tuning, Ledger& ledger, const Disks& disks, const Placement& placement,
                    Chunks& chunks) {
    for (std::map<std::pair<DiskId, DiskId>, ChunkId> next;; co_await sleep_until(env.loop.after(period))) {
        for (const Transfer& transfer : plan_transfers(disks, placement, tuning.chunk_size)) {
            if ((co_await carry_out(env, transfer, ledger, placement, chunks, next[{transfer.from, transfer.to}]))
                    .value_or(true))
                break;
            co_await next_turn();
        }
    }
}

}  // namespace gabion::master
