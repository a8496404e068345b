#include "metamaster/master.h"

#include <algorithm>

#include "common/store/stamp.h"
#include "metamaster/leader.h"
#include "metamaster/raft/founding.h"
#include "metamaster/raft/transfer.h"

namespace gabion::master {
namespace {

constexpr Duration greeting_period = 500ms;

/// Shorter waits for a leader are ordinary elections.
constexpr int elections_until_logged = 10;
constexpr Duration longest_stall = 10s;

Result<MasterAddress> own_address(const MasterSettings& settings) {
    const auto self = std::ranges::find(settings.cluster.masters, settings.name, &MasterAddress::name);
    if (self == settings.cluster.masters.end())
        return fail(Errc::invalid_argument, "{} is not one of the cluster's masters", settings.name);
    return *self;
}

class Master final : public Server {
public:
    Master(const Env& env, MasterSettings settings, const MasterAddress& address, std::unique_ptr<RaftStorage> storage)
        : env_(env),
          settings_(std::move(settings)),
          storage_(std::move(storage)),
          self_{storage_->stamp().id, address},
          masters_(settings_.cluster.masters),
          peers_(env, settings_.cluster.id),
          checkpoints_(env.loop, *storage_),
          service_(env.loop),
          tasks_(env.loop) {
        service_.on(*this, &Master::hello);
        service_.on(*this, &Master::introduce);
        service_.on(*this, &Master::receive);
        service_.on(checkpoints_, &CheckpointSource::read);
    }

    Task<Result<>> start() {
        CO_TRY(co_await refresh_keys());
        acceptor_ = CO_TRY(
            Acceptor::listen(env_, Plane::control, settings_.listen.empty() ? self_.master.address : settings_.listen,
                             std::bind_front(&Gate::knows, &gate_), std::bind_front(&Master::dispatch, this)));
        tasks_.spawn(run());
        co_return {};
    }

    Task<Error> failure() override { return failure_.get_or(never, {}); }

    [[nodiscard]] Vitals vitals() const override {
        return {trouble(),
                leader_.has_value(),
                {Reading::gauge("gabion_master_leading", "1 if this master leads.", leader_.has_value()),
                 Reading::gauge("gabion_master_has_leader", "1 if it leads, or hears from a leader.", has_leader()),
                 Reading::gauge("gabion_master_term", "Rises with each election.", node_ ? node_->term() : 0),
                 Reading::gauge("gabion_master_last_index", "The last entry in its log.", storage_->last_index()),
                 Reading::gauge("gabion_master_applied_index", "The last entry that it has applied.",
                                storage_->applied().index),
                 Reading::counter("gabion_master_requests_total", "Requests from clients and disks while it led.",
                                  requests_)}};
    }

private:
    /// A leader that has lost its quorum steps down by itself, and then sends nothing more.
    [[nodiscard]] bool has_leader() const {
        return leader_ || (leader_heard_ && env_.loop.now() < *leader_heard_ + 4 * settings_.tuning.election_timeout);
    }

    [[nodiscard]] std::string trouble() const {
        if (!has_leader()) return "no quorum: it is not in touch with a leading master";
        if (env_.loop.now() > last_progress_ + longest_stall) return "it has stopped applying its log; check its disk";
        return {};
    }

    Task<> dispatch(Incoming incoming) {
        if (const Result<Limits> allowed = gate_.check(incoming.channel()->peer(), incoming.method()); !allowed) {
            incoming.refuse(allowed.error());
        } else if (service_.handles(incoming.method())) {
            service_.dispatch(std::move(incoming));
        } else if (leader_) {
            ++requests_;
            leader_->dispatch(std::move(incoming));
        } else {
            incoming.refuse({Errc::not_leader, "this master does not lead"});
        }
        co_return;
    }

    Task<Result<Greeting>> hello(Hello /*request*/) {
        co_return Greeting{settings_.cluster.id, node_ ? node_->term() : 0, leader_.has_value(), masters_};
    }

    Task<Result<Introduction>> introduce(Introduce /*request*/) {
        co_return Introduction{settings_.cluster.id,        self_.id,
                               node_ || has_log(*storage_), storage_->stamp().founders,
                               std::string(env_.version),   gate_.roster_generation()};
    }

    Task<Result<Done>> receive(Caller caller, RaftMessage message) {
        if (!node_ || message.from.master.key.control != caller->peer()) co_return Done{};
        const bool from_leader = std::holds_alternative<AppendEntries>(message.body) ||
                                 std::holds_alternative<InstallSnapshot>(message.body);
        if (from_leader && message.to == self_.id && message.term >= node_->term()) leader_heard_ = env_.loop.now();
        node_->receive(std::move(message));
        co_return Done{};
    }

    Task<> run() {
        if (!has_log(*storage_)) {
            const Result<> founded = co_await found_or_join(env_, *storage_, peers_, self_, masters_);
            if (!founded) co_return failure_.set(founded.error());
        }
        node_.emplace(env_, settings_.tuning, self_, *storage_, peers_, apply_encoded);
        tasks_.spawn(keep_in_touch());
        tasks_.spawn(lead_when_elected());
        tasks_.spawn(watch_own_health());
        failure_.set(co_await node_->failure());
    }

    Task<> lead_when_elected() {
        for (;;) {
            while (!node_->is_leader()) co_await node_->stepped().wait();
            const std::uint64_t term = node_->term();
            ledger_.emplace(env_, settings_.tuning, *node_);
            {
                TaskGroup takeover(env_.loop);
                takeover.spawn(take_over());
                while (node_->is_leader() && node_->term() == term) co_await node_->stepped().wait();
            }
            if (leader_) env_.log.warning("no longer leading");
            leader_.reset();
            ledger_.reset();
        }
    }

    Task<> take_over() {
        if (!co_await ledger_->take_over()) co_return;
        Found found{{.principals = storage_->stamp().principals, .masters = settings_.cluster.masters}};
        env_.random.fill(found.globals.ticket_secret);
        found.globals.founding = env_.random.next() | 1U;
        const auto is_new =
            co_await ledger_->read([](const State& state) { return !state.tables().get(globals_table, {}); });
        if (!is_new || (*is_new && !co_await ledger_->propose(std::move(found)))) co_return;
        // Masters that were put back to an older state have forgotten ids. No leader issues one each microsecond, so
        // those all lie below the time.
        const auto now = std::chrono::floor<std::chrono::microseconds>(env_.loop.wall_time()).time_since_epoch();
        if (!co_await ledger_->propose(SkipChunkIds{ChunkId(std::max<std::int64_t>(0, now.count()))})) co_return;
        const Result<Leader::Inheritance> inheritance = co_await ledger_->read(Leader::read_inheritance);
        if (!inheritance) co_return;
        leader_.emplace(env_, settings_.tuning, *ledger_, peers_, gate_, *inheritance);
        env_.log.probe("leader took over");
        env_.log.info("leading in term {}", node_->term());
    }

    Task<> keep_in_touch() {
        for (;; co_await sleep_until(env_.loop.after(greeting_period))) {
            if (const Result<> refreshed = co_await refresh_keys(); !refreshed)
                co_return failure_.set(refreshed.error());
            std::vector<MasterAddress> others = fellow_masters();
            std::erase_if(others, [this](const MasterAddress& master) { return master.name == settings_.name; });
            peers_.greet(others);
        }
    }

    Task<> watch_own_health() {
        std::uint64_t applied = 0;
        Instant last_well = env_.loop.now();
        for (bool logged = false;; co_await sleep_until(env_.loop.after(greeting_period))) {
            const Instant now = env_.loop.now();
            const bool advanced = std::exchange(applied, storage_->applied().index) != storage_->applied().index;
            if (advanced || applied >= storage_->last_index() || !has_leader()) last_progress_ = now;
            const std::string why = trouble();
            if (why.empty()) {
                last_well = now;
                if (std::exchange(logged, false)) env_.log.info("this master is in service again");
            } else if (now > last_well + elections_until_logged * settings_.tuning.election_timeout &&
                       !std::exchange(logged, true)) {
                env_.log.warning("this master is out of service: {}", why);
            }
        }
    }

    /// Those that should be members, and those that still are.
    [[nodiscard]] std::vector<MasterAddress> fellow_masters() const {
        std::vector<MasterAddress> masters = masters_;
        for (const Member& member : storage_->membership().members) masters.push_back(member.master);
        return masters;
    }

    Task<Result<>> refresh_keys() {
        Store& store = storage_->store();
        const auto globals = CO_TRY(co_await read_store(
            store, [&] { return Transaction(store, storage_->state_space()).get(globals_table, {}); }));
        if (globals) masters_ = globals->masters;
        const Globals known = globals.value_or(Globals{.principals = storage_->stamp().principals});
        // After a restart the log is applied only once there is a leader, and until then the store must do.
        std::string keys = encode(known.principals, known.removed_master_keys);
        if (stored_keys_.empty() || (keys != stored_keys_ && co_await store.flush())) stored_keys_ = std::move(keys);
        gate_.set(known, fellow_masters(), settings_.cluster.masters);
        co_return {};
    }

    Env env_;
    MasterSettings settings_;
    std::unique_ptr<RaftStorage> storage_;
    Member self_;
    std::vector<MasterAddress> masters_;
    Gate gate_;
    std::string stored_keys_;  ///< Those that a restart would begin with.
    Peers peers_;
    CheckpointSource checkpoints_;
    std::optional<Node> node_;
    std::optional<Ledger> ledger_;
    std::optional<Leader> leader_;
    std::optional<Instant> leader_heard_;
    Instant last_progress_ = env_.loop.now();  ///< When it last applied an entry, or had none to apply.
    std::uint64_t requests_ = 0;
    Later<Error> failure_;
    Service service_;
    std::unique_ptr<Acceptor> acceptor_;
    TaskGroup tasks_;
};

}  // namespace

Task<Result<>> format(Env env, Disk& disk, MasterSettings settings, std::vector<Principal> principals) {
    CO_TRY(own_address(settings));
    const auto store = CO_TRY(co_await open_unstamped(disk));
    MasterStamp stamp{settings.cluster.id, settings.name, NodeId{env.random.next() | 1U}, std::move(principals)};
    stamp.journal = CO_TRY(co_await Journal::create(env, disk, settings.tuning.journal_size));
    Transaction changes(*store);
    changes.put(master_stamp_table, {}, stamp);
    CO_TRY(co_await store->write(changes.finish()));
    co_return co_await store->flush();
}

Task<Result<std::unique_ptr<Server>>> start(Env env, Disk& disk, MasterSettings settings) {
    const MasterAddress address = CO_TRY(own_address(settings));
    auto storage = CO_TRY(co_await RaftStorage::open(env, disk, settings.cluster.id));
    if (storage->stamp().name != settings.name) {
        co_return fail(Errc::invalid_argument, "{} belongs to the master {}, not to {}", disk.path(),
                       storage->stamp().name, settings.name);
    }
    auto master = std::make_unique<Master>(env, std::move(settings), address, std::move(storage));
    CO_TRY(co_await master->start());
    co_return master;
}

}  // namespace gabion::master
