#include <algorithm>
#include <map>

#include "cli/commands/admin_commands.h"
#include "cli/support/output.h"
#include "cli/support/reports.h"
#include "common/base/wording.h"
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

bool is_listed(const ClusterStatus& status, const std::string& node) {
    return std::ranges::count(status.masters, node, &MasterStatus::name) > 0 ||
           std::ranges::count(status.notices, node, &Problem::subject) > 0 ||
           std::ranges::any_of(status.disks, [&](const DiskStatus& disk) { return is_part_of(disk, node); });
}

bool has_disk(const ClusterStatus& status, const std::string& node, bool draining) {
    return std::ranges::any_of(
        status.disks, [&](const DiskStatus& disk) { return is_part_of(disk, node) && disk.draining == draining; });
}

bool is_blocked(const ClusterStatus& status) { return status.repair.blocked >= status.chunks_to_repair; }

std::unexpected<Error> stuck(const ClusterStatus& status, const std::string& node, std::uint64_t left) {
    return fail(Errc::no_space,
                "{1} on {0} {2}: each needs a chunk server that is up, has room and lacks that chunk. {0} goes on "
                "draining; see `gabion status`, add a server, lower `gabion copies`, or run `gabion node drain {0} "
                "--undo`",
                node, counted(left, "replica"), is_blocked(status) ? "cannot move" : "did not move in time");
}

Result<> tell(const NodeChange& change, bool json, std::string_view otherwise) {
    return print(json ? to_json(change) : otherwise);
}

Task<Result<>> await_empty(Admin& admin, const std::string& node) {
    const Loop& loop = admin.env().loop;
    JobProgress progress;
    std::uint64_t most = 0;
    std::uint64_t before = 0;
    for (Instant progressed = loop.now();; co_await sleep_until(loop.after(look_period))) {
        const ClusterStatus status = CO_TRY(co_await admin.call(GetStatus{}));
        if (has_disk(status, node, false)) co_return fail(Errc::closed, "{} has been put back in service", node);
        const std::uint64_t left = replicas_left(status, node);
        if (std::exchange(before, left) != left) progressed = loop.now();
        const Duration still = loop.now() - progressed;
        if (status.chunks_to_repair == 0 || (left == 0 && still >= settling_time)) co_return {};
        if (left > 0 && still >= (is_blocked(status) ? settling_time : admin.timeout())) {
            co_return stuck(status, node, left);
        }
        most = std::max(most, left);
        progress.show(fmt::format("Draining {}: {} of {} moved{}", node, most - left, counted(most, "replica"),
                                  pace_of(status.repair, left)));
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
    if (owner != cluster || found.name != server.plan.name || found.addresses != server.plan.addresses) {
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
    const ClusterStatus before = TRY(admin.ask(GetStatus{}));
    const auto end_as = [&](std::string_view state, std::string_view text) {
        return tell({options.name, state, has_disk(before, options.name, options.undo)}, options.json, text);
    };
    TRY(admin.ask(ChangeNode{options.name, options.undo ? NodeAction::undrain : NodeAction::drain}));
    if (options.undo) return end_as("serving", fmt::format("{} is back in service\n", name));
    if (!is_listed(before, options.name)) return end_as("removed", fmt::format("{} is removed already\n", name));
    if (before.health != Health::unavailable && TRY(admin.ask(GetStatus{})).health == Health::unavailable) {
        complain(
            fmt::format("without {0}, too few chunk servers are in service, and writes now wait; add one, or run "
                        "`gabion node drain --undo {0}`",
                        shell_quoted(options.name)));
    }
    if (options.no_wait)
        return end_as("draining", fmt::format("{} is draining; `gabion node list` shows what is left\n", name));
    TRY(admin.run(await_empty(admin, options.name)));
    return end_as("drained", fmt::format("{} is empty. To take it out for good: gabion node remove {}\n", name,
                                         shell_quoted(name)));
}

Result<> remove_node(Admin& admin, const NodeOptions& options) {
    const bool was_listed = is_listed(TRY(admin.ask(GetStatus{})), options.name);
    TRY(admin.ask(ChangeNode{options.name, NodeAction::remove}));
    return tell({options.name, "removed", was_listed}, options.json, shown(options.name) + " is removed\n");
}

Result<> ok_to_stop(Admin& admin, const NodeOptions& options) {
    const StopVerdict verdict{TRY(admin.ask(OkToStop{options.names}))};
    TRY(print(options.json ? to_json(verdict) : to_text(verdict)));
    if (verdict.reasons.empty()) return {};
    return fail(Errc::unavailable, "it is not safe to stop {} now", fmt::join(options.names, ", "));
}

std::unexpected<Error> abandon_admission(const fs::path& folder, bool is_new, const Error& error) {
    if (error.code == Errc::timed_out || error.code == Errc::outcome_unknown)
        return fail(Errc::outcome_unknown, "{}; keep {}, and run the same command again", error.message,
                    folder.native());
    if (is_new) remove_all(folder);
    return std::unexpected(error);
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
    if (!admitted) return abandon_admission(file.parent_path(), is_new, admitted.error());
    return {};
}

Result<> add_node(Admin& admin, const AddOptions& options) {
    NewServer server = options.server;
    const std::string& name = server.plan.name;
    const ClusterStatus before = TRY(admin.ask(GetStatus{}));
    NodeChange change{name, "admitted", !is_listed(before, name)};
    if (options.key) {
        if (server.is_master && server.plan.addresses.size() != 1)
            return fail(Errc::invalid_argument, "a master has one address");
        if (change.changed) TRY(check_unused(before, server));
        TRY(admin.ask(AddNode{name, server.is_master, server.is_master ? server.plan.addresses[0] : "", *options.key}));
        return tell(change, options.json, fmt::format("The cluster admits {}\n", name));
    }
    for (const std::string& assignment : options.settings) TRY(config::apply_setting(server.tuning, assignment));
    TRY(admit_server(admin, options.directory, server));
    change.folder = fs::path(options.directory) / name;
    return tell(
        change, options.json,
        fmt::format("The cluster admits {0}. Its folder, {1}, holds a secret key.\n"
                    "Move it to its host, check the directories in its settings.toml, give it the same [tuning] as\n"
                    "the other {2}, and run there:\n"
                    "  gabion init server FOLDER/settings.toml\n"
                    "  gabion {3} FOLDER/settings.toml\n",
                    name, shown(change.folder), server.is_master ? "masters" : "chunk servers",
                    server.is_master ? "metamaster" : "chunkserver"));
}

}  // namespace gabion::cli
