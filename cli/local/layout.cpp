#include "cli/local/layout.h"

#include <sys/file.h>

#include <sstream>

#include "cli/commands/admin_commands.h"
#include "cli/monitor/credentials.h"
#include "cli/support/output.h"
#include "common/config/text_file.h"
#include "common/config/tuning.h"

namespace gabion::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view finished_marker = "local-cluster";
constexpr std::string_view unfinished_marker = "local-cluster.unfinished";
constexpr std::uint64_t default_count = 3;
constexpr std::size_t ports_per_server = 2;

std::vector<std::string> numbered(std::string_view stem, std::uint64_t count) {
    std::vector<std::string> names;
    while (names.size() < count) names.push_back(fmt::format("{}{}", stem, names.size() + 1));
    return names;
}

std::string loopback(std::uint16_t port) { return fmt::format("127.0.0.1:{}", port); }

/// Takes its ports from the end of `ports`.
ServerPlan plan_server(const std::string& name, std::vector<std::uint16_t>& ports) {
    ServerPlan server{name, {loopback(ports.back())}, loopback(ports[ports.size() - ports_per_server])};
    ports.resize(ports.size() - ports_per_server);
    return server;
}

Result<ClusterPlan> plan_for(const LocalOptions& options) {
    const std::uint64_t masters = options.masters.value_or(default_count);
    const std::uint64_t chunk_servers = options.chunk_servers.value_or(default_count);
    std::vector<std::uint16_t> ports = TRY(free_loopback_ports(ports_per_server * (masters + chunk_servers)));
    const auto add = [&](std::vector<ServerPlan>& group, const std::vector<std::string>& names) {
        for (const std::string& name : names) group.push_back(plan_server(name, ports));
    };
    ClusterPlan plan{.settings = options.settings, .capacity = options.capacity.value_or(0)};
    add(plan.masters, numbered("master", masters));
    add(plan.chunk_servers, numbered("chunk", chunk_servers));
    TRY(check_plan(plan));
    return plan;
}

void adapt_steps(Problem& problem, const fs::path& root) {
    if (std::erase_if(problem.next, [](const NextStep& step) { return !step.command.starts_with("gabion "); }) == 0)
        return;
    std::vector<NextStep> steps;
    if (problem.kind != ProblemKind::disk_errors) {
        steps.push_back({"to start it", "gabion local up " + shell_quoted(root.native())});
    }
    if (!problem.subject.empty()) {
        steps.push_back({"to see why", "tail " + shell_quoted((root / problem.subject / "log").native())});
    }
    problem.next.insert(problem.next.begin(), steps.begin(), steps.end());
}

}  // namespace

void adapt_to_local(ClusterStatus& status, const fs::path& settings) {
    const fs::path root = absolute(settings).parent_path().parent_path();
    if (std::error_code unreadable; !exists(root / finished_marker, unreadable)) return;
    for (Problem& problem : status.problems) adapt_steps(problem, root);
    for (Problem& notice : status.notices) adapt_steps(notice, root);
}

Result<Layout> Layout::open_or_create(const fs::path& directory, const LocalOptions& options) {
    // Options that make no cluster must not leave a directory behind.
    if (!exists(directory)) {
        TRY(plan_for(options));
        create_directories(directory);
    }
    Layout layout = TRY(lock(directory));
    if (!exists(layout.root_ / finished_marker)) TRY(layout.create(options));
    TRY(layout.read_names());
    TRY(layout.check_matches(options));
    TRY(layout.write_extras());
    return layout;
}

Result<Layout> Layout::open(const fs::path& directory) {
    Layout layout = TRY(lock(directory));
    if (exists(layout.root_ / finished_marker)) {
        TRY(layout.read_names());
    } else if (!exists(layout.root_ / unfinished_marker)) {
        return fail(Errc::not_found, "{} holds no local cluster", directory.native());
    }
    return layout;
}

fs::path Layout::admin_settings() const { return settings_file(root_, admin_name); }

Result<std::string> Layout::status_url() const {
    const HttpConfig first = TRY(load_http_config(settings_file(root_, masters_.front())));
    return first.http.listen.empty() ? "" : url_of(first);
}

std::vector<Daemon> Layout::servers() const {
    std::vector<Daemon> daemons;
    for (const auto& [command, names] : {std::pair{"metamaster", &masters_}, {"chunkserver", &chunk_servers_}}) {
        for (const std::string& name : *names) daemons.push_back({root_ / name, {command, settings_file(root_, name)}});
    }
    return daemons;
}

Daemon Layout::mount() const {
    return {root_ / "mount", {"mount", settings_file(root_, client_name), mountpoint(), "--foreground"}};
}

Result<DiskSettings> Layout::disk_of(const std::string& name) const {
    return TRY(load_chunk_server_config(settings_file(root_, name))).disks[0].settings;
}

Result<std::string> Layout::add_chunk_server(Admin& admin) {
    std::string name = numbered("chunk", chunk_servers_.size() + 1).back();
    const fs::path file = settings_file(root_, name);
    const DiskSettings model = TRY(disk_of(chunk_servers_[0]));
    std::vector<std::uint16_t> ports = TRY(free_loopback_ports(ports_per_server));
    ServerPlan plan = plan_server(name, ports);
    if (exists(file)) {
        const HttpConfig begun = TRY(load_http_config(file));
        plan = {name, begun.addresses, begun.http.listen};
    }
    TRY(admit_server(admin, root_, {.plan = plan, .capacity = model.capacity, .tuning = model.tuning}));
    if (const auto stamped = stamp_server(file); !failed_with(stamped, Errc::exists)) TRY(stamped);
    chunk_servers_.push_back(name);
    TRY(config::write_text_file(root_ / finished_marker,
                                fmt::format("{}\n{}\n", fmt::join(masters_, "\n"), fmt::join(chunk_servers_, "\n"))));
    return name;
}

Result<Layout> Layout::lock(const fs::path& directory) {
    Descriptor folder = TRY(open_path(directory, O_RDONLY | O_DIRECTORY));
    if (::flock(folder.get(), LOCK_EX | LOCK_NB) != 0) {
        complain(fmt::format("waiting for another `gabion local` in {}", directory.native()));
        if (::flock(folder.get(), LOCK_EX) != 0) return cannot("lock", directory);
    }
    return Layout(canonical(directory), std::move(folder));
}

Result<> Layout::read_names() {
    std::istringstream words(TRY(config::read_text_file(root_ / finished_marker)));
    for (std::string name; words >> name;) (name.starts_with("master") ? masters_ : chunk_servers_).push_back(name);
    if (masters_.empty() || chunk_servers_.empty()) {
        return fail(Errc::malformed, "{} must list the cluster's servers", (root_ / finished_marker).native());
    }
    return {};
}

Result<> Layout::create(const LocalOptions& options) const {
    const fs::path marker = root_ / unfinished_marker;
    if (!exists(marker) && !is_empty(root_)) {
        return fail(Errc::not_empty, "{} is not empty, and holds no local cluster; choose a new directory",
                    root_.native());
    }
    const ClusterPlan plan = TRY(plan_for(options));
    TRY(open_path(marker, O_WRONLY | O_CREAT));
    TRY(discard_unfinished());

    std::vector<std::string> names;
    for (const auto* group : {&plan.masters, &plan.chunk_servers}) {
        for (const ServerPlan& server : *group) names.push_back(server.name);
    }
    TRY(config::write_text_file(marker, fmt::format("{}\n", fmt::join(names, "\n"))));
    TRY(write_cluster(root_, plan));
    for (const std::string& name : names) TRY(stamp_server(settings_file(root_, name)));
    rename(marker, root_ / finished_marker);
    return sync_name(root_ / finished_marker);
}

Result<> Layout::discard_unfinished() const {
    std::istringstream words(
        fmt::format("{} {} {}", admin_name, client_name, TRY(config::read_text_file(root_ / unfinished_marker))));
    for (std::string name; words >> name;) remove_all(root_ / TRY(config::parse_name(name)));
    return {};
}

Result<> Layout::check_matches(const LocalOptions& options) const {
    const auto differs = [&](std::string_view what) {
        return fail(Errc::exists,
                    "the cluster in {} was made with another {}; leave that out to start it as it is, or choose a new "
                    "directory",
                    root_.native(), what);
    };
    if (options.masters && options.masters != masters_.size()) return differs("--masters");
    if (options.chunk_servers && options.chunk_servers < chunk_servers_.size()) {
        return fail(Errc::exists, "the cluster in {} has {} chunk servers, and --chunkservers can only add to them",
                    root_.native(), chunk_servers_.size());
    }
    if (!options.capacity && options.settings.empty()) return {};

    const DiskSettings disk = TRY(disk_of(chunk_servers_[0]));
    if (options.capacity && options.capacity != disk.capacity) return differs("--capacity");
    Tuning wanted = disk.tuning;
    for (const std::string& assignment : options.settings) TRY(config::apply_setting(wanted, assignment));
    for (const auto& knob : config::tuning_knobs()) {
        if (knob.get(wanted) != knob.get(disk.tuning)) return differs(fmt::format("--set {}", knob.name));
    }
    return {};
}

Result<> Layout::write_extras() const {
    for (const fs::path& folder : {mountpoint(), root_ / "mount"}) {
        if (::mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) return cannot("create", folder);
    }
    // Settings that cannot be read keep that master from starting, which tells why, but must not hold up the others.
    return config::write_text_file(
        env_file(),
        fmt::format("export GABION_CONFIG={}\nexport GABION_STATUS_URL={}\n", shell_quoted(admin_settings().native()),
                    shell_quoted(status_url().value_or(""))),
        0600);
}

}  // namespace gabion::cli
