// Commands on clients' leases, and on their change streams.
#include "metamaster/ops/changes.h"
#include "metamaster/ops/commands.h"

namespace gabion::master {
namespace {

constexpr std::size_t holds_released_at_once = 256;

Outcome apply_change(State& state, ClientId client, const Change& change) {
    const std::size_t before = state.tables().savepoint();
    Result<Outcome> outcome = std::visit([&](const auto& kind) { return apply(state, client, kind); }, change);
    if (!outcome || outcome->obstacle) state.tables().roll_back(before);
    return outcome ? std::move(*outcome) : Outcome{.error = std::move(outcome.error())};
}

}  // namespace

Result<ClientId> apply(State& state, const BeginClient& command) {
    const ClientId id{state.count([](Counters& counters) { ++counters.last_client; }).last_client};
    state.tables().put(client_table, {id}, {command.key, command.label});
    return id;
}

Result<EndedClient> apply(State& state, const EndClient& command) {
    Globals globals = state.tables().get(globals_table, {}).value();
    std::optional<Client> client = state.tables().get(client_table, {command.client});
    const bool has_holds = !state.tables().scan<1>(hold_table, {command.client, {}}, 1).empty();
    if (client && !client->ended) {
        ++globals.roster_generation;
        state.tables().put(globals_table, {}, globals);
        client->ended = true;
        state.tables().put(client_table, {command.client}, *client);
    }
    if (!has_holds) state.tables().erase(client_table, {command.client});
    return EndedClient{globals.roster_generation, has_holds};
}

Result<bool> apply(State& state, const ReleaseClient& command) {
    const auto holds = state.tables().scan<1>(hold_table, {command.client, {}}, holds_released_at_once);
    for (const auto& row : holds) {
        Inode inode = TRY(state.inode(std::get<1>(row.key)));
        if (inode.open && hold_of(inode, command.client)->writes()) inode.size_unsure = true;
        set_hold(state, inode, command.client, {});
        state.save(std::move(inode));
    }
    if (holds.size() == holds_released_at_once) return true;
    state.tables().erase(client_table, {command.client});
    return false;
}

Result<std::vector<Outcome>> apply(State& state, const ApplyChanges& command) {
    std::optional<Client> client = state.tables().get(client_table, {command.client});
    if (!client || client->ended) return fail(Errc::lease_lost, "the client's lease has ended");
    if (command.sequence == client->last_sequence) return client->last_outcomes;
    if (command.sequence != client->last_sequence + 1) return fail(Errc::stale, "the changes are out of order");

    client->last_sequence = command.sequence;
    client->last_outcomes.clear();
    for (const Change& change : command.changes)
        client->last_outcomes.push_back(apply_change(state, command.client, change));
    state.tables().put(client_table, {command.client}, *client);
    return std::move(client->last_outcomes);
}

}  // namespace gabion::master
