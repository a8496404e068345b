// The arguments of the commands that work on files.
#include "cli/commands/admin_commands.h"
#include "cli/support/paths.h"
#include "cli/support/reports.h"
#include "cli/syntax/grammar.h"
#include "fuse/mount.h"

namespace gabion::cli {
namespace {

using config::Unit;

template <class Path>
Command::Take into_path(Path& target) {
    return into(target, [](const std::string& text) { return Result<std::string>(text); });
}

void add_mount_arguments(Command command, fuse::MountOptions& options) {
    command.value("CONFIG", "FILE", "A client's settings file", into_path(options.config)).required();
    command.value("MOUNTPOINT", "DIR", "Where to mount", into_path(options.mountpoint)).required();
    const auto take = [&options](const std::string& text) -> Result<> {
        options.options.push_back(text);
        return {};
    };
    command.value("-o", "OPTIONS", "Mount options, such as ro,timeout=30", take).repeatable();
}

void define_mount(Grammar& grammar, const Command& top) {
    auto& options = grammar.keep<fuse::MountOptions>();
    Command mount =
        top.command("mount", "Mount the cluster, and return once it is mounted", [&] { return fuse::mount(options); });
    add_mount_arguments(mount, options);
    mount.flag("-f,--foreground", options.foreground, "Serve from this process, and log to standard error");
    mount.value("--log", "FILE", "Where a mount in the background logs", into_path(options.log_file));
    mount.value("--pid-file", "FILE", "Receives the id of the serving process", into_path(options.pid_file));
}

void define_list(Grammar& grammar, const Command& top) {
    auto& options = grammar.keep<ListOptions>();
    Command ls = grammar.add(top, "ls", "List directories", list, options);
    ls.words("PATH", options.paths, "The root by default");
    ls.flag("-l,--long", options.long_form, "Show mode, owner, size and time");
    add_json(ls, options.json);
}

void define_stat(Grammar& grammar, const Command& top) {
    auto& options = grammar.keep<StatOptions>();
    Command stat =
        grammar.add_connected(top, "stat", "Show a file's attributes, chunks and replicas", [&]() -> Result<> {
            FileReport file;
            TRY(grammar.with_client([&](const Context& context) -> Result<> {
                file = TRY(report_on(context.client, options.path, last_name(options.path)));
                return {};
            }));
            return grammar.with_admin([&](Admin& admin) { return show_stat(admin, file, options); });
        });
    stat.word("PATH", options.path, "A link is shown itself").required();
    add_number(stat, "--from", options.from, {Unit::bytes, 0, max_file_size}, "Show the chunks from this offset on");
    add_number(stat, "--limit", options.limit, {Unit::count, 1, 1'000'000}, "How many chunks to show (20)");
    add_json(stat, options.json);
}

void add_sources_and_target(Command command, Paths& paths) {
    command.words("PATHS", paths, "SOURCE... TARGET").at_least(2);
}

void define_changes(Grammar& grammar, const Command& top) {
    auto& make = grammar.keep<MakeDirectoryOptions>();
    Command mkdir = grammar.add(top, "mkdir", "Make directories", make_directories, make);
    mkdir.words("PATH", make.paths, "What to make").required();
    mkdir.flag("-p,--parents", make.parents, "Make missing parents too, and accept a directory that exists");

    auto& paths = grammar.keep<Paths>();
    add_sources_and_target(grammar.add(top, "mv", "Rename, or move into a directory", move_paths, paths), paths);

    auto& remove = grammar.keep<RemoveOptions>();
    Command rm = grammar.add(top, "rm", "Remove files", remove_paths, remove);
    rm.words("PATH", remove.paths, "What to remove").required();
    rm.flag("-r,-R,--recursive", remove.recursive, "Remove directories with all they hold");
    rm.flag("-f,--force", remove.force, "Accept a path that is missing");
}

void define_copies(Grammar& grammar, const Command& top) {
    auto& options = grammar.keep<CopiesOptions>();
    Command command = grammar.add(top, "copies", "Show or set the number of copies", copies, options);
    command.word("PATH", options.path, "A file, or a directory for what is made in it later").required();
    add_number(command, "N", options.wanted, {Unit::count, 1, 5}, "1 to 5");
    add_json(command, options.json);
}

void define_transfers(Grammar& grammar, const Command& top) {
    auto& paths = grammar.keep<Paths>();
    for (Command command :
         {grammar.add(top, "put", "Copy files and trees into the cluster; - is standard input", put, paths),
          grammar.add(top, "get", "Copy files and trees out of the cluster; - is standard output", get, paths)}) {
        add_sources_and_target(command, paths);
        command.flag("-r,-R,--recursive", grammar.keep<bool>(), "Changes nothing: trees are always copied");
    }
    grammar.add(top, "cat", "Print files", cat, paths).words("PATH", paths, "What to print").required();
}

void define_tail(Grammar& grammar, const Command& top) {
    auto& options = grammar.keep<TailOptions>();
    Command last = grammar.add(top, "tail", "Print the end of a file, and follow it as it grows", tail, options);
    last.word("PATH", options.path, "What to print").required();
    last.value("-n,--lines", "N", "The last N lines (10), or with +N, all from line N",
               into(options.lines, [&options](const std::string& text) {
                   options.from_start = text.starts_with('+');
                   return config::parse_number(text.substr(options.from_start ? 1 : 0), {Unit::count, 0, max_count});
               }));
    last.flag("-f,--follow", options.follow, "Go on printing what is appended");
}

void define_append(Grammar& grammar, const Command& top) {
    auto& options = grammar.keep<AppendOptions>();
    Command lines = grammar.add(top, "append", "Append each line of standard input as one record", append, options);
    lines.word("PATH", options.path, "Created if it is missing").required();
    lines.flag("--offsets", options.offsets, "Print each record's offset once it is acknowledged");
}

}  // namespace

void define_file_commands(Grammar& grammar, const Command& top) {
    for (const auto define : {define_mount, define_list, define_stat, define_changes, define_copies, define_transfers,
                              define_tail, define_append}) {
        define(grammar, top);
    }
}

Action define_mount_helper(Grammar& grammar, Command top) {
    auto& options = grammar.keep<fuse::MountOptions>();
    auto& dry_run = grammar.keep<bool>();
    add_mount_arguments(top, options);
    top.flag("-f", dry_run, "Check the settings file, and mount nothing");
    top.flag("-s,-n,-v", grammar.keep<bool>(), "Ignored");
    top.word("-t", grammar.keep<std::string>(), "Ignored");
    return [&]() -> Result<> {
        if (!dry_run) return fuse::mount(options);
        TRY(load_client_config(options.config));
        return {};
    };
}

}  // namespace gabion::cli
