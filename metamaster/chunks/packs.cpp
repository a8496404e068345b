#include "metamaster/chunks/packs.h"

#include <algorithm>

#include "metamaster/chunks/pack_log.h"

namespace gabion::master {
namespace {

constexpr Duration retry_pause = 200ms;

static_assert(PackFrame::max_size <= Peek::max_size && max_packed_size <= Peek::max_size);

}  // namespace

Task<std::uint64_t> Packs::replay(ClientId client) {
    for (;; co_await sleep_until(env_.loop.after(retry_pause))) {
        const Result<std::uint64_t> length = co_await replay_once(client);
        if (length) co_return *length;
        const Errc code = length.error().code;
        if (code == Errc::stale || code == Errc::not_leader || code == Errc::no_space) continue;
        env_.log.error("the last changes of client {} are lost with its log: {}", raw(client), length.error().message);
        co_return tuning_.chunk_size;
    }
}

bool Packs::is_given_up(const Chunk& chunk) const {
    return std::ranges::all_of(chunk.replicas, [this](DiskId id) {
        const auto disk = disks_.all().find(id);
        return disk == disks_.all().end() || disk->second.record.standing == Standing::removed ||
               disks_.is_replaced(disk->second);
    });
}

Task<Result<std::uint64_t>> Packs::replay_once(ClientId client) {
    PackPlace log = CO_TRY(co_await ledger_.read(
        [client](const State& state) { return state.tables().get(client_table, {client}).value_or(Client{}).log; }));
    if (log.chunk == ChunkId{}) co_return 0;
    const Chunk pack = CO_TRY(co_await ledger_.chunk(log.chunk));
    // A client counts on no log with one copy, so that nobody has to wait here for a single disk.
    if (pack.copies == 1) co_return log.offset;
    if (pack.version > 0 && is_given_up(pack)) co_return fail(Errc::damaged, "every disk that held it is gone");
    const std::uint64_t length = CO_TRY(co_await chunks_.seal(log.chunk)).value_or(ChunkLength{}).length;

    while (log.offset < length) {
        const Buffer bytes =
            CO_TRY(co_await chunks_.read(log.chunk, log.offset, std::min(length - log.offset, Peek::max_size)));
        std::string_view rest = text_of(bytes.span());
        // The last frame of these may be cut short, and is then the first of the next.
        for (Result<LoggedFrame> frame = CO_TRY(parse_frame(rest)); frame; frame = parse_frame(rest)) {
            rest.remove_prefix(frame->size);
            log.offset += frame->size;
            for (const Error& refusal :
                 CO_TRY(co_await ledger_.propose(ReplayLog{{client, std::move(frame->part), log}})))
                env_.log.error("a change that client {} had logged was refused: {}", raw(client), refusal.message);
            env_.log.probe("client's log replayed");
        }
    }
    co_return length;
}

Task<Result<Packs::Loose>> Packs::add_loose(AddLooseChunk wanted) {
    CO_TRY(placement_.check_room(wanted.copies));
    const Chunk chunk = CO_TRY(co_await ledger_.propose(wanted));
    loose_.insert(chunk.id);
    co_return Loose(new Chunk(chunk), [this](const Chunk* unused) {
        loose_.erase(unused->id);
        delete unused;
    });
}

Task<Result<>> Packs::unpack(Inode file) {
    const auto attempt = [&]() -> Task<Result<>> {
        const Extent extent = file.packed.value();
        const Buffer bytes = CO_TRY(co_await chunks_.read(extent.chunk, extent.chunk_offset, extent.length));
        const bool may_grow = file.is_small() && extent.length < tuning_.chunk_size;
        const Loose chunk = CO_TRY(co_await add_loose(
            {file.id(), file.copies_or(tuning_.copies), may_grow ? tuning_.chunk_size : extent.length, !may_grow}));
        CO_TRY(co_await chunks_.fill(chunk->id, 0, bytes));
        CO_TRY(co_await ledger_.propose(Unpack{chunk->id, extent}));
        env_.log.probe("file unpacked");
        co_return {};
    };
    const Result<> unpacked = co_await attempt();
    // The pack has been compacted, or the file deleted. The next try finds out which.
    if (failed_with(unpacked, Errc::not_found)) co_return fail(Errc::stale, "{}", unpacked.error().message);
    co_return unpacked;
}

}  // namespace gabion::master
