// The one file that includes CLI11, which is slow to compile.
#include "cli/arguments.h"

#include <CLI/CLI.hpp>
#include <cstdlib>

#include "cli/commands/admin_commands.h"
#include "cli/commands/client_commands.h"
#include "cli/commands/cluster_commands.h"
#include "cli/local/local.h"
#include "cli/support/output.h"
#include "cli/support/paths.h"
#include "common/config/tuning.h"
#include "fuse/mount.h"

namespace gabion::cli {
namespace {

using config::Range;
using config::Unit;

constexpr Range timeouts = config::durations(1ms, 365 * 24h);

/// The value of an argument that parsed. Anything else is wrong usage.
template <class T>
T accepted(const std::string& option, Result<T> parsed) {
    if (!parsed) throw CLI::ValidationError(option, parsed.error().message);
    return *std::move(parsed);
}

CLI::Option* add_text(CLI::App* command, const std::string& name, const std::string& type, const std::string& help,
                      const std::function<void(const std::string&)>& take) {
    return command->add_option(name, help)->type_name(type)->each(take);
}

CLI::Option* repeatable(CLI::Option* option) { return option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll); }

template <class Target>
void add_number(CLI::App* command, const std::string& name, Target& target, Range range, const std::string& help) {
    add_text(command, name, range.unit == Unit::bytes ? "SIZE" : "N", help,
             [=, &target](const std::string& text) { target = accepted(name, config::parse_number(text, range)); });
}

/// A bare number is seconds.
template <class Target>
void add_seconds(CLI::App* command, const std::string& name, Target& target, Range range, const std::string& help) {
    add_text(command, name, "SECONDS", help, [=, &target](const std::string& text) {
        const bool bare = text.find_first_not_of("0123456789.") == std::string::npos;
        target = Duration(accepted(name, config::parse_number(bare ? text + "s" : text, range)));
    });
}

void add_settings(CLI::App* command, std::vector<std::string>& settings) {
    const std::string help = fmt::format("Change a setting: {}", fmt::join(names_of(config::tuning_knobs()), ", "));
    repeatable(add_text(command, "--set", "NAME=VALUE", help, [&settings](const std::string& text) {
        Tuning trial;
        accepted("--set", config::apply_setting(trial, text));
        settings.push_back(text);
    }));
}

void add_servers(CLI::App* command, const std::string& name, std::vector<ServerPlan>& group, const std::string& help) {
    const auto take = [name, &group](const std::string& text) {
        group.push_back(accepted(name, parse_server_plan(text)));
    };
    repeatable(add_text(command, name, "NAME=HOST:PORT", help, take))->required();
}

void add_json(CLI::App* command, bool& json) { command->add_flag("--json", json, "Print JSON"); }

/// CLI11 reads "[a,b]" as a list, and "++" as the end of a command, but here they are names. A NUL at the end, which no
/// real argument has, hides them from it.
void disguise(std::string& word) {
    if ((word.starts_with('[') && word.ends_with(']')) || word == "++" || word == "{}") word += '\0';
}

void undisguise_all(CLI::App* command) {
    for (CLI::Option* option : command->get_options()) {
        option->transform([](const std::string& word) { return word.substr(0, word.find('\0')); });
    }
    for (CLI::App* below : command->get_subcommands({})) undisguise_all(below);
}

class CommandLine {
public:
    void define_gabion() {
        app_.description("Gabion: a distributed file system with exact record append.");
        app_.footer(
            "`gabion COMMAND --help` tells more. To try it: gabion local up DIR\n"
            "Exit status: 0 done, 1 failed, 2 wrong usage.");
        app_.set_version_flag("--version", "gabion " GABION_VERSION);
        app_.require_subcommand(0, 1);
        add_config(&app_);
        group_ = "Clusters";
        define_local();
        define_init();
        define_server("metamaster", "Run a master", run_master);
        define_server("chunkserver", "Run a chunk server", run_chunk_server);
        define_status();
        define_nodes();
        define_fsck();
        define_bench();
        group_ = "Files";
        define_mount();
        define_listing();
        define_changes();
        define_copies();
        define_transfers();
        define_tail_and_append();
    }

    /// What mount(8) passes to its helpers. There, -f asks for a dry run.
    void define_mount_helper() {
        app_.description("Mount a Gabion cluster, for mount(8) and /etc/fstab.");
        add_mount_arguments(&app_);
        app_.add_flag("-f", dry_run_, "Check the settings file, and mount nothing");
        app_.add_flag("-s,-n,-v")->description("Ignored");
        app_.add_option("-t", "Ignored");
        action_ = [this]() -> Result<> {
            if (!dry_run_) return fuse::mount(mount_);
            TRY(load_client_config(mount_.config));
            return {};
        };
    }

    Exit run(std::vector<std::string> arguments) {
        std::ranges::for_each(arguments, disguise);
        std::ranges::reverse(arguments);
        undisguise_all(&app_);
        try {
            app_.parse(arguments);
            if (!action_) throw CLI::RequiredError("A command");
        } catch (const CLI::ParseError& error) {
            return app_.exit(error) == 0 ? Exit::done : Exit::wrong_usage;
        }
        const Result<> outcome = action_();
        if (!outcome) complain(outcome.error().message);
        return outcome ? Exit::done : Exit::failed;
    }

private:
    using Action = std::function<Result<>()>;

    CLI::App* add_family(const std::string& name, const std::string& help) {
        return app_.add_subcommand(name, help)->group(group_)->footer("")->require_subcommand(1);
    }

    /// `check` runs once the whole line is parsed, and may throw for wrong usage.
    CLI::App* add_command(
        CLI::App* parent, const std::string& name, const std::string& help, const Action& action,
        const std::function<void()>& check = [] {}) {
        CLI::App* command = parent->add_subcommand(name, help)->footer("");
        if (parent == &app_) command->group(group_);
        return command->callback([this, action, check] {
            check();
            action_ = action;
        });
    }

    void add_config(CLI::App* command) {
        command->add_option("--config", config_, "The settings file (for clients, $GABION_CONFIG by default)")
            ->type_name("FILE");
    }

    CLI::App* add_configured(CLI::App* parent, const std::string& name, const std::string& help, const Action& action) {
        CLI::App* command = add_command(parent, name, help, action, [this] {
            const char* from_environment = std::getenv("GABION_CONFIG");  // NOLINT(concurrency-mt-unsafe)
            if (config_.empty() && from_environment != nullptr) config_ = from_environment;
            if (config_.empty()) {
                throw CLI::ValidationError(
                    "Name a cluster with --config FILE or GABION_CONFIG. For a local one: . DIR/env");
            }
        });
        add_config(command);
        return command;
    }

    template <class Options>
    CLI::App* add_client(const std::string& name, const std::string& help,
                         Result<> (*command)(const Context&, const Options&), const Options& options,
                         CLI::App* parent = nullptr) {
        CLI::App* added = add_configured(parent != nullptr ? parent : &app_, name, help, [this, command, &options] {
            return with_client([&](const Context& context) { return command(context, options); });
        });
        return with_timeout(added);
    }

    template <class Options>
    CLI::App* add_admin(CLI::App* parent, const std::string& name, const std::string& help,
                        Result<> (*command)(Admin&, const Options&), const Options& options) {
        return with_timeout(add_configured(parent, name, help, [this, command, &options]() -> Result<> {
            const auto admin = TRY(Admin::connect(config_, client_.timeout, client_.connect_timeout));
            return command(*admin, options);
        }));
    }

    CLI::App* with_timeout(CLI::App* command) {
        add_seconds(command, "--timeout", client_.timeout, timeouts, "How long each step waits for the cluster (60)");
        return command;
    }

    Result<> with_client(const std::function<Result<>(const Context&)>& command) {
        const Interruption interruption;
        client_.connect_timeout = std::min(client_.connect_timeout, client_.timeout);
        const Client client = TRY(Client::connect(config_, client_));
        return command({client, interruption});
    }

    void define_local() {
        CLI::App* local = add_family("local", "Start or stop a whole cluster in one directory of this machine");
        CLI::App* up = add_command(
            local, "up", "Create the cluster if need be, start what is not running, and mount it on DIR/mnt",
            [this] { return local_up(directory_, local_); },
            [this] {
                if (local_.masters) accepted("--masters", config::check_master_count(*local_.masters));
            });
        add_number(up, "--masters", local_.masters, {Unit::count, 0, 99}, "1, 3 or 5 (3)");
        add_number(up, "--chunkservers", local_.chunk_servers, {Unit::count, 1, 64},
                   "How many chunk servers (3). More than it has are added");
        add_number(up, "--capacity", local_.capacity, config::disk_capacities,
                   "The most that each chunk server stores");
        add_settings(up, local_.settings);
        CLI::App* down =
            add_command(local, "down", "Unmount and stop; keep the data", [this] { return local_down(directory_); });
        for (CLI::App* command : {up, down})
            command->add_option("DIR", directory_, "The cluster's directory")->required();
    }

    void define_init() {
        CLI::App* init = add_family("init", "Create a cluster that runs on several machines");
        CLI::App* cluster = add_command(
            init, "cluster", "Step 1, once: write keys and settings files to DIR",
            [this] { return init_cluster(directory_, plan_); },
            [this] { accepted("init cluster", check_plan(plan_)); });
        cluster->add_option("DIR", directory_, "Gets a folder for each server, the admin and a client")->required();
        add_servers(cluster, "--master", plan_.masters, "Give 1, 3 or 5 of these");
        add_servers(cluster, "--chunkserver", plan_.chunk_servers,
                    "Give one for each chunk server. For more disks, add addresses after commas");
        add_number(cluster, "--capacity", plan_.capacity, config::disk_capacities, "The most that each disk stores");
        add_settings(cluster, plan_.settings);
        define_server("server", "Step 2, on each server's host: stamp its directories", init_server, init);
    }

    void define_server(const std::string& name, const std::string& help,
                       Result<> (*command)(const std::filesystem::path&), CLI::App* parent = nullptr) {
        CLI::App* server = add_command(
            parent != nullptr ? parent : &app_, name, help, [this, command] { return command(config_); },
            [this] {
                if (config_.empty()) throw CLI::RequiredError("FILE");
            });
        server->add_option("FILE,--config", config_, "The server's settings file");
    }

    void define_status() {
        CLI::App* status = add_configured(&app_, "status", "Show the cluster's health and servers",
                                          [this] { return show_status(config_, status_); });
        add_seconds(status, "--wait", status_.wait, config::durations(0s, 365 * 24h),
                    "Wait this long for the health to be ok, and fail if it is not");
        add_json(status, status_.json);
    }

    void define_nodes() {
        CLI::App* node = add_family("node", "List, add, drain and remove servers");
        add_json(add_admin(node, "list", "List the masters and the disks", list_nodes, node_), node_.json);
        define_node_add(node);
        const std::string what = "A server's name, or the address of one disk";

        CLI::App* drain = add_admin(node, "drain", "Move its replicas elsewhere, and wait for that", drain_node, node_);
        drain->add_option("NAME", node_.name, what)->required();
        CLI::Option* undo = drain->add_flag("--undo", node_.undo, "Put it back in service");
        drain->add_flag("--no-wait", node_.no_wait, "Return once the draining has begun")->excludes(undo);

        add_admin(node, "remove", "Take out a master, or a chunk server that is drained or dead", remove_node, node_)
            ->add_option("NAME", node_.name, what)
            ->required();

        CLI::App* stop =
            add_admin(node, "ok-to-stop", "Fail, with the reasons, unless all can be stopped now", ok_to_stop, node_);
        stop->add_option("NAME", node_.names, what)->required();
        add_json(stop, node_.json);
    }

    void define_node_add(CLI::App* node) {
        CLI::App* add = add_admin(node, "add", "Write a new server's key and settings, and admit it", add_node, add_);
        add->add_option("DIR", add_.directory, "Gets a folder for the server")->required();
        CLI::App* kind = add->add_option_group("Server")->require_option(1);
        for (const bool is_master : {true, false}) {
            const std::string name = is_master ? "--master" : "--chunkserver";
            add_text(kind, name, "NAME=HOST:PORT",
                     is_master ? "A master" : "A chunk server. For more disks, add addresses after commas",
                     [this, name, is_master](const std::string& text) {
                         add_.server.plan = accepted(name, parse_server_plan(text));
                         add_.server.is_master = is_master;
                     });
        }
        add_number(add, "--capacity", add_.server.capacity, config::disk_capacities, "The most that each disk stores");
        add_settings(add, add_.settings);
    }

    void define_fsck() {
        CLI::App* check = add_admin(&app_, "fsck", "Check names and replicas, and name the damaged files", fsck, fsck_);
        check->add_option("PATH", fsck_.path, "The root by default");
        add_json(check, fsck_.json);
    }

    void define_copies() {
        CLI::App* command = add_client("copies", "Show or set the number of copies", copies, copies_);
        command->add_option("PATH", copies_.path, "A file, or a directory for what is made in it later")->required();
        add_number(command, "N", copies_.wanted, {Unit::count, 1, 5}, "1 to 5");
        add_json(command, copies_.json);
    }

    void define_bench() {
        CLI::App* bench = add_client("append", "Append records to a scratch file", bench_append, bench_,
                                     add_family("bench", "Measure the cluster"));
        add_number(bench, "--size", bench_.size, {Unit::bytes, 1, max_record_size}, "Of each record (1024)");
        add_number(bench, "--in-flight", bench_.in_flight, {Unit::count, 1, 1'000'000},
                   "Records submitted and not yet acknowledged (1024)");
        add_seconds(bench, "--seconds", bench_.length, timeouts, "How long to run (5)");
        add_json(bench, bench_.json);
    }

    void add_mount_arguments(CLI::App* command) {
        add_text(command, "CONFIG", "FILE", "A client's settings file", [this](const std::string& text) {
            mount_.config = text;
        })->required();
        add_text(command, "MOUNTPOINT", "DIR", "Where to mount", [this](const std::string& text) {
            mount_.mountpoint = text;
        })->required();
        repeatable(add_text(command, "-o", "OPTIONS", "Mount options, such as ro,timeout=30",
                            [this](const std::string& text) { mount_.options.push_back(text); }));
    }

    void define_mount() {
        CLI::App* mount = add_command(&app_, "mount", "Mount the cluster, and return once it is mounted",
                                      [this] { return fuse::mount(mount_); });
        add_mount_arguments(mount);
        mount->add_flag("-f,--foreground", mount_.foreground, "Serve from this process, and log to standard error");
        add_text(mount, "--log", "FILE", "Where a mount in the background logs",
                 [this](const std::string& text) { mount_.log_file = text; });
        add_text(mount, "--pid-file", "FILE", "Receives the id of the serving process",
                 [this](const std::string& text) { mount_.pid_file = text; });
    }

    void define_listing() {
        CLI::App* ls = add_client("ls", "List directories", list, list_);
        ls->add_option("PATH", list_.paths, "The root by default");
        ls->add_flag("-l,--long", list_.long_form, "Show mode, owner, size and time");
        add_json(ls, list_.json);

        CLI::App* stat = add_client("stat", "Show a file's attributes", show_stat, stat_);
        stat->add_option("PATH", stat_.path, "A link is shown itself")->required();
        add_json(stat, stat_.json);
    }

    void define_changes() {
        CLI::App* mkdir = add_client("mkdir", "Make directories", make_directories, make_);
        mkdir->add_option("PATH", make_.paths, "What to make")->required();
        mkdir->add_flag("-p,--parents", make_.parents, "Make missing parents too, and accept a directory that exists");

        add_sources_and_target(add_client("mv", "Rename, or move into a directory", move_paths, paths_));

        CLI::App* rm = add_client("rm", "Remove files", remove_paths, remove_);
        rm->add_option("PATH", remove_.paths, "What to remove")->required();
        rm->add_flag("-r,-R,--recursive", remove_.recursive, "Remove directories with all they hold");
        rm->add_flag("-f,--force", remove_.force, "Accept a path that is missing");
    }

    void add_sources_and_target(CLI::App* command) {
        command->add_option("PATHS", paths_, "SOURCE... TARGET")->required()->expected(2, -1);
    }

    void define_transfers() {
        for (CLI::App* command :
             {add_client("put", "Copy files and trees into the cluster; - is standard input", put, paths_),
              add_client("get", "Copy files and trees out of the cluster; - is standard output", get, paths_)}) {
            add_sources_and_target(command);
            command->add_flag("-r,-R,--recursive")->description("Changes nothing: trees are always copied");
        }
        add_client("cat", "Print files", cat, paths_)->add_option("PATH", paths_, "What to print")->required();
    }

    void define_tail_and_append() {
        CLI::App* last = add_client("tail", "Print the end of a file, and follow it as it grows", tail, tail_);
        last->add_option("PATH", tail_.path, "What to print")->required();
        add_text(last, "-n,--lines", "N", "The last N lines (10), or with +N, all from line N",
                 [this](const std::string& text) {
                     tail_.from_start = text.starts_with('+');
                     const Range counts{Unit::count, 0, std::uint64_t{1} << 53U};
                     tail_.lines = accepted("-n", config::parse_number(text.substr(tail_.from_start ? 1 : 0), counts));
                 });
        last->add_flag("-f,--follow", tail_.follow, "Go on printing what is appended");

        CLI::App* lines = add_client("append", "Append each line of standard input as one record", append, append_);
        lines->add_option("PATH", append_.path, "Created if it is missing")->required();
        lines->add_flag("--offsets", append_.offsets, "Print each record's offset once it is acknowledged");
    }

    CLI::App app_{"", "gabion"};
    std::string group_;  ///< The heading in --help for the commands being defined.
    Action action_;

    std::string config_;
    std::string directory_;
    Paths paths_;
    bool dry_run_ = false;
    ClientOptions client_;
    LocalOptions local_;
    ClusterPlan plan_;
    StatusOptions status_;
    NodeOptions node_;
    AddOptions add_;
    FsckOptions fsck_;
    CopiesOptions copies_;
    BenchOptions bench_;
    fuse::MountOptions mount_;
    ListOptions list_;
    StatOptions stat_;
    MakeDirectoryOptions make_;
    RemoveOptions remove_;
    TailOptions tail_;
    AppendOptions append_;
};

/// For type "gabion", mount(8) runs mount.gabion. For "fuse.gabion" it runs "gabion /SETTINGS MOUNTPOINT -o OPTIONS".
bool is_mount_helper(const std::vector<std::string>& words) {
    return last_name(words.front()).starts_with("mount.") || (words.size() > 2 && words[1].starts_with('/'));
}

}  // namespace

Exit run_command_line(std::vector<std::string> words) {
    CommandLine line;
    if (is_mount_helper(words)) {
        line.define_mount_helper();
    } else {
        line.define_gabion();
    }
    words.erase(words.begin());
    return line.run(std::move(words));
}

}  // namespace gabion::cli
