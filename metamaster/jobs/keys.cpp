#include "metamaster/jobs/keys.h"

#include <algorithm>

namespace gabion::master {
namespace {

constexpr Duration poll_period = 20ms;

/// A master that takes longer is catching up, and serves nobody until it has.
constexpr Duration master_patience = 2s;

Task<Result<>> await_servers(Keys& keys) {
    const Globals globals = CO_TRY(co_await keys.ledger.read([](const State& state) { return state.globals(); }));
    const auto is_behind = [&](const MasterAddress& master) {
        const Peers::Acquaintance* peer = keys.peers.find(master);
        return peer != nullptr && peer->introduction.roster_generation < globals.roster_generation;
    };
    const Deadline deadline = keys.loop.after(master_patience);
    co_await keys.disks.await_roster(globals.roster_generation);
    while (keys.gate.roster_generation() < globals.roster_generation ||
           (std::ranges::any_of(globals.masters, is_behind) && keys.loop.now() < deadline))
        co_await sleep_until(keys.loop.after(poll_period));
    co_return {};
}

std::vector<KeyReport> report_keys(const State& state) {
    std::map<KeyBytes, std::uint64_t> clients;
    for (const auto& [id, client] : state.tables().all(client_table)) clients[client.key] += client.ended ? 0 : 1;
    std::vector<KeyReport> reports;
    const auto add = [&](const Principal& principal, bool revoked) {
        const Result<Inode> root = state.inode(principal.limits.root);
        reports.push_back({principal, root ? std::optional(state.path_of(*root)) : std::nullopt, revoked,
                           clients[principal.key.control]});
    };
    for (const Principal& principal : state.globals().principals) add(principal, false);
    for (const auto& row : state.tables().all(revoked_table)) add(row.value, true);
    std::ranges::sort(reports, {}, [](const KeyReport& key) { return std::tie(key.revoked, key.principal.name); });
    return reports;
}

}  // namespace

Task<Result<bool>> Keys::add(AddKey request) {
    if (request.directory.size() > max_path_size)
        co_return fail(Errc::name_too_long, "a path may have at most {} bytes", max_path_size);
    CO_TRY(check_word(request.name));
    const bool is_new = CO_TRY(co_await ledger.propose(std::move(request)));
    CO_TRY(co_await await_servers(*this));
    co_return is_new;
}

Task<Result<bool>> Keys::revoke(RevokeKey request) {
    const bool was_admitted = CO_TRY(co_await ledger.propose(request));
    leases.end_all_of(request.key.control);
    CO_TRY(co_await await_servers(*this));
    co_return was_admitted;
}

Task<Result<bool>> Keys::remove_server(std::string name) {
    CO_TRY(check_word(name));
    const bool had_key = CO_TRY(co_await ledger.propose(RemoveServer{std::move(name)}));
    CO_TRY(co_await await_servers(*this));
    co_return had_key;
}

Task<Result<std::vector<KeyReport>>> Keys::list(ListKeys /*request*/) { return ledger.read(report_keys); }

}  // namespace gabion::master
