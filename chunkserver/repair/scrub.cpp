#include "chunkserver/repair/scrub.h"

#include <algorithm>

namespace gabion::chunk {

Task<Result<>> verify_replica(Catalog& catalog, ChunkId chunk) {
    constexpr std::size_t blocks_per_read = MiB / block_size;
    const auto replica = CO_TRY(co_await catalog.get(chunk));
    Content& content = replica->content();
    if (content.used_bytes() > content.unwritten().blocks.size() * block_size && !co_await content.file().has_name()) {
        replica->mark_damaged({Errc::damaged, "its file has been deleted"});
    }
    for (std::size_t first = 0; first < content.state().sums.size(); first += blocks_per_read) {
        CO_TRY(co_await replica->read_blocks(first, std::min(blocks_per_read, content.state().sums.size() - first)));
    }
    if (replica->summary().damaged) co_return fail(Errc::damaged, "the replica is damaged");
    co_return {};
}

Task<> scrub(DiskContext& context, Catalog& catalog) {
    Loop& loop = context.env.loop;
    // A random start, so that a server that is restarted often does not check the same few replicas each time.
    const std::vector<ChunkId> all = catalog.list({}, catalog.size());
    ChunkId next = all.empty() ? ChunkId{} : all[context.env.random.below(all.size())];
    for (Instant last = loop.now();;) {
        const Duration gap =
            context.tuning.scrub_period / std::max<std::int64_t>(1, static_cast<std::int64_t>(catalog.size()));
        co_await sleep_until(std::min(last + gap, loop.after(1min)));
        if (loop.now() < last + gap) continue;
        last = loop.now();
        std::vector<ChunkId> chunks = catalog.list(next, 1);
        if (chunks.empty()) chunks = catalog.list({}, 1);
        if (chunks.empty()) continue;
        next = ChunkId{raw(chunks.front()) + 1};
        std::ignore = co_await verify_replica(catalog, chunks.front());
    }
}

}  // namespace gabion::chunk
