#pragma once

#include "metamaster/ledger.h"

namespace gabion::master {

/// Adds the chunk of every row of an index that shares the first `fixed` key parts with `first`. The chunk is the
/// key's last part. The loop gets a turn between pages.
template <std::size_t fixed, class Index>
Task<Result<>> add_chunks_in(Ledger& ledger, const Index& index, typename Index::Key first, std::set<ChunkId>& chunks) {
    constexpr std::size_t page_size = 256;
    for (;; co_await next_turn()) {
        const auto rows = CO_TRY(co_await ledger.read(
            [&](const State& state) { return state.tables().scan<fixed>(index, first, page_size); }));
        for (const auto& row : rows) chunks.insert(std::get<fixed>(row.key));
        if (rows.size() < page_size) co_return {};
        std::get<fixed>(first) = ChunkId{raw(std::get<fixed>(rows.back().key)) + 1};
    }
}

inline Task<Result<>> add_chunks_on(Ledger& ledger, DiskId disk, std::set<ChunkId>& chunks) {
    return add_chunks_in<1>(ledger, replica_table, {disk, {}}, chunks);
}

}  // namespace gabion::master
