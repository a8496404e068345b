#include "metamaster/jobs/collector.h"

namespace gabion::master {
namespace {

constexpr std::size_t batch_size = 128;
constexpr Duration busy_pause = 20ms;
constexpr Duration idle_pause = 500ms;

/// Says whether a full batch was found.
Task<Result<bool>> tidy_inodes(Ledger& ledger) {
    const TidyInodes command = CO_TRY(co_await ledger.read([](const State& state) {
        TidyInodes found;
        for (const auto& row : state.tables().scan(dead_table, {}, 1)) found.inodes.push_back(std::get<0>(row.key));
        for (const auto& row : state.tables().scan(uncounted_table, {}, batch_size))
            found.inodes.push_back(std::get<0>(row.key));
        return found;
    }));
    if (!command.inodes.empty()) CO_TRY(co_await ledger.propose(command));
    co_return command.inodes.size() >= batch_size;
}

/// Gives where to go on from. A clock that has been set back ends the wait too, or it could last for years.
Task<Result<InodeId>> free_kept(Ledger& ledger, WallTime now, Duration kept_for, InodeId first) {
    const auto rows = CO_TRY(co_await ledger.read(
        [first](const State& state) { return state.tables().scan(kept_table, {first}, batch_size); }));
    TidyInodes command{.kept_too = true};
    for (const auto& [key, since] : rows) {
        if (std::chrono::abs(now - since) > kept_for) command.inodes.push_back(std::get<0>(key));
    }
    if (!command.inodes.empty()) CO_TRY(co_await ledger.propose(command));
    co_return rows.size() == batch_size ? InodeId{raw(std::get<0>(rows.back().key)) + 1} : InodeId{};
}

struct Sweep {
    CollectChunks ready;
    std::map<std::pair<ClientId, InodeId>, std::uint64_t> unconfirmed;
    ChunkId next{};  ///< None after the last batch.
};

Sweep sweep_from(const State& state, const Packs& packs, ChunkId first) {
    Sweep sweep;
    const auto rows = state.tables().scan(garbage_table, {first}, batch_size);
    for (const auto& [key, garbage] : rows) {
        const std::vector<ClientId> writers = unconfirmed_writers(state, garbage);
        if (writers.empty() && !packs.is_loose(std::get<0>(key))) sweep.ready.chunks.push_back(std::get<0>(key));
        for (const ClientId writer : writers) {
            std::uint64_t& cuts = sweep.unconfirmed[{writer, garbage.inode}];
            cuts = std::max(cuts, garbage.cut);
        }
    }
    if (rows.size() == batch_size) sweep.next = ChunkId{raw(std::get<0>(rows.back().key)) + 1};
    return sweep;
}

/// Gives where to go on from.
Task<Result<ChunkId>> collect_chunks(Ledger& ledger, Disks& disks, const Packs& packs, ClientLeases& leases,
                                     ChunkId first) {
    const Sweep sweep =
        CO_TRY(co_await ledger.read([&](const State& state) { return sweep_from(state, packs, first); }));
    for (const auto& [writer, cuts] : sweep.unconfirmed) leases.notify(writer.first, {writer.second, cuts});
    if (sweep.ready.chunks.empty()) co_return sweep.next;
    const std::vector<Chunk> collected = CO_TRY(co_await ledger.propose(sweep.ready));
    for (const Chunk& chunk : collected) {
        for (const DiskId disk : chunk.replicas) disks.order_drop(disk, {chunk.id, chunk.reserved});
    }
    co_return sweep.next;
}

}  // namespace

Task<> collect_garbage(Env env, Tuning tuning, Ledger& ledger, Disks& disks, const Packs& packs, ClientLeases& leases) {
    // A new leader gives every client a whole lease again, and so as long to come back for a file that is kept.
    const Instant leases_restarted_until = env.loop.after(tuning.client_lease);
    InodeId next_kept{};
    for (ChunkId next{};;) {
        if (env.loop.now() > leases_restarted_until) {
            next_kept =
                (co_await free_kept(ledger, env.loop.wall_time(), tuning.client_lease, next_kept)).value_or(InodeId{});
        }
        const bool more_inodes = (co_await tidy_inodes(ledger)).value_or(false) || next_kept != InodeId{};
        next = (co_await collect_chunks(ledger, disks, packs, leases, next)).value_or(ChunkId{});
        co_await sleep_until(env.loop.after(more_inodes || next != ChunkId{} ? busy_pause : idle_pause));
    }
}

}  // namespace gabion::master
