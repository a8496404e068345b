// Commands on clients' leases, and on their queues and streams of changes.
#include "metamaster/ops/changes.h"
#include "metamaster/ops/commands.h"
#include "metamaster/ops/scope.h"

namespace gabion::master {
namespace {

constexpr std::size_t holds_released_at_once = 256;

Result<Outcome> apply_within(State& state, ClientId client, const Limits& limits, const Change& change) {
    TRY(Scope(state, limits, client).check(change));
    Result<Outcome> outcome = std::visit([&](const auto& kind) { return apply(state, client, kind); }, change);
    if (!limits.is_confined() || !outcome || outcome->obstacle) return outcome;
    TRY(account_for_numbers(state, client, change, *outcome));
    if (state.origin() == Origin::stream) return Outcome{};
    for (Scope after(state, limits, client); InodeView & view : outcome->inodes) after.hide(view);
    return outcome;
}

template <class Command>
Outcome apply_change(State& logged, const Command& command, const Limits& limits, const TimedChange& timed,
                     Origin origin) {
    Transaction& tables = logged.tables();
    const ClientId client = command.client;
    State state(tables, timed.time, origin);
    if (command.keep_deleted) state.keep_deleted(logged.now());
    const std::size_t before = tables.savepoint();
    Result<Outcome> outcome = apply_within(state, client, limits, timed.change);
    if (!outcome || outcome->obstacle) tables.roll_back(before);
    return outcome ? std::move(*outcome) : Outcome{.error = std::move(outcome.error())};
}

Result<Client> running_client(const State& state, ClientId id) {
    std::optional<Client> client = state.tables().get(client_table, {id});
    if (!client || client->ended) return fail(Errc::lease_lost, "the client's lease has ended");
    return std::move(*client);
}

void forget_client(State& state, ClientId client) {
    if (const Limits limits = state.tables().get(client_table, {client}).value_or(Client{}).limits;
        limits.is_confined()) {
        state.tables().erase(confined_table, {limits.root, client});
        state.tables().erase(granted_table, {client});
    }
    state.tables().erase(client_table, {client});
    for (const auto& row : state.tables().scan<1>(batch_table, {client, 0}, raw(last_value(ChangeQueue{})) + 1))
        state.tables().erase(batch_table, row.key);
}

bool may_run_ahead(const Change& change) {
    return std::holds_alternative<Make>(change) || std::holds_alternative<Remove>(change) ||
           std::holds_alternative<Rename>(change) || std::holds_alternative<SetAttributes>(change) ||
           std::holds_alternative<Rewrite>(change);
}

Result<std::vector<Error>> apply_stream(State& state, Client client, const ApplyAhead& command) {
    const auto& [first, changes] = command.part;
    if (first == 0 || first > client.streamed + 1) return fail(Errc::stale, "the changes are out of order");
    std::vector<Error> refusals;
    for (; client.streamed + 1 - first < changes.size(); ++client.streamed) {
        const TimedChange& timed = changes[client.streamed + 1 - first];
        if (!may_run_ahead(timed.change)) return fail(Errc::invalid_argument, "that change cannot be streamed");
        const Outcome outcome = apply_change(state, command, client.limits, timed, Origin::stream);
        if (outcome.error || outcome.obstacle)
            refusals.push_back(outcome.error.value_or(Error{Errc::conflict, "another client has the delegation"}));
    }
    if (command.log.chunk == client.log.chunk) client.log = std::max(client.log, command.log);
    state.tables().put(client_table, {command.client}, client);
    return refusals;
}

}  // namespace

Result<ClientId> apply(State& state, const BeginClient& command) {
    TRY(check_not_revoked(state, command.key));
    if (!state.directory(command.limits.root))
        return fail(Errc::permission_denied, "the directory that this key is limited to has been deleted");
    const ClientId id{state.count([](Counters& counters) { ++counters.last_client; }).last_client};
    state.tables().put(client_table, {id}, {.key = command.key, .label = command.label, .limits = command.limits});
    if (command.limits.is_confined()) state.tables().put(confined_table, {command.limits.root, id});
    return id;
}

Result<EndedClient> apply(State& state, const EndClient& command) {
    Globals globals = state.globals();
    std::optional<Client> client = state.tables().get(client_table, {command.client});
    const bool has_holds = !state.tables().scan<1>(hold_table, {command.client, {}}, 1).empty() ||
                           (client && client->log.chunk != ChunkId{});
    if (client && !client->ended) {
        ++globals.roster_generation;
        state.tables().put(globals_table, {}, globals);
        client->ended = true;
        state.tables().put(client_table, {command.client}, *client);
    }
    if (!has_holds) forget_client(state, command.client);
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
    // From the first hold that goes, the log must never be replayed again.
    std::optional<Client> client = state.tables().get(client_table, {command.client});
    if (!client) return false;
    unpin_pack(state, *client, command.pack_length);
    state.tables().put(client_table, {command.client}, *client);
    if (holds.size() == holds_released_at_once) return true;
    forget_client(state, command.client);
    return false;
}

Result<std::vector<Outcome>> apply(State& state, const ApplyChanges& command) {
    const Limits limits = TRY(running_client(state, command.client)).limits;
    Batch batch = state.tables().get(batch_table, {command.client, raw(command.queue)}).value_or(Batch{});
    if (command.sequence == batch.sequence) return batch.outcomes;
    if (command.sequence != batch.sequence + 1) return fail(Errc::stale, "the changes are out of order");

    batch = {command.sequence};
    for (const TimedChange& timed : command.changes)
        batch.outcomes.push_back(apply_change(state, command, limits, timed, Origin::queue));
    state.tables().put(batch_table, {command.client, raw(command.queue)}, batch);
    return std::move(batch.outcomes);
}

Result<std::vector<Error>> apply(State& state, const ApplyAhead& command) {
    return apply_stream(state, TRY(running_client(state, command.client)), command);
}

Result<std::vector<Error>> apply(State& state, const ReplayLog& command) {
    std::optional<Client> client = state.tables().get(client_table, {command.logged.client});
    if (!client || client->log.chunk != command.logged.log.chunk)
        return fail(Errc::not_found, "the log has been closed");
    Result<std::vector<Error>> refusals = apply_stream(state, std::move(*client), command.logged);
    if (!refusals) return fail(Errc::malformed, "{}", refusals.error().message);
    return refusals;
}

}  // namespace gabion::master
