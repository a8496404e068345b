#include "metamaster/jobs/compactor.h"

#include <algorithm>

namespace gabion::master {
namespace {

/// A pack is left alone until nothing in it has been deleted for this long, since the rest may be about to go too.
constexpr Duration period = 2s;
constexpr std::size_t packs_per_round = 256;
constexpr std::size_t extents_per_step = 64;
constexpr std::uint64_t bytes_per_step = 512 * KiB;

/// The live bytes of some sparse packs.
using Survey = std::map<ChunkId, std::uint64_t>;

Survey survey_from(const State& state, ChunkId first) {
    Survey survey;
    for (const auto& row : state.tables().scan(sparse_table, {first}, packs_per_round))
        survey[std::get<0>(row.key)] = state.tables().get(pack_table, row.key).value_or(Pack{}).live;
    return survey;
}

/// As many of the pack's extents as make one step, from the inode `first` on. None once there are no more.
std::vector<PackedExtent> next_extents(const State& state, ChunkId pack, InodeId first, std::uint64_t max_bytes) {
    std::vector<PackedExtent> extents;
    std::uint64_t bytes = 0;
    for (const auto& row : state.tables().scan<1>(reference_table, {pack, first, 0}, extents_per_step)) {
        const Result<Inode> file = state.inode(std::get<1>(row.key));
        if (!file || !file->packed) continue;
        bytes += file->packed->length;
        if (bytes > max_bytes) break;
        extents.push_back({file->id(), *file->packed});
    }
    return extents;
}

struct Compaction {
    /// One copy count's new pack, and how far it is filled.
    struct Target {
        Packs::Loose chunk;
        std::uint64_t length = 0;
    };

    /// Leaves out the extents that cannot be read. They keep their pack.
    Task<Buffer> gather(std::vector<PackedExtent>& extents) const {
        std::vector<Task<Result<Buffer>>> reads;
        reads.reserve(extents.size());
        for (const auto& [inode, extent] : extents)
            reads.push_back(chunks.read(extent.chunk, extent.chunk_offset, extent.length));
        std::vector<Buffer> parts;
        std::vector<PackedExtent> asked = std::exchange(extents, {});
        for (std::size_t index = 0; const Result<Buffer>& bytes : co_await all_of(env.loop, std::move(reads))) {
            if (bytes) parts.push_back(*bytes);
            if (bytes) extents.push_back(asked[index]);
            ++index;
        }
        co_return join(parts);
    }

    Task<Result<>> move(std::vector<PackedExtent> extents, std::uint32_t copies) {
        env.log.probe("compaction began");
        const Buffer bytes = co_await gather(extents);
        if (bytes.empty()) co_return {};
        Target target = std::exchange(targets[copies], {});
        if (!target.chunk || target.length + bytes.size() > tuning.chunk_size)
            target = {CO_TRY(co_await packs.add_loose({.copies = copies, .capacity = tuning.chunk_size}))};
        CO_TRY(co_await chunks.fill(target.chunk->id, target.length, bytes));
        CO_TRY(co_await ledger.propose(Repack{target.chunk->id, target.length, std::move(extents)}));
        targets[copies] = {target.chunk, target.length + bytes.size()};
        env.log.probe("pack compacted");
        co_return {};
    }

    Task<Result<>> empty_out(ChunkId pack) {
        const std::uint32_t copies = CO_TRY(co_await ledger.chunk(pack)).copies;
        for (InodeId first{};;) {
            const Instant began = env.loop.now();
            std::vector<PackedExtent> extents = CO_TRY(co_await ledger.read([&](const State& state) {
                return next_extents(state, pack, first, std::min(bytes_per_step, tuning.chunk_size));
            }));
            if (extents.empty()) co_return {};
            first = InodeId{raw(extents.back().inode) + 1};
            CO_TRY(co_await move(std::move(extents), copies));
            // Half the time is left to clients and heartbeats, which share the leader's sockets.
            co_await sleep_until(env.loop.after(std::min(period, env.loop.now() - began)));
        }
    }

    const Env& env;
    const Tuning& tuning;
    Ledger& ledger;
    Chunks& chunks;
    Packs& packs;
    std::map<std::uint32_t, Target> targets;
};

}  // namespace

Task<> compact_packs(Env env, Tuning tuning, Ledger& ledger, Chunks& chunks, Packs& packs) {
    for (ChunkId first{};;) {
        const auto survey = [&] {
            return ledger.read([first](const State& state) { return survey_from(state, first); });
        };
        const Survey before = (co_await survey()).value_or(Survey());
        co_await sleep_until(env.loop.after(period));
        const Survey after = before.empty() ? Survey() : (co_await survey()).value_or(Survey());
        Compaction compaction{env, tuning, ledger, chunks, packs};
        for (const auto& [pack, live] : before) {
            // One that fails is still sparse in the next round.
            if (after.contains(pack) && after.at(pack) == live) std::ignore = co_await compaction.empty_out(pack);
        }
        first = before.size() == packs_per_round ? ChunkId{raw(before.rbegin()->first) + 1} : ChunkId{};
    }
}

}  // namespace gabion::master
