#include "metamaster/jobs/nodes.h"

#include <algorithm>

#include "metamaster/chunks/listing.h"

namespace gabion::master {
namespace {

std::vector<DiskId> disks_named(const Disks& disks, const std::string& node) {
    std::vector<DiskId> named;
    for (const auto& [id, disk] : disks.all()) {
        if (disk.record.identity.server == node || disk.record.identity.address == node) named.push_back(id);
    }
    return named;
}

std::unexpected<Error> no_such_node(const std::string& node) {
    return fail(Errc::not_found, "no master, chunk server or disk is called {}; see `gabion node list`", node);
}

/// How many chunks would have fewer than `needed(chunk)` copies on disks that are up, without those of `gone`.
template <class Needed>
Task<Result<std::uint64_t>> count_endangered(Nodes& nodes, const std::vector<DiskId>& gone, Needed needed) {
    std::set<ChunkId> affected;
    for (const DiskId disk : gone) CO_TRY(co_await add_chunks_on(nodes.ledger, disk, affected));
    const auto remains = [&](DiskId disk) { return nodes.disks.is_up(disk) && std::ranges::count(gone, disk) == 0; };
    std::uint64_t endangered = 0;
    for (std::size_t seen = 0; const ChunkId id : affected) {
        if (++seen % 256 == 0) co_await next_turn();
        const Result<Chunk> chunk = co_await nodes.ledger.chunk(id);
        if (!chunk) continue;
        const std::size_t left = std::ranges::count_if(chunk->replicas, remains);
        if (left < needed(*chunk) + nodes.chunks.suspects().count(id)) ++endangered;
    }
    co_return endangered;
}

Task<Result<>> check_removable(Nodes& nodes, const std::string& node, const std::vector<DiskId>& named) {
    for (const DiskId disk : named) {
        std::set<ChunkId> held;
        if (!nodes.disks.is_dead(disk)) CO_TRY(co_await add_chunks_on(nodes.ledger, disk, held));
        const DiskState* state = nodes.disks.find(disk);
        if (state != nullptr && !nodes.disks.is_dead(disk) && (!held.empty() || !state->record.is_leaving())) {
            co_return fail(Errc::not_empty, "{} is in service, with {} replicas; run `gabion node drain {}` first",
                           node, held.size(), node);
        }
    }
    const std::uint64_t last = CO_TRY(co_await count_endangered(nodes, named, [](const Chunk&) { return 1U; }));
    if (last > 0)
        co_return fail(
            Errc::not_empty,
            "{} may have the last copy of {} chunks; bring it back, or delete the files that `gabion fsck` names", node,
            last);
    co_return {};
}

Task<Result<Done>> set_standing(Nodes& nodes, const std::vector<DiskId>& named, Standing standing) {
    CO_TRY(co_await nodes.ledger.propose(SetStanding{named, standing}));
    for (const DiskId id : named) {
        DiskState* disk = nodes.disks.find(id);
        if (disk != nullptr && disk->record.standing != Standing::removed) disk->record.standing = standing;
        if (standing == Standing::removed) nodes.disks.end_session(id);
    }
    co_return Done{};
}

Task<Result<Done>> remove_disks(Nodes& nodes, const std::string& node, const std::vector<DiskId>& named) {
    CO_TRY(co_await check_removable(nodes, node, named));
    // A replica may have been on its way there. None can follow this.
    CO_TRY(co_await set_standing(nodes, named, Standing::draining));
    CO_TRY(co_await check_removable(nodes, node, named));
    co_return co_await set_standing(nodes, named, Standing::removed);
}

bool is_member(Ledger& ledger, const std::string& name) {
    return std::ranges::any_of(ledger.node().storage().membership().members,
                               [&](const Member& member) { return member.master.name == name; });
}

/// Until Raft has let it go too, the quorum may still need it.
Task<Result<Done>> await_departure(Ledger& ledger, std::string name) {
    while (is_member(ledger, name)) co_await ledger.node().stepped().wait();
    co_return Done{};
}

Task<Result<Done>> remove_master(Ledger& ledger, const ClusterStatus& status, const std::string& name) {
    const auto remains = [&](const MasterStatus& master) { return master.name != name && master.up && master.voting; };
    if (2 * std::ranges::count_if(status.masters, remains) <= std::ssize(status.masters) - 1) {
        co_return fail(Errc::invalid_argument, "without {}, too few masters would be working to make a quorum", name);
    }
    CO_TRY(co_await ledger.propose(RemoveMaster{name}));
    co_return co_await await_departure(ledger, name);
}

/// A disk may go by another name than its key, and the key then outlives the server that it was made for.
Result<> check_key_unused(const Disks& disks, const Globals& globals, const std::string& server) {
    const auto principal = std::ranges::find(globals.principals, server, &Principal::name);
    if (principal == globals.principals.end()) return {};
    for (const auto& [id, disk] : disks.all()) {
        if (disk.record.key != principal->key.data || disk.record.standing == Standing::removed) continue;
        return fail(Errc::not_empty,
                    "the key of {} is still admitted, as the disk at {} of {} uses it; remove that server too", server,
                    disk.record.identity.address, disk.record.identity.server);
    }
    return {};
}

}  // namespace

Task<Result<Done>> Nodes::add(AddNode request) {
    CO_TRY(check_word(request.name));
    if (request.is_master) CO_TRY(check_word(request.address));
    co_return co_await ledger.propose(std::move(request));
}

Task<Result<Done>> Nodes::change(ChangeNode request) {
    const ClusterStatus status = CO_TRY(co_await reporter.status({}));
    if (std::ranges::count(status.masters, request.node, &MasterStatus::name) > 0) {
        if (request.action != NodeAction::remove)
            co_return fail(Errc::invalid_argument, "{} is a master, and has no replicas to drain", request.node);
        co_return co_await remove_master(ledger, status, request.node);
    }
    const Globals globals = CO_TRY(co_await ledger.read([](const State& state) { return state.globals(); }));
    if (request.action == NodeAction::remove && std::ranges::count(globals.removed_masters, request.node) > 0) {
        co_return co_await await_departure(ledger, request.node);
    }
    std::vector<DiskId> named = disks_named(disks, request.node);
    const bool is_known = !named.empty();
    std::erase_if(named, [this](DiskId disk) { return disks.find(disk)->record.standing == Standing::removed; });
    if (request.action != NodeAction::remove) {
        // So that draining and removing can be repeated together.
        if (named.empty() && is_known && request.action == NodeAction::drain) co_return Done{};
        if (named.empty()) co_return no_such_node(request.node);
        const Standing standing = request.action == NodeAction::drain ? Standing::draining : Standing::serving;
        co_return co_await set_standing(*this, named, standing);
    }
    if (!named.empty()) CO_TRY(co_await remove_disks(*this, request.node, named));
    const bool had_key = CO_TRY(co_await keys.remove_server(request.node));
    if (!had_key) CO_TRY(check_key_unused(disks, globals, request.node));
    co_return is_known || had_key ? Result<Done>() : no_such_node(request.node);
}

Task<Result<std::vector<std::string>>> Nodes::ok_to_stop(OkToStop request) {
    const ClusterStatus status = CO_TRY(co_await reporter.status({}));
    const auto is_stopping = [&](const MasterStatus& master) {
        return std::ranges::count(request.nodes, master.name) > 0;
    };
    std::vector<DiskId> stopping;
    for (const std::string& node : request.nodes) {
        const std::vector<DiskId> named = disks_named(disks, node);
        if (named.empty() && std::ranges::count(status.masters, node, &MasterStatus::name) == 0)
            co_return no_such_node(node);
        stopping.insert(stopping.end(), named.begin(), named.end());
    }

    std::vector<std::string> reasons;
    const auto voters = std::ranges::count_if(
        status.masters, [&](const MasterStatus& master) { return master.up && master.voting && !is_stopping(master); });
    if (std::ranges::any_of(status.masters, is_stopping) && 2 * voters <= std::ssize(status.masters)) {
        reasons.push_back(
            fmt::format("Only {} of {} masters would be working, which is no quorum.", voters, status.masters.size()));
    }
    if (stopping.empty()) co_return reasons;
    const std::uint64_t endangered = CO_TRY(co_await count_endangered(
        *this, stopping, [](const Chunk& chunk) { return std::clamp(chunk.copies - 1, 1U, 2U); }));
    if (endangered > 0) reasons.push_back(fmt::format("{} chunks would be left with too few copies.", endangered));

    std::map<std::string, DiskId> servers;
    for (const auto& [id, disk] : disks.all()) {
        if (placement.has_room(disk) && std::ranges::count(stopping, id) == 0)
            servers[disk.record.identity.server] = id;
    }
    const auto remaining = std::views::values(servers);
    if (!placement.is_enough({remaining.begin(), remaining.end()},
                             static_cast<std::uint32_t>(reporter.tuning.copies))) {
        reasons.emplace_back("Too few chunk servers would be left for writes to go on.");
    }
    co_return reasons;
}

}  // namespace gabion::master
