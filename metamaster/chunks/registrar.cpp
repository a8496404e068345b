#include "metamaster/chunks/registrar.h"

#include <algorithm>

namespace gabion::master {
namespace {

constexpr std::size_t drops_per_heartbeat = 256;

Roster read_roster(const State& state, const Globals& globals) {
    Roster roster{globals.roster_generation,
                  globals.ticket_secret,
                  globals.principals,
                  {},
                  ClientId{state.counters().last_client}};
    for (const auto& [key, client] : state.tables().all(client_table)) {
        if (!client.ended) roster.clients.push_back(std::get<0>(key));
    }
    return roster;
}

}  // namespace

Task<Result<>> Registrar::begin_session(const Caller& caller, const RegisterDisk& request) {
    CO_TRY(co_await refresh_roster());
    const auto principal =
        std::ranges::find(roster_.principals, caller->peer(), [](const Principal& known) { return known.key.control; });
    if (principal == roster_.principals.end() || request.session == 0)
        co_return fail(Errc::permission_denied, "this key may not serve a disk");
    if (request.founding != 0 && request.founding != founding_) {
        co_return fail(Errc::permission_denied,
                       "the masters have been wiped and stamped anew, and know nothing of this disk's chunks; bring "
                       "their old directories back");
    }
    const DiskState* known = disks_.find(request.disk.id);
    const DiskRecord record{request.disk, principal->key.data,
                            known == nullptr ? Standing::serving : known->record.standing};
    if (record.standing == Standing::removed) {
        co_return fail(Errc::permission_denied,
                       "this disk has been removed from the cluster; to use it again, empty it and stamp it anew");
    }
    if (known == nullptr || known->record.identity != record.identity || known->record.key != record.key) {
        if (known != nullptr && disks_.is_up(known->id())) {
            co_return fail(Errc::exists, "this disk is already being served at {}", known->record.identity.address);
        }
        CO_TRY(co_await ledger_.propose(PutDisk{record}));
        env_.log.info("the disk at {} of {} has joined", record.identity.address, record.identity.server);
    }
    DiskState& disk = disks_.put(record);
    disk.session = request.session;
    disk.registered = disk.has_lease = false;
    disk.roster_generation = 0;
    disk.shunned_until = Instant::min();
    disk.drops.clear();
    disks_.heard_from(disk, caller);
    co_return {};
}

Result<DiskState*> Registrar::in_session(DiskId id, std::uint64_t session, const Caller& caller) {
    DiskState* disk = disks_.find(id);
    if (disk == nullptr || disk->session == 0 || disk->session != session)
        return fail(Errc::stale, "the disk's session has ended");
    disks_.heard_from(*disk, caller);
    return disk;
}

Task<Result<Orders>> Registrar::register_disk(Caller caller, RegisterDisk request) {
    if (request.first == ChunkId{}) CO_TRY(co_await begin_session(caller, request));
    CO_TRY(in_session(request.disk.id, request.session, caller));
    Orders orders{founding_};
    for (const ReplicaReport& report : request.replicas) {
        if (const auto drop = CO_TRY(co_await chunks_.review(request.disk.id, report, Occasion::registration)))
            orders.drops.push_back(*drop);
    }
    CO_TRY(co_await look_for_lost(request));
    CO_TRY(in_session(request.disk.id, request.session, caller))->registered = request.last_page;
    co_return orders;
}

Task<Result<>> Registrar::look_for_lost(const RegisterDisk& page) {
    for (ChunkId first = page.first;;) {
        const auto expected = CO_TRY(co_await ledger_.read([&](const State& state) {
            return state.tables().scan<1>(replica_table, {page.disk.id, first}, RegisterDisk::page_size);
        }));
        for (const auto& row : expected) {
            const ChunkId chunk = std::get<1>(row.key);
            if (!page.last_page && (page.replicas.empty() || chunk > page.replicas.back().chunk)) co_return {};
            if (!std::ranges::binary_search(page.replicas, chunk, {}, &ReplicaReport::chunk))
                chunks_.note_unsound(chunk, page.disk.id);
            first = ChunkId{raw(chunk) + 1};
        }
        if (expected.size() < RegisterDisk::page_size) co_return {};
    }
}

Task<Result<>> Registrar::refresh_roster() {
    co_return co_await ledger_.read([this](const State& state) -> Result<> {
        const Globals globals = state.globals();
        founding_ = globals.founding;
        if (globals.roster_generation != roster_.generation) roster_ = read_roster(state, globals);
        return {};
    });
}

Task<Result<DiskLease>> Registrar::heartbeat(Caller caller, Heartbeat request) {
    // Nothing may run between reading the roster and granting the lease that comes with it.
    do {
        CO_TRY(co_await ledger_.confirm());
        CO_TRY(co_await refresh_roster());
    } while (!ledger_.is_confirmed());
    DiskState& disk = *CO_TRY(in_session(request.disk, request.session, caller));
    if (!disk.registered) co_return fail(Errc::stale, "the disk has not registered");
    disks_.grant_lease(disk);
    disk.load = request.load;
    disk.roster_generation = request.roster_generation;
    if (!request.news.empty()) tasks_.spawn(review_news(request.disk, std::move(request.news)));

    DiskLease lease{tuning_.disk_lease, env_.loop.wall_time()};
    if (request.roster_generation != roster_.generation) lease.roster = roster_;
    for (; !disk.drops.empty() && lease.drops.size() < drops_per_heartbeat; disk.drops.pop_front())
        lease.drops.push_back(disk.drops.front());
    co_return lease;
}

Task<> Registrar::review_news(DiskId disk, std::vector<ReplicaReport> news) {
    for (const ReplicaReport& report : news) {
        const auto drop = co_await chunks_.review(disk, report, Occasion::news);
        if (drop && *drop) disks_.order_drop(disk, **drop);
    }
}

}  // namespace gabion::master
