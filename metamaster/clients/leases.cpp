#include "metamaster/clients/leases.h"

namespace gabion::master {
namespace {

constexpr std::size_t max_label_size = 512;
constexpr Duration longest_sleep = 1s;
constexpr Duration replay_poll = 50ms;

/// The setting is how long others may have to wait. Fencing the client and replaying its log take the rest.
constexpr Duration granted_of(Duration client_lease) {
    return std::max<Duration>(client_lease / 2, (client_lease - 600ms) * 9 / 10);
}

}  // namespace

ClientLeases::ClientLeases(const Env& env, const Tuning& tuning, Ledger& ledger, Disks& disks, Packs& packs,
                           const std::vector<decltype(client_table)::Row>& clients)
    : env_(env),
      length_(granted_of(tuning.client_lease)),
      tuning_(tuning),
      ledger_(ledger),
      disks_(disks),
      packs_(packs),
      tasks_(env.loop) {
    for (const auto& [key, client] : clients) {
        if (client.ended) {
            tasks_.spawn(retire(std::get<0>(key)));
        } else {
            leases_[std::get<0>(key)] = {client.key, client.label, client.limits, env.loop.after(with_margin(length_))};
        }
    }
    tasks_.spawn(expire());
}

LeaseTerms ClientLeases::terms_of(ClientId client) const {
    return {client, length_, tuning_.chunk_size, static_cast<std::uint32_t>(tuning_.copies), limits_of(client)};
}

Task<Result<LeaseTerms>> ClientLeases::begin(Caller caller, Limits limits, BeginLease request) {
    // The client must find what its log held, and its own old locks must not be in its way or in others'.
    const auto lingers = [&](const State& state) {
        const Client predecessor = state.tables().get(client_table, {request.predecessor}).value_or(Client{});
        const bool has_holds = !state.tables().scan<1>(hold_table, {request.predecessor, {}}, 1).empty();
        return predecessor.key == caller->peer() && (predecessor.log.chunk != ChunkId{} || has_holds);
    };
    while (CO_TRY(co_await ledger_.read(lingers))) co_await sleep_until(env_.loop.after(replay_poll));
    const std::string label = request.label.substr(0, max_label_size);
    const ClientId client = CO_TRY(co_await ledger_.propose(BeginClient{caller->peer(), label, limits}));
    leases_[client] = {caller->peer(), label, limits, env_.loop.after(with_margin(length_)), caller};
    co_return terms_of(client);
}

Task<Result<LeaseTerms>> ClientLeases::renew(RenewLease request) {
    leases_.at(request.client).end = env_.loop.after(with_margin(length_));
    co_return terms_of(request.client);
}

Task<Result<Done>> ClientLeases::end(EndLease request) {
    leases_.erase(request.client);
    co_await retire(request.client);
    co_return Done{};
}

void ClientLeases::end_all_of(const KeyBytes& key) {
    std::erase_if(leases_, [&](const auto& entry) {
        if (entry.second.key == key) tasks_.spawn(retire(entry.first));
        return entry.second.key == key;
    });
}

Result<Limits> ClientLeases::check(ClientId client, const Caller& caller) {
    const auto lease = leases_.find(client);
    if (lease == leases_.end()) return fail(Errc::lease_lost, "the client's lease has ended");
    if (lease->second.key != caller->peer()) return fail(Errc::permission_denied, "that lease belongs to another key");
    lease->second.channel = caller;
    return lease->second.limits;
}

Caller ClientLeases::channel_to(ClientId client) const {
    const auto lease = leases_.find(client);
    return lease == leases_.end() ? nullptr : lease->second.channel;
}

void ClientLeases::notify(ClientId client, const Recall& recall) {
    if (const Caller channel = channel_to(client)) channel->notify(recall);
}

Task<> ClientLeases::expire() {
    for (;;) {
        Instant due = env_.loop.after(longest_sleep);
        for (const auto& [client, lease] : leases_) due = std::min(due, lease.end);
        co_await sleep_until(due);
        // If this master was itself held up, the renewals are in its socket, and it is not the clients' fault.
        const bool was_paused = env_.loop.now() > due + longest_sleep;
        for (auto entry = leases_.begin(); entry != leases_.end();) {
            auto& [client, lease] = *entry;
            if (was_paused) lease.end = env_.loop.after(with_margin(length_));
            if (env_.loop.now() < lease.end) {
                ++entry;
                continue;
            }
            env_.log.probe("client lease expired");
            env_.log.info("the lease of client {} ({}) has run out", raw(client), lease.label);
            tasks_.spawn(retire(client));
            entry = leases_.erase(entry);
        }
    }
}

// Its files go to others only after no primary would take a write from it, and all that it logged has been applied.
Task<> ClientLeases::retire(ClientId client) {
    const Result<EndedClient> ended = co_await ledger_.propose(EndClient{client});
    if (!ended || !ended->has_holds) co_return;
    co_await disks_.await_roster(ended->roster_generation);
    const std::uint64_t pack_length = co_await packs_.replay(client);
    while ((co_await ledger_.propose(ReleaseClient{client, pack_length})).value_or(false)) {
    }
}

}  // namespace gabion::master
