#include "metamaster/leader.h"

#include "metamaster/jobs/balancer.h"
#include "metamaster/jobs/collector.h"
#include "metamaster/jobs/compactor.h"
#include "metamaster/jobs/membership.h"

namespace gabion::master {

Leader::Inheritance Leader::read_inheritance(const State& state) {
    Inheritance inheritance{.clients = state.tables().all(client_table)};
    for (auto& row : state.tables().all(disk_table)) inheritance.disks.push_back(std::move(row.value));
    return inheritance;
}

template <class Request, class Handler>
Task<Result<typename Request::Reply>> Leader::within(Limits limits, Handler handler, Caller caller, Request request) {
    if constexpr (std::is_invocable_v<Handler, Caller, Limits, Request>) {
        co_return co_await handler(std::move(caller), limits, std::move(request));
    } else {
        if constexpr (requires { request.inode; }) {
            ClientId client{};
            if constexpr (requires { request.client; }) client = request.client;
            const auto find = [&](const State& state) { return Scope(state, limits, client).inode(request.inode); };
            if (limits.is_confined()) CO_TRY(co_await ledger_.read(find));
        }
        co_return co_await handler(std::move(caller), std::move(request));
    }
}

template <class Request, class Handler>
Task<Result<typename Request::Reply>> Leader::checked(Handler handler, Caller caller, Request request) {
    CO_TRY(co_await ledger_.confirm());
    if constexpr (requires { request.client; }) {
        const ClientId client = request.client;
        const Limits limits = CO_TRY(leases_.check(client, caller));
        auto reply = co_await within(limits, handler, caller, std::move(request));
        // If the lease ended meanwhile, so did its holds, and "not found" would not mean what the client takes it to.
        if (!reply) CO_TRY(leases_.check(client, caller));
        co_return reply;
    } else {
        const KeyBytes key = caller->peer();
        const Limits limits = CO_TRY(gate_.check(key, Request::method));
        // A disk is checked as its session begins, and that ends with its server's key.
        if constexpr (!requires { request.session; })
            CO_TRY(co_await ledger_.read([&](const State& state) { return check_not_revoked(state, key); }));
        co_return co_await within(limits, handler, std::move(caller), std::move(request));
    }
}

template <class Request, class Handler>
void Leader::serve(Handler handler) {
    service_.on<Request>([this, handler](Caller caller, Request request) {
        return checked(handler, std::move(caller), std::move(request));
    });
}

template <class Object, class Reply, class Request>
void Leader::serve(Object& object, Task<Result<Reply>> (Object::*member)(Request)) {
    serve<Request>([&object, member](const Caller&, Request request) { return (object.*member)(std::move(request)); });
}

template <class Object, class Reply, class Request>
void Leader::serve(Object& object, Task<Result<Reply>> (Object::*member)(Limits, Request)) {
    serve<Request>([&object, member](const Caller&, Limits limits, Request request) {
        return (object.*member)(limits, std::move(request));
    });
}

Leader::Leader(const Env& env, const Tuning& tuning, Ledger& ledger, const Peers& peers, const Gate& gate,
               const Inheritance& inheritance)
    : ledger_(ledger),
      gate_(gate),
      disks_(env, tuning, inheritance.disks, ledger.predecessors_end()),
      placement_(env, tuning, disks_),
      chunks_(env, ledger, disks_, placement_),
      packs_(env, tuning, ledger, disks_, placement_, chunks_),
      mapper_(env, tuning, ledger, disks_, placement_, chunks_, packs_, watch_),
      registrar_(env, tuning, ledger, disks_, chunks_),
      leases_(env, tuning, ledger, disks_, packs_, inheritance.clients),
      sharing_(env, tuning, ledger, leases_,
               inheritance.clients.empty() ? Instant::min() : ledger.predecessors_end() + with_margin(cache_lease)),
      lookups_(tuning, ledger, sharing_),
      names_(env, tuning, ledger, leases_, sharing_, mapper_, watch_),
      repair_(env, tuning, ledger, disks_, placement_, chunks_),
      census_(env.loop, ledger, disks_, placement_, chunks_, repair_),
      recorder_(env.loop, tuning, disks_, placement_, repair_, census_),
      reporter_{env, tuning, ledger, peers, disks_, placement_, leases_, repair_, census_, recorder_},
      inspector_{tuning, ledger, disks_, chunks_, sharing_},
      keys_{env.loop, ledger, disks_, leases_, peers, gate},
      nodes_{ledger, disks_, placement_, chunks_, reporter_, keys_},
      checker_{env.loop, ledger, disks_, chunks_},
      service_(env.loop),
      jobs_(env.loop) {
    serve<RegisterDisk>(std::bind_front(&Registrar::register_disk, &registrar_));
    serve<Heartbeat>(std::bind_front(&Registrar::heartbeat, &registrar_));
    serve<BeginLease>(std::bind_front(&ClientLeases::begin, &leases_));
    serve<LocateChunk>([this](const Caller& caller, Limits limits, LocateChunk request) {
        return mapper_.locate(gate_.data_key_of(caller->peer()), limits, std::move(request));
    });
    serve(leases_, &ClientLeases::renew);
    serve<EndLease>([this](const Caller&, EndLease request) {
        sharing_.forget(request.client);
        return leases_.end(request);
    });
    serve(lookups_, &Lookups::get_inode);
    serve(lookups_, &Lookups::list);
    serve(lookups_, &Lookups::renew);
    serve(names_, &NamespaceService::apply_ahead);
    serve(names_, &NamespaceService::find_lock);
    serve(names_, &NamespaceService::apply_changes);
    serve(names_, &NamespaceService::make_way);
    serve(mapper_, &FileMapper::map);
    serve(mapper_, &FileMapper::await_growth);
    serve(reporter_, &Reporter::usage);
    serve(reporter_, &Reporter::status);
    serve(recorder_, &Recorder::history);
    serve(inspector_, &Inspector::list_clients);
    serve(inspector_, &Inspector::locate_file);
    serve(keys_, &Keys::add);
    serve(keys_, &Keys::list);
    serve(keys_, &Keys::revoke);
    serve(nodes_, &Nodes::add);
    serve(nodes_, &Nodes::change);
    serve(nodes_, &Nodes::ok_to_stop);
    serve(checker_, &Checker::check_inode);
    serve(checker_, &Checker::find_orphans);
    jobs_.spawn(keep_balance(env, tuning, ledger, disks_, placement_, chunks_));
    jobs_.spawn(collect_garbage(env, tuning, ledger, disks_, packs_, leases_));
    jobs_.spawn(compact_packs(env, tuning, ledger, chunks_, packs_));
    jobs_.spawn(steer_membership(env, ledger, peers));
}

}  // namespace gabion::master
