#include "metamaster/status/inspector.h"

#include <algorithm>

#include "metamaster/status/census.h"

namespace gabion::master {
namespace {

std::optional<HoldReport> report_hold(const State& state, ClientId client, InodeId id) {
    const Result<Inode> inode = state.inode(id);
    if (!inode) return std::nullopt;
    const auto hold = std::ranges::find(inode->holds, client, &Hold::client);
    if (hold == inode->holds.end()) return std::nullopt;
    HoldReport report{id, inode->attributes.kind, state.path_of(*inode), hold->wish, hold->locks.size(), hold->locks};
    report.locks.resize(std::min(report.locks.size(), HoldReport::max_locks_listed));
    return report;
}

Task<Result<>> add_holds(Ledger& ledger, ClientReport& client, InodeId first, std::size_t limit) {
    const auto rows = CO_TRY(co_await ledger.read(
        [&](const State& state) { return state.tables().scan<1>(hold_table, {client.id, first}, limit + 1); }));
    if (rows.size() > limit) client.next_hold = std::get<1>(rows.back().key);
    for (const auto& row : std::span(rows).first(std::min(limit, rows.size()))) {
        const auto read = [&](const State& state) { return report_hold(state, client.id, std::get<1>(row.key)); };
        if (std::optional<HoldReport> hold = CO_TRY(co_await ledger.read(read)))
            client.holds.push_back(std::move(*hold));
        co_await next_turn();
    }
    co_return {};
}

std::string name_of_key(const Globals& globals, const KeyBytes& key) {
    const auto principal =
        std::ranges::find(globals.principals, key, [](const Principal& known) { return known.key.control; });
    return principal == globals.principals.end() ? "" : principal->name;
}

PlacedExtent place(const Inspector& inspector, const Extent& extent, const Chunk& chunk) {
    PlacedExtent placed{extent, chunk.version, chunk.copies};
    for (const DiskId id : chunk.replicas) {
        const auto disk = inspector.disks.all().find(id);
        if (disk == inspector.disks.all().end()) continue;
        const DiskIdentity& identity = disk->second.record.identity;
        placed.replicas.push_back({identity.server, identity.address,
                                   health_of(inspector.disks, inspector.chunks, chunk.id, id), id == chunk.primary});
    }
    std::ranges::sort(placed.replicas, {}, &ReplicaPlace::server);
    return placed;
}

}  // namespace

Task<Result<ClientPage>> Inspector::list_clients(ListClients request) {
    const std::size_t limit = std::clamp<std::uint64_t>(request.clients, 1, ListClients::max_clients);
    const std::size_t holds_each = std::min(request.holds_each, ListClients::max_holds);
    const auto [globals, rows] = CO_TRY(co_await ledger.read([&](const State& state) {
        return std::pair(state.globals(), state.tables().scan(client_table, {request.first}, limit + 1));
    }));
    ClientPage page;
    for (std::size_t holds = 0; const auto& row : rows) {
        const ClientId id = std::get<0>(row.key);
        if (page.clients.size() == limit || holds + holds_each > ListClients::max_holds) {
            page.next = id;
            break;
        }
        ClientReport& client = page.clients.emplace_back(id, row.value.label, name_of_key(globals, row.value.key),
                                                         row.value.ended, sharing.directories_of(id));
        CO_TRY(co_await add_holds(ledger, client, id == request.first ? request.first_hold : InodeId{}, holds_each));
        holds += client.holds.size();
    }
    co_return page;
}

Task<Result<FileLayout>> Inspector::locate_file(LocateFile request) {
    const std::size_t limit = std::clamp<std::uint64_t>(request.limit, 1, LocateFile::max_extents);
    const std::uint64_t offset = std::min(request.offset, max_file_size);
    const auto [copies, extents] =
        CO_TRY(co_await ledger.read([&](const State& state) -> Result<std::pair<std::uint32_t, std::vector<Extent>>> {
            const Inode file = TRY(state.inode(request.inode));
            return std::pair(file.copies_or(tuning.copies), state.extents(file, offset, limit + 1));
        }));
    FileLayout layout{.copies = copies, .more = extents.size() > limit};
    for (const Extent& extent : std::span(extents).first(std::min(limit, extents.size()))) {
        // It may have been cut off and collected meanwhile.
        const Result<Chunk> chunk = co_await ledger.chunk(extent.chunk);
        layout.extents.push_back(place(*this, extent, failed_with(chunk, Errc::not_found) ? Chunk{} : CO_TRY(chunk)));
    }
    co_return layout;
}

}  // namespace gabion::master
