#include "tests/sim/harness/sim_cluster.h"

#include <fmt/ranges.h>

#include "chunkserver/disk_server.h"
#include "metamaster/master.h"

namespace gabion::sim {
namespace {

std::string host_name(std::size_t index) { return fmt::format("host{}", index + 1); }

std::string to_text(const Result<ClusterStatus>& status) {
    if (!status) return status.error().message;
    return fmt::format("{} chunks, {} to repair, problems: [{}]", status->chunks, status->chunks_to_repair,
                       fmt::join(status->problems, " "));
}

}  // namespace

Tuning small_tuning() {
    return {.chunk_size = 64 * KiB,
            .primary_idle = 3s,
            .repair_delay = 4s,
            .log_entries_kept = 16,
            .journal_size = 512 * KiB,
            .direct_write_size = 16 * KiB,
            .scrub_period = 10s};
}

std::string Node::address() const {
    return is_master() ? std::get<MasterSettings>(settings).listen : std::get<DiskSettings>(settings).address;
}

SimCluster::SimCluster(World& world, const Shape& shape)
    : world_(world),
      shape_(shape),
      settings_{.id = ClusterId{world.dice().roll() | 1U}},
      admin_(world.add_process("admin")) {
    principals_.push_back({admin_.name(), Role::admin, admin_.key()});
    for (std::size_t index = 0; index < shape.masters; ++index) new_master();
    for (std::size_t index = 0; index < shape.chunk_servers; ++index) {
        const Node& first = *new_chunk_server().front();
        principals_.push_back({first.server, Role::server, first.process.key()});
    }
    for (std::size_t index = 0; index < shape.clients; ++index) {
        Process& process = world.add_process(fmt::format("client{}", index + 1));
        principals_.push_back({process.name(), Role::client, process.key()});
        clients_.push_back(&process);
    }
    for (Node& node : nodes_) enlist(node);
}

Node& SimCluster::new_master() {
    const std::size_t index = masters_made_++;
    Process& process = world_.add_process(fmt::format("master{}", index + 1));
    process.crash(Crash::kill);
    const std::string host = host_name(index % shape_.hosts);
    const MasterSettings settings{
        .name = process.name(), .listen = fmt::format("{}:{}", host, 7001 + index), .tuning = shape_.tuning};
    return nodes_.emplace_back(process, process.name(), host, settings);
}

Nodes SimCluster::new_chunk_server() {
    const std::size_t index = chunk_servers_made_++;
    const std::string server = fmt::format("chunk{}", index + 1);
    const std::size_t host = index % shape_.hosts;
    const PublicKey key = world_.make_key();
    Nodes disks;
    for (std::size_t disk = 0; disk < shape_.disks_per_server; ++disk) {
        const std::string name = shape_.disks_per_server == 1 ? server : server + static_cast<char>('a' + disk);
        const DiskSettings settings{.server = server,
                                    .host = host_name(host),
                                    .rack = fmt::format("rack{}", (host % shape_.racks) + 1),
                                    .address = fmt::format("{}:{}", host_name(host), 8000 + nodes_.size()),
                                    .tuning = shape_.tuning};
        disks.push_back(&nodes_.emplace_back(world_.add_process(name, key), server, host_name(host), settings));
        disks.back()->process.crash(Crash::kill);
    }
    return disks;
}

void SimCluster::enlist(Node& node) {
    node.in_service = true;
    if (node.is_master() && std::ranges::count(settings_.masters, node.server, &MasterAddress::name) == 0)
        settings_.masters.push_back({node.server, node.address(), node.process.key()});
    hand_out_settings();
    start(node);
}

void SimCluster::unlist(Node& master) {
    master.leaving = true;
    std::erase_if(settings_.masters, [&](const MasterAddress& listed) { return listed.name == master.server; });
    hand_out_settings();
}

void SimCluster::take_away(Node& node) {
    node.in_service = false;
    node.process.crash(Crash::kill);
}

// Like a settings file, they are read only when a server starts.
void SimCluster::hand_out_settings() {
    for (Node& node : nodes_) {
        if (!node.is_master() || !node.leaving)
            std::visit([this](auto& own) { own.cluster = settings_; }, node.settings);
    }
}

Nodes SimCluster::every_node() {
    Nodes all;
    for (Node& node : nodes_) all.push_back(&node);
    return all;
}

Nodes SimCluster::select(const std::function<bool(const Node&)>& wanted) {
    Nodes found;
    for (Node& node : nodes_) {
        if (node.in_service && wanted(node)) found.push_back(&node);
    }
    return found;
}

Nodes SimCluster::nodes() {
    return select([](const Node& /*node*/) { return true; });
}

Nodes SimCluster::masters() { return select(&Node::is_master); }

Nodes SimCluster::disks() { return select(std::not_fn(&Node::is_master)); }

Nodes SimCluster::named(std::string_view name) {
    return select(
        [&](const Node& node) { return node.process.name() == name || node.server == name || node.host == name; });
}

void SimCluster::start(Node& node) {
    if (node.process.alive() || !node.in_service) return;
    ++node.starts;
    node.process.restart();
    node.process.spawn(serve(node));
}

void SimCluster::wipe(Node& node) {
    node.process.crash(Crash::kill);
    node.process.disk().wipe();
    node.blank = true;
}

Task<Result<std::unique_ptr<Server>>> SimCluster::boot(Node& node) {
    const Env env = node.process.env();
    Disk& disk = node.process.disk();
    const auto* as_master = std::get_if<MasterSettings>(&node.settings);
    const auto* as_disk = std::get_if<DiskSettings>(&node.settings);
    if (node.blank) {
        Task<Result<>> formatting = as_master != nullptr ? master::format(env, disk, *as_master, principals_)
                                                         : chunk::format(env, disk, *as_disk);
        const Result<> formatted = co_await formatting;
        // A crash may have come just after the stamp.
        if (!failed_with(formatted, Errc::exists)) CO_TRY(formatted);
        node.blank = false;
    }
    if (as_master != nullptr) co_return co_await master::start(env, disk, *as_master);
    co_return co_await chunk::start(env, disk, *as_disk);
}

Task<> SimCluster::serve(Node& node) {
    const auto server = co_await boot(node);
    Error error = server ? Error() : server.error();
    if (server) error = co_await (*server)->failure();
    node.process.say("* gives up: " + error.message);
    if (!node.suspect) surprises_.push_back(fmt::format("{} gave up: {}", node.process.name(), error.message));
    replace_later(node, error);
}

void SimCluster::replace_later(Node& node, const Error& error) {
    const bool beyond_use = node.expendable && (error.code == Errc::damaged || world_.dice().one_in(4));
    // A test or a fault may restart the node first, and then it is theirs.
    world_.after(0s, [&node, starts = node.starts, beyond_use] {
        if (node.starts != starts) return;
        if (beyond_use) {
            wipe(node);
        } else {
            node.process.crash(Crash::kill);
        }
    });
    world_.after(world_.dice().between(100ms, 3s), [this, &node, starts = node.starts] {
        if (node.starts == starts) start(node);
    });
}

Task<Result<std::unique_ptr<client::Core>>> SimCluster::connect(Process& process, Deadline deadline) {
    return client::Core::connect(process.env(),
                                 {.cluster = settings_,
                                  .label = process.name(),
                                  .write_buffer_size = shape_.buffer_size,
                                  .read_buffer_size = shape_.buffer_size,
                                  .names_cached = shape_.names_cached,
                                  .piece_size = shape_.piece_size},
                                 deadline);
}

Task<Result<>> SimCluster::await_status(std::function<bool(const ClusterStatus&)> wanted, Duration limit) {
    Loop& loop = admin_.loop();
    for (const Deadline deadline = loop.after(limit);; co_await sleep_until(loop.after(500ms))) {
        const auto status = co_await client::Core::status(admin_.env(), settings_, loop.after(2s));
        if (status && wanted(*status)) co_return {};
        if (loop.now() >= deadline) co_return fail(Errc::timed_out, "after {} s: {}", limit / 1s, to_text(status));
    }
}

Task<Result<>> SimCluster::await_health(Duration limit, std::string with_server) {
    const auto healthy = [&](const ClusterStatus& status) {
        if (!with_server.empty() && std::ranges::count(status.disks, with_server, &DiskStatus::server) == 0)
            return false;
        return status.health == Health::ok && status.chunks_to_repair == 0 &&
               std::cmp_greater_equal(std::ranges::count_if(status.disks, &DiskStatus::up), disks().size());
    };
    co_return in_context("the cluster is not healthy", co_await await_status(healthy, limit));
}

}  // namespace gabion::sim
