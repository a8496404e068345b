#include "chunkserver/disk_server.h"

#include "chunkserver/client_service.h"
#include "chunkserver/master_service.h"
#include "chunkserver/readings.h"
#include "chunkserver/repair/scrub.h"
#include "chunkserver/replica/peer_service.h"
#include "chunkserver/session.h"
#include "common/store/stamp.h"

namespace gabion::chunk {
namespace {

/// A quiet disk is written back this often, so that its chunk files are complete and its memory is free.
constexpr Duration checkpoint_period = 5s;

/// The parts that must exist before the journal can be replayed.
struct Storage {
    std::unique_ptr<WatchedDisk> disk;
    std::unique_ptr<Store> store;
    std::unique_ptr<Journal> journal;
    DiskStamp stamp;
};

class DiskServer final : public Server {
public:
    DiskServer(const Env& env, const DiskSettings& settings, Storage storage)
        : storage_(std::move(storage)),
          context_{env, settings.tuning, *storage_.disk, *storage_.journal},
          catalog_(context_, *storage_.store, storage_.stamp),
          authority_(env.loop),
          peers_(env, Plane::data),
          clients_(context_, catalog_, authority_, primaries_),
          peer_service_(context_, catalog_, peers_),
          master_service_(context_, catalog_, authority_, peers_, primaries_, clients_),
          masters_(env, settings.cluster, [this](Incoming incoming) { return dispatch_order(std::move(incoming)); }),
          tasks_(env.loop) {}

    Task<Result<>> start(const DiskSettings& settings, const std::vector<Buffer>& records) {
        CO_TRY(in_context(context_.disk.path(), co_await catalog_.recover(records)));
        acceptor_ = CO_TRY(Acceptor::listen(
            context_.env, Plane::data, settings.listen.empty() ? settings.address : settings.listen,
            [this](const KeyBytes& key) { return authority_.role_of(key).has_value(); },
            [this](Incoming incoming) { return dispatch(std::move(incoming)); }));
        const DiskIdentity identity{storage_.stamp.disk, settings.server, settings.host, settings.rack,
                                    settings.address};
        session_.emplace(context_, catalog_, authority_, primaries_, masters_, identity, settings.capacity);
        tasks_.spawn(keep_checkpointing());
        tasks_.spawn(watch_journal());
        tasks_.spawn(scrub(context_, catalog_));
        co_return {};
    }

    Task<Error> failure() override { return context_.disk.failure(); }

    [[nodiscard]] Vitals vitals() const override {
        Vitals vitals{.readings = readings_of(session_->load())};
        if (context_.disk.is_hung(context_.tuning.disk_lease)) {
            vitals.trouble = fmt::format("{} has stopped answering", context_.disk.path());
        } else if (!authority_.has_lease()) {
            vitals.trouble = "it has no lease from a leading master";
        }
        return vitals;
    }

private:
    Task<> dispatch(Incoming incoming) {
        const std::optional<Role> role = authority_.role_of(incoming.channel()->peer());
        if (role && clients_.handles(incoming.method())) {
            co_await clients_.dispatch(std::move(incoming));
        } else if (role == Role::server) {
            peer_service_.service().dispatch(std::move(incoming));
        } else {
            incoming.refuse({Errc::permission_denied, "this key may not make that request"});
        }
    }

    Task<> dispatch_order(Incoming incoming) {
        master_service_.service().dispatch(std::move(incoming));
        co_return;
    }

    Task<> keep_checkpointing() {
        Loop& loop = context_.env.loop;
        for (;;) {
            co_await context_.journal.await_filling(loop.after(checkpoint_period));
            if (context_.journal.empty()) continue;
            const Result<> done =
                co_await catalog_.checkpoint([this](ClientId client) { return authority_.is_gone(client); });
            if (done) continue;
            if (done.error().code != Errc::no_space) co_return context_.disk.give_up(done.error());
            context_.env.log.probe("checkpoint found the disk full");
            co_await sleep_until(loop.after(1s));
        }
    }

    Task<> watch_journal() { context_.disk.give_up(co_await context_.journal.failure()); }

    Storage storage_;
    DiskContext context_;
    Catalog catalog_;
    Authority authority_;
    ChannelPool peers_;
    Primaries primaries_;
    ClientService clients_;
    PeerService peer_service_;
    MasterService master_service_;
    MasterLink masters_;
    std::optional<Session> session_;
    std::unique_ptr<Acceptor> acceptor_;
    TaskGroup tasks_;
};

}  // namespace

Task<Result<>> format(Env env, Disk& disk, DiskSettings settings) {
    const auto store = CO_TRY(co_await open_unstamped(disk));
    const JournalStart journal = CO_TRY(co_await Journal::create(env, disk, settings.tuning.journal_size));
    Transaction changes(*store);
    changes.put(stamp_table, {}, {settings.cluster.id, DiskId{env.random.next() | 1U}, journal});
    CO_TRY(co_await store->write(changes.finish()));
    co_return co_await store->flush();
}

Task<Result<std::unique_ptr<Server>>> start(Env env, Disk& disk, DiskSettings settings) {
    Storage storage{std::make_unique<WatchedDisk>(env.loop, disk)};
    std::tie(storage.store, storage.stamp) = CO_TRY(co_await open_stamped(disk, stamp_table, settings.cluster.id));
    Journal::Opened opened = CO_TRY(co_await Journal::open(env, *storage.disk, storage.stamp.journal));
    storage.journal = std::move(opened.journal);
    auto server = std::make_unique<DiskServer>(env, settings, std::move(storage));
    CO_TRY(co_await server->start(settings, opened.records));
    co_return server;
}

}  // namespace gabion::chunk
