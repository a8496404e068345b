#include "metamaster/chunks/chunks.h"

#include <algorithm>

#include "common/base/checksum.h"

namespace gabion::master {
namespace {

/// A disk that dies is noticed sooner.
constexpr Duration transfer_limit = 3s;

}  // namespace

bool Chunks::is_usable(const Chunk& chunk, bool write, std::uint64_t failed_version) const {
    if (chunk.version == 0) return !write;
    if (chunk.version == failed_version) return false;
    if (chunk.primary == DiskId{}) return !write;
    return std::ranges::none_of(chunk.replicas, [this](DiskId disk) { return disks_.is_dead(disk); });
}

Task<Result<Chunk>> Chunks::ready(ChunkId id, bool write, std::uint64_t failed_version) {
    Chunk chunk = CO_TRY(co_await ledger_.chunk(id));
    // A primary is logged before it is told, so one that is being changed is waited for.
    if (is_usable(chunk, write, failed_version) && (chunk.primary == DiskId{} || !locks_.locked(id))) co_return chunk;
    const auto lock = co_await locks_.lock(id);
    chunk = CO_TRY(co_await ledger_.chunk(id));
    if (is_usable(chunk, write, failed_version)) co_return chunk;
    if (chunk.primary != DiskId{}) env_.log.probe("primary replaced");
    const Goal goal{.lead = write || chunk.primary != DiskId{}};
    co_return co_await run(std::move(chunk), goal);
}

Task<Result<std::optional<ChunkLength>>> Chunks::seal(ChunkId id) {
    if (CO_TRY(co_await ledger_.chunk(id)).version == 0) co_return std::nullopt;
    // The wait is short because it is `ready` that notices a dead member, and acts on it.
    constexpr Duration limit = 500ms;
    constexpr int tries = 10;
    std::uint64_t failed_version = 0;
    for (int attempt = 1; attempt <= tries; ++attempt) {
        const Chunk chunk = CO_TRY(co_await ready(id, true, failed_version));
        const Result<ChunkLength> length = co_await disks_.call(chunk.primary, Seal{id, chunk.version}, limit);
        if (length) co_return *length;
        if (length.error().code != Errc::unavailable) failed_version = chunk.version;
    }
    co_return fail(Errc::stale, "chunk {} could not be sealed", raw(id));
}

Task<Result<Buffer>> Chunks::read(ChunkId id, std::uint64_t offset, std::uint64_t size) {
    constexpr int tries = 3;
    Error problem;
    for (std::uint64_t attempt = 0, failed_version = 0; attempt < tries; ++attempt) {
        const Chunk chunk = CO_TRY(co_await ready(id, false, failed_version));
        std::vector<DiskId> replicas = chunk.primary == DiskId{} ? chunk.replicas : std::vector{chunk.primary};
        std::ranges::partition(replicas, [this](DiskId disk) { return disks_.is_up(disk); });
        problem = {Errc::damaged, fmt::format("chunk {} has no sound replica", raw(id))};
        for (const DiskId disk : replicas) {
            const Result<ChunkData> data =
                co_await disks_.call(disk, Peek{id, chunk.version, offset, size}, transfer_limit);
            if (data && data->payload.size() == size) co_return data->payload;
            if (!data && data.error().code != Errc::damaged) problem = {Errc::stale, data.error().message};
        }
        failed_version = chunk.version;
    }
    co_return std::unexpected(problem);
}

Task<Result<>> Chunks::fill(ChunkId id, std::uint64_t offset, Buffer bytes) {
    const Chunk chunk = CO_TRY(co_await ready(id, true, 0));
    const Fill order{id, chunk.version, offset, crc32c(bytes.span()), bytes};
    const Result<Receipt> receipt = co_await disks_.call(chunk.primary, order, transfer_limit);
    if (receipt && receipt->verdict == Verdict::landed) co_return {};
    co_return fail(Errc::stale, "chunk {} could not be filled", raw(id));
}

Task<Result<>> Chunks::change(ChunkId id, std::function<std::optional<Goal>(const Chunk&)> plan) {
    const auto lock = co_await locks_.lock(id);
    Chunk chunk = CO_TRY(co_await ledger_.chunk(id));
    if (const std::optional<Goal> goal = plan(chunk)) CO_TRY(co_await run(std::move(chunk), *goal));
    co_return {};
}

Task<Result<Chunk>> Chunks::run(Chunk chunk, Goal goal) {
    const ChunkId id = chunk.id;
    const bool had_replicas = chunk.version > 0;
    VersionChange change(env_, ledger_, disks_, placement_, std::move(chunk), goal);
    Result<Chunk> changed = co_await change.run();
    if (changed ? change.left_damage() : had_replicas && changed.error().code != Errc::not_found) {
        suspects_.insert(id);
    } else {
        acquit(id);
    }
    co_return changed;
}

void Chunks::acquit(ChunkId id) {
    suspects_.erase(id);
    unsound_.erase(unsound_.lower_bound({id, {}}), unsound_.upper_bound({id, DiskId{UINT64_MAX}}));
}

void Chunks::note_unsound(ChunkId id, DiskId disk) {
    suspects_.insert(id);
    unsound_.emplace(id, disk);
}

// It waits for the lock, so that a disk cannot get a lease on the strength of a membership that is about to end.
Task<Result<std::optional<DropOrder>>> Chunks::review(DiskId disk, ReplicaReport report, Occasion occasion) {
    const auto lock = co_await locks_.lock(report.chunk);
    const Result<Chunk> chunk = co_await ledger_.chunk(report.chunk);
    const bool is_member = chunk && std::ranges::find(chunk->replicas, disk) != chunk->replicas.end();
    if (report.condition == ReplicaCondition::gone) {
        if (is_member) note_unsound(report.chunk, disk);
        co_return std::nullopt;
    }
    if (failed_with(chunk, Errc::not_found)) {
        const auto was_issued = [&](const State& state) { return state.was_issued(report.chunk); };
        if (CO_TRY(co_await ledger_.read(was_issued)))
            co_return DropOrder{report.chunk, std::numeric_limits<std::uint64_t>::max()};
        env_.log.error("a disk holds chunk {}, which these masters never issued; it is left alone", raw(report.chunk));
        // Its id was issued under a clock that was ahead of this leader's.
        const auto is_ahead = [&](const State& state) { return raw(report.chunk) > state.counters().last_chunk; };
        if (CO_TRY(co_await ledger_.read(is_ahead)) && raw(report.chunk) <= std::numeric_limits<std::int64_t>::max())
            CO_TRY(co_await ledger_.propose(SkipChunkIds{report.chunk}));
        co_return std::nullopt;
    }
    if (!chunk) co_return std::unexpected(chunk.error());
    if (!is_member) {
        env_.log.probe("stale replica dropped");
        co_return DropOrder{chunk->id, chunk->reserved};
    }
    // The report may only be older than the version, and then the order misses. If it hits, the disk says so in turn.
    if (report.version < chunk->version) co_return DropOrder{chunk->id, report.version};
    unsound_.erase({chunk->id, disk});
    if (report.condition == ReplicaCondition::damaged) note_unsound(chunk->id, disk);
    // News of a resting replica is of one that was just made, and may have been activated since.
    const bool has_no_primary = occasion == Occasion::registration && report.condition != ReplicaCondition::leading;
    if (chunk->primary == disk && (has_no_primary || report.condition == ReplicaCondition::idle))
        idle_[chunk->id] = chunk->version;
    co_return std::nullopt;
}

}  // namespace gabion::master
