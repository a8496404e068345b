// The arguments of the commands that create, run and look after a cluster.
#include "cli/commands/admin_commands.h"
#include "cli/commands/keys.h"
#include "cli/local/local.h"
#include "cli/monitor/credentials.h"
#include "cli/syntax/grammar.h"
#include "common/config/tuning.h"

namespace gabion::cli {
namespace {

using config::Unit;

Option add_settings(Command command, std::vector<std::string>& settings) {
    const std::string help = fmt::format("Change a setting: {}", fmt::join(names_of(config::tuning_knobs()), ", "));
    const auto take = [&settings](const std::string& text) {
        settings.push_back(text);
        Tuning trial;
        return config::apply_setting(trial, text);
    };
    return command.value("--set", "NAME=VALUE", help, take).repeatable();
}

void add_servers(Command command, const std::string& name, std::vector<ServerPlan>& group, const std::string& help) {
    const auto take = [&group](const std::string& text) -> Result<> {
        group.push_back(TRY(parse_server_plan(text)));
        return {};
    };
    command.value(name, "NAME=HOST:PORT", help, take).repeatable().required();
}

void define_local(Grammar& grammar, const Command& top) {
    auto& directory = grammar.keep<std::string>();
    auto& options = grammar.keep<LocalOptions>();
    const Command local = top.family("local", "Start or stop a whole cluster in one directory of this machine");
    Command up =
        local.command("up", "Create the cluster if need be, start what is not running, and mount it on DIR/mnt",
                      [&] { return local_up(directory, options); });
    up.check([&]() -> Result<> {
        if (options.masters) TRY(in_context("--masters", config::check_master_count(*options.masters)));
        return {};
    });
    add_number(up, "--masters", options.masters, {Unit::count, 0, 99}, "1, 3 or 5 (3)");
    add_number(up, "--chunkservers", options.chunk_servers, {Unit::count, 1, 64},
               "How many chunk servers (3). More than it has are added");
    add_number(up, "--capacity", options.capacity, config::disk_capacities, "The most that each chunk server stores");
    add_settings(up, options.settings);
    const Command down =
        local.command("down", "Unmount and stop; keep the data", [&] { return local_down(directory); });
    for (Command command : {up, down}) command.word("DIR", directory, "The cluster's directory").required();
}

/// A command that takes a server's settings file.
Command add_for_server(Grammar& grammar, const Command& parent, const std::string& name, const std::string& help,
                       const std::function<Result<>(const std::filesystem::path&)>& action) {
    std::string& file = grammar.config();
    Command command = parent.command(name, help, [&file, action] { return action(file); });
    command.check([&file]() -> Result<> {
        if (file.empty()) return fail(Errc::invalid_argument, "FILE is required");
        return {};
    });
    command.word("FILE,--config", file, "The server's settings file").type("FILE");
    return command;
}

void define_init_cluster(Grammar& grammar, const Command& init) {
    auto& directory = grammar.keep<std::string>();
    auto& plan = grammar.keep<ClusterPlan>();
    Command cluster = init.command("cluster", "Step 1, once: write keys and settings files to DIR",
                                   [&] { return init_cluster(directory, plan); });
    cluster.check([&] { return in_context("init cluster", check_plan(plan)); });
    cluster.word("DIR", directory, "Gets a folder for each server, the admin and a client").required();
    add_servers(cluster, "--master", plan.masters, "Give 1, 3 or 5 of these");
    add_servers(cluster, "--chunkserver", plan.chunk_servers,
                "Give one for each chunk server. For more disks, add addresses after commas");
    add_number(cluster, "--capacity", plan.capacity, config::disk_capacities, "The most that each disk stores");
    add_settings(cluster, plan.settings);
}

void define_init(Grammar& grammar, const Command& top) {
    const Command init = top.family("init", "Create a cluster that runs on several machines");
    define_init_cluster(grammar, init);

    auto& stamp = grammar.keep<StampOptions>();
    Command server = add_for_server(grammar, init, "server", "Step 2, on each server's host: stamp its directories",
                                    [&](const auto& file) { return init_server(file, stamp); });
    server.flag("--check", stamp.check, "Only check the settings and the key");
    server.flag("--if-needed", stamp.if_needed, "Succeed also if all are stamped already");
    add_json(server, stamp.json);

    auto& hosts = grammar.keep<std::vector<std::string>>();
    auto& json = grammar.keep<bool>();
    Command http =
        add_for_server(grammar, init, "http", "Make the token and certificate for a server's status page and metrics",
                       [&](const auto& file) { return init_http(file, hosts, json); });
    const auto add_host = [&](const std::string& host) -> Result<> {
        hosts.push_back(host);
        return {};
    };
    http.value("--name", "HOST", "A further name or address for the certificate", add_host).repeatable();
    add_json(http, json);

    auto& seed = grammar.keep<SeedOptions>();
    Command keys = init.command("keys", "Derive a cluster's id and keys from one secret file, and print them as JSON",
                                [&] { return init_keys(seed); });
    keys.word("SEED", seed.file, "The secret file").type("FILE").required();
    keys.words("NAME", seed.names, "Whose keys");
    keys.flag("--create", seed.create, "Make SEED if it is missing");
    keys.flag("--secrets", seed.secrets, "Also print the secret keys and the token");
}

void define_watching(Grammar& grammar, const Command& top) {
    auto& options = grammar.keep<StatusOptions>();
    Command status = grammar.add_configured(top, "status", "Show the cluster's health, and what to do about it",
                                            [&] { return show_status(grammar.config(), options); });
    add_seconds(status, "--wait", options.wait, config::durations(0s, 365 * 24h),
                "Wait this long for the health to be ok, and fail if it is not");
    status.flag("--all", options.all, "Show every warning and server, however long that gets");
    add_json(status, options.json);

    auto& wanted = grammar.keep<ClientsOptions>();
    Command clients = grammar.add(top, "clients", "Show who is connected, and what they hold", list_clients, wanted);
    add_number(clients, "ID", wanted.id, {Unit::count, 1, max_count}, "Show only this client, with all that it holds");
    clients.flag("--all", wanted.all, "Show all that each holds, and not only the first ten");
    add_json(clients, wanted.json);
}

void define_node_add(Grammar& grammar, const Command& node) {
    auto& options = grammar.keep<AddOptions>();
    Command add = grammar.add(node, "add", "Write a new server's key and settings, and admit it", add_node, options);
    const Option directory = add.word("DIR", options.directory, "Gets a folder for the server");
    const Option key = add.value("--public-key", "KEY", "In place of DIR: admit a key that was made elsewhere",
                                 into(options.key, parse_public_key))
                           .excludes(directory);
    Command kind = add.one_of("Server");
    for (const bool is_master : {true, false}) {
        kind.value(is_master ? "--master" : "--chunkserver", "NAME=HOST:PORT",
                   is_master ? "A master" : "A chunk server. For more disks, add addresses after commas",
                   [&options, is_master](const std::string& text) {
                       options.server.is_master = is_master;
                       return into(options.server.plan, parse_server_plan)(text);
                   });
    }
    add_number(add, "--capacity", options.server.capacity, config::disk_capacities, "The most that each disk stores")
        .excludes(key);
    add_settings(add, options.settings).excludes(key);
    add_json(add, options.json);
    add.check([&options]() -> Result<> {
        if (options.key || !options.directory.empty()) return {};
        return fail(Errc::invalid_argument, "DIR or --public-key is required");
    });
}

void define_nodes(Grammar& grammar, const Command& top) {
    auto& options = grammar.keep<NodeOptions>();
    const Command node = top.family("node", "List, add, drain and remove servers");
    const std::string what = "A server's name, or the address of one disk";
    const Command list = grammar.add(node, "list", "List the masters and the disks", list_nodes, options);
    define_node_add(grammar, node);

    Command drain = grammar.add(node, "drain", "Move its replicas elsewhere, and wait for that", drain_node, options);
    drain.word("NAME", options.name, what).required();
    const Option undo = drain.flag("--undo", options.undo, "Put it back in service");
    drain.flag("--no-wait", options.no_wait, "Return once the draining has begun").excludes(undo);

    Command remove = grammar.add(node, "remove", "Take out a master, or a chunk server that is drained or dead",
                                 remove_node, options);
    remove.word("NAME", options.name, what).required();

    Command stop =
        grammar.add(node, "ok-to-stop", "Fail, with the reasons, unless all can be stopped now", ok_to_stop, options);
    stop.words("NAME", options.names, what).required();
    for (const Command& command : {list, drain, remove, stop}) add_json(command, options.json);
}

void define_keys(Grammar& grammar, const Command& top) {
    auto& options = grammar.keep<KeyOptions>();
    const Command key = top.family("key", "Admit, list and revoke the keys of clients and admins");
    Command add = grammar.add(key, "add", "Write a new key and its settings, and admit it", add_key, options);
    add.word("DIR", options.folder, "Gets a folder for the key").required();
    const Option directory = add.word("--directory", options.directory, "The directory that it sees as /").type("PATH");
    const Option read_only = add.flag("--read-only", options.read_only, "It may change nothing");
    add.flag("--admin", options.admin, "It may look after the cluster").excludes(directory).excludes(read_only);
    const Command list = grammar.add(key, "list", "List the keys, and what each may do", list_keys, options);
    const Command revoke = grammar.add(key, "revoke", "Shut a key out for good", revoke_key, options);
    for (Command command : {add, revoke}) command.word("NAME", options.name, "The key's name").required();
    for (const Command& command : {add, list, revoke}) add_json(command, options.json);
}

void define_fsck(Grammar& grammar, const Command& top) {
    auto& options = grammar.keep<FsckOptions>();
    Command check = grammar.add(top, "fsck", "Check names and replicas, and name the damaged files", fsck, options);
    check.word("PATH", options.path, "The root by default");
    add_json(check, options.json);
}

void define_bench(Grammar& grammar, const Command& top) {
    auto& options = grammar.keep<BenchOptions>();
    const Command bench = grammar.add(top.family("bench", "Measure the cluster"), "append",
                                      "Append records to a scratch file", bench_append, options);
    add_number(bench, "--size", options.size, {Unit::bytes, 1, max_record_size}, "Of each record (1024)");
    add_number(bench, "--in-flight", options.in_flight, {Unit::count, 1, 1'000'000},
               "Records submitted and not yet acknowledged (1024)");
    add_seconds(bench, "--seconds", options.length, timeouts, "How long to run (5)");
    add_json(bench, options.json);
}

}  // namespace

void define_cluster_commands(Grammar& grammar, const Command& top) {
    define_local(grammar, top);
    define_init(grammar, top);
    add_for_server(grammar, top, "metamaster", "Run a master", run_master);
    add_for_server(grammar, top, "chunkserver", "Run a chunk server", run_chunk_server);
    define_watching(grammar, top);
    define_nodes(grammar, top);
    define_keys(grammar, top);
    define_fsck(grammar, top);
    define_bench(grammar, top);
}

}  // namespace gabion::cli
