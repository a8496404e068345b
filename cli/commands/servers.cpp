#include <pthread.h>
#include <sys/resource.h>

#include <csignal>
#include <deque>
#include <functional>
#include <thread>

#include "chunkserver/disk_server.h"
#include "cli/commands/cluster_commands.h"
#include "cli/monitor/monitor.h"
#include "cli/support/host.h"
#include "common/config/values.h"
#include "common/runtime/real/local_disk.h"
#include "common/transport/address.h"
#include "metamaster/master.h"

namespace gabion::cli {
namespace {

void prepare_process() {
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    // A server must outlive whatever reads its log.
    std::signal(SIGPIPE, SIG_IGN);
}

/// A master or a disk: what one thread serves.
struct Unit {
    std::string name;
    Reading::Labels labels;
    std::string address;  ///< The one that it binds.
    std::filesystem::path directory;
    std::function<Task<Result<std::unique_ptr<Server>>>(Env, Disk&)> start;
};

std::vector<Board::Unit> names_of(const std::vector<Unit>& units) {
    std::vector<Board::Unit> names;
    names.reserve(units.size());
    for (const Unit& unit : units) names.push_back({unit.name, unit.labels});
    return names;
}

/// Debian gives a machine's own name the address 127.0.1.1, and a server that binds that looks well only from there.
Task<> warn_of_loopback_name(Host& host, const std::string& address) {
    if (config::is_loopback(config::host_of(address))) co_return;
    const auto found = co_await resolve(host.events(), address, never);
    if (!found || !config::is_loopback(config::host_of(found->front().text()))) co_return;
    host.env().log.warning(
        "{} is {} on this machine (see /etc/hosts), which no other can reach; set listen = \"0.0.0.0{}\"", address,
        found->front().text(), address.substr(address.rfind(':')));
}

/// Runs each unit on a thread and loop of its own. The calling thread runs the monitor, and waits for a signal or for
/// all units to fail.
class Supervisor {
public:
    Supervisor(std::vector<Unit> units, const SecretKey& key) : units_(std::move(units)), key_(key) {}

    Result<> run(Monitor::Subject subject, const HttpSettings& http) {
        prepare_process();
        Monitor monitor(host_.env(), std::move(subject), board_);
        TRY(in_context("[http]", monitor.listen(events_, http)));
        return events_.run(supervise());
    }

private:
    struct Worker {
        Worker(const SecretKey& key, Log log) : host(key, std::move(log)) {}
        ~Worker() {
            host.events().post([this] { ended.set({}); });
        }

        Host host;
        Later<Result<>> ended;
        std::jthread thread;
    };

    Task<Result<>> supervise() {
        TaskGroup signals(events_.loop());
        signals.spawn(await_signal());
        co_await next_turn();
        std::deque<Worker> workers;
        for (const Unit& unit : units_) {
            Worker& worker = workers.emplace_back(key_, log_for(unit));
            worker.thread = std::jthread([this, &unit, &worker] {
                pthread_setname_np(pthread_self(), "gabion-loop");
                Result<> outcome = worker.host.events().run(serve(unit, worker));
                events_.post([this, &unit, outcome] { on_end(unit, outcome); });
            });
        }
        co_return *co_await ended_.get(never);
    }

    Task<> await_signal() {
        co_await events_.termination();
        log_.info("stopping on a signal");
        ended_.set({});
    }

    [[nodiscard]] Log log_for(const Unit& unit) const {
        if (units_.size() == 1) return log_;
        return Log([this, &unit](LogLevel level, std::string_view text) {
            if (level == LogLevel::info) log_.info("{}: {}", unit.name, text);
            if (level == LogLevel::warning) log_.warning("{}: {}", unit.name, text);
            if (level == LogLevel::error) log_.error("{}: {}", unit.name, text);
        });
    }

    // These three run on the worker's thread. Cancelling `live` destroys the server.
    Task<Result<>> serve(const Unit& unit, Worker& worker) {
        TaskGroup group(worker.host.events().loop());
        group.spawn(report(live(unit, worker.host), worker.ended));
        co_return *co_await worker.ended.get(never);
    }

    Task<Result<>> live(const Unit& unit, Host& host) {
        co_await warn_of_loopback_name(host, unit.address);
        const auto disk = make_local_disk(host.events(), unit.directory);
        const Result<std::unique_ptr<Server>> server = co_await unit.start(host.env(), *disk);
        events_.post([this, started = server.has_value()] { on_start(started); });
        if (!server) co_return std::unexpected(server.error());
        TaskGroup reporting(host.events().loop());
        reporting.spawn(keep_reporting(unit, **server, host.events().loop()));
        co_return std::unexpected(co_await (*server)->failure());
    }

    Task<> keep_reporting(const Unit& unit, const Server& server, Loop& loop) {
        for (;; co_await sleep_until(loop.after(Board::report_period))) {
            events_.post([this, &unit, vitals = server.vitals()]() mutable {
                board_.report(index_of(unit), std::move(vitals));
            });
        }
    }

    [[nodiscard]] std::size_t index_of(const Unit& unit) const { return &unit - units_.data(); }

    static Task<> report(Task<Result<>> task, Later<Result<>> outcome) { outcome.set(co_await task); }

    void on_start(bool started) {
        serving_ += started ? 1 : 0;
        if (++tried_ == units_.size() && serving_ > 0) log_.info("{}", started_message);
    }

    void on_end(const Unit& unit, const Result<>& outcome) {
        if (outcome) return;
        board_.report_failure(index_of(unit), outcome.error());
        if (++failed_ == units_.size()) {
            ended_.set(in_context(unit.name, outcome));
        } else {
            log_.error("{} is out of service: {}", unit.name, outcome.error().message);
        }
    }

    const std::vector<Unit> units_;
    const SecretKey key_;
    const Log log_ = Log::to_stderr();
    Host host_{key_, log_};
    EventLoop& events_ = host_.events();
    Board board_{events_.loop(), log_, names_of(units_)};
    Later<Result<>> ended_;
    std::size_t tried_ = 0;
    std::size_t serving_ = 0;
    std::size_t failed_ = 0;
};

}  // namespace

Result<> run_master(const std::filesystem::path& file) {
    const MasterConfig config = TRY(load_master_config(file));
    const std::string bound =
        config.settings.listen.empty() ? own_entry(config.settings).address : config.settings.listen;
    const auto start = [&](Env env, Disk& disk) { return master::start(std::move(env), disk, config.settings); };
    return Supervisor({{config.settings.name, {}, bound, config.directory, start}}, config.key)
        .run({config.settings.name, true, config.settings.cluster, file}, config.http);
}

Result<> run_chunk_server(const std::filesystem::path& file) {
    const ChunkServerConfig config = TRY(load_chunk_server_config(file));
    std::vector<Unit> units;
    units.reserve(config.disks.size());
    for (const DiskConfig& own : config.disks) {
        units.push_back({fmt::format("disk {}", own.settings.address),
                         {{"disk", own.settings.address}},
                         own.settings.listen.empty() ? own.settings.address : own.settings.listen,
                         own.directory,
                         [&own](Env env, Disk& disk) { return chunk::start(std::move(env), disk, own.settings); }});
    }
    const DiskSettings& shared = config.disks.front().settings;
    return Supervisor(std::move(units), config.key).run({shared.server, false, shared.cluster, file}, config.http);
}

}  // namespace gabion::cli
