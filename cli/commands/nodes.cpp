#include <algorithm>
#include <map>

#include "cli/commands/admin_commands.h"
#include "cli/support/output.h"
#include "cli/support/reports.h"
#include "common/config/tuning.h"
#include "common/wire/admin_messages.h"

namespace gabion::cli {
namespace {

namespace fs = std::filesystem;

constexpr Duration look_period = 250ms;
/// A disk's counts come with its heartbeats, so they are believed only once they have stood this long.
constexpr Duration settling_time = 5s;

bool is_part_of(const DiskStatus& disk, const std::string& node) { return disk.server == node || disk.address == node; }

/// A disk that is down cannot tell, but each of its chunks counts as one to repair.
std::uint64_t replicas_left(const ClusterStatus& status, const std::string& node) {
    std::uint64_t left = 0;
    for (const DiskStatus& disk : status.disks) {
        if (is_part_of(disk, node)) left += disk.up ? disk.replicas : status.chunks_to_repair;
    }
    return std::min(left, status.chunks_to_repair);
}

/// Whether a server in service has room, and lacks some chunk.
bool has_taker(const ClusterStatus& status) {
    std::map<std::string, std::uint64_t> held;
    for (const DiskStatus& disk : status.disks) held[disk.server] += disk.draining ? 0 : disk.replicas;
    return std::ranges::any_of(status.disks, [&](const DiskStatus& disk) {
        return disk.up && !disk.draining && disk.free_bytes > 0 && held[disk.server] < status.chunks;
    });
}

std::unexpected<Error> stuck(const ClusterStatus& status, const std::string& node, std::uint64_t left) {
    return fail(Errc::no_space,
                "{1} replicas on {0} {2}: each needs a chunk server that is up, has room and lacks that chunk. {3} {0} "
                "goes on draining; add a server, lower `gabion copies`, or run `gabion node drain {0} --undo`",
                node, left, has_taker(status) ? "are not moving, and may have nowhere to go" : "have nowhere to go",
                fmt::join(status.problems, " "));
}

Task<Result<>> await_empty(Admin& admin, const std::string& node) {
    const Loop& loop = admin.env().loop;
    StatusLine line;
    std::uint64_t before = 0;
    for (Instant progressed = loop.now();; co_await sleep_until(loop.after(look_period))) {
        const ClusterStatus status = CO_TRY(co_await admin.call(GetStatus{}));
        const auto is_back = [&](const DiskStatus& disk) { return is_part_of(disk, node) && !disk.draining; };
        if (std::ranges::any_of(status.disks, is_back)) {
            co_return fail(Errc::closed, "{} has been put back in service", node);
        }
        const std::uint64_t left = replicas_left(status, node);
        if (std::exchange(before, left) != left) progressed = loop.now();
        const Duration still = loop.now() - progressed;
        if (status.chunks_to_repair == 0 || (left == 0 && still >= settling_time)) co_return {};
        if (left > 0 && still >= (has_taker(status) ? admin.timeout() : settling_time)) {
            co_return stuck(status, node, left);
        }
        line.show(fmt::format("Draining {}: {} replicas left", node, left));
    }
}

Result<> check_unused(const ClusterStatus& status, const NewServer& server) {
    std::map<std::string, std::string> users;
    for (const MasterStatus& master : status.masters) users[master.address] = master.name;
    for (const DiskStatus& disk : status.disks) users[disk.address] = disk.server;
    for (const auto& [address, name] : users) {
        if (name == server.plan.name) return fail(Errc::exists, "the cluster already has a server called {}", name);
        if (std::ranges::count(server.plan.addresses, address) > 0) {
            return fail(Errc::exists, "{} is the address of {}", address, name);
        }
    }
    return {};
}

/// The request that admits the server whose settings are in `file`, which must be the one that is wanted.
Result<AddNode> admission_for(const fs::path& file, const NewServer& server, ClusterId cluster) {
    AddNode request{.name = server.plan.name, .is_master = server.is_master};
    ServerPlan found;
    ClusterId owner{};
    if (server.is_master) {
        const MasterConfig config = TRY(load_master_config(file));
        const MasterSettings& own = config.settings;
        request.address = std::ranges::find(own.cluster.masters, own.name, &MasterAddress::name)->address;
        request.key = config.key.public_key;
        found = {own.name, {request.address}};
        owner = own.cluster.id;
    } else {
        const ChunkServerConfig config = TRY(load_chunk_server_config(file));
        request.key = config.key.public_key;
        for (const DiskConfig& disk : config.disks) found.addresses.push_back(disk.settings.address);
        found.name = config.disks.front().settings.server;
        owner = config.disks.front().settings.cluster.id;
    }
    if (owner != cluster || found != server.plan) {
        return fail(Errc::exists, "{} exists, and is for another cluster, name or address", file.native());
    }
    return request;
}

}  // namespace

Result<> list_nodes(Admin& admin, const NodeOptions& options) {
    const NodeList nodes{TRY(admin.ask(GetStatus{}))};
    return print(options.json ? to_json(nodes) : to_text(nodes));
}

Result<> drain_node(Admin& admin, const NodeOptions& options) {
    const std::string name = shown(options.name);
    TRY(admin.ask(ChangeNode{options.name, options.undo ? NodeAction::undrain : NodeAction::drain}));
    if (options.undo) return print(fmt::format("{} is back in service\n", name));
    if (options.no_wait) return print(fmt::format("{} is draining; `gabion node list` shows what is left\n", name));
    TRY(admin.run(await_empty(admin, options.name)));
    return print(fmt::format("{0} is empty. To take it out for good: gabion node remove {0}\n", name));
}

Result<> remove_node(Admin& admin, const NodeOptions& options) {
    TRY(admin.ask(ChangeNode{options.name, NodeAction::remove}));
    return print(fmt::format("{} is removed\n", shown(options.name)));
}

Result<> ok_to_stop(Admin& admin, const NodeOptions& options) {
    const StopVerdict verdict{TRY(admin.ask(OkToStop{options.names}))};
    TRY(print(options.json ? to_json(verdict) : to_text(verdict)));
    if (verdict.reasons.empty()) return {};
    return fail(Errc::unavailable, "it is not safe to stop {} now", fmt::join(options.names, ", "));
}

Result<> admit_server(Admin& admin, const fs::path& directory, const NewServer& server) {
    const ClusterSettings& cluster = admin.settings().cluster;
    const fs::path file = settings_file(directory, server.plan.name);
    const bool is_new = !exists(file);
    if (is_new) {
        TRY(check_unused(TRY(admin.ask(GetStatus{})), server));
        TRY(write_server(directory, cluster, server));
    }
    const Result<AddNode> request = admission_for(file, server, cluster.id);
    const Result<Done> admitted = request ? admin.ask(*request) : std::unexpected(request.error());
    if (admitted) return {};
    if (failed_with(admitted, Errc::timed_out) || failed_with(admitted, Errc::outcome_unknown)) {
        return fail(Errc::outcome_unknown, "{}; keep {}, and run the same command again", admitted.error().message,
                    file.parent_path().native());
    }
    if (is_new) remove_all(file.parent_path());
    return std::unexpected(admitted.error());
}

Result<> add_node(Admin& admin, const AddOptions& options) {
    NewServer server = options.server;
    for (const std::string& assignment : options.settings) TRY(config::apply_setting(server.tuning, assignment));
    TRY(admit_server(admin, options.directory, server));
    return print(
        fmt::format("The cluster admits {0}. Its folder, {1}, holds a secret key.\n"
                    "Move it to its host, check the directories in its settings.toml, give it the same [tuning] as\n"
                    "the other {2}, and run there:\n"
                    "  gabion init server FOLDER/settings.toml\n"
                    "  gabion {3} FOLDER/settings.toml\n",
                    server.plan.name, shown((fs::path(options.directory) / server.plan.name).native()),
                    server.is_master ? "masters" : "chunk servers", server.is_master ? "metamaster" : "chunkserver"));
}

}  // namespace gabion::cli
