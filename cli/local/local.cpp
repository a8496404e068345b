#include "cli/local/local.h"

#include <mntent.h>
#include <sys/statfs.h>
#include <sys/wait.h>

#include <algorithm>
#include <memory>

#include "cli/commands/admin_commands.h"
#include "cli/local/layout.h"
#include "cli/support/output.h"
#include "cli/support/reports.h"

namespace gabion::cli {
namespace {

namespace fs = std::filesystem;

constexpr Duration start_patience = 60s;
constexpr Duration stop_patience = 10s;

/// Does not touch the mount, which may hang.
bool is_mounted(const fs::path& path) {
    const std::unique_ptr<FILE, decltype(&endmntent)> table(setmntent("/proc/self/mounts", "r"), endmntent);
    while (const mntent* entry = table ? getmntent(table.get()) : nullptr) {  // NOLINT(concurrency-mt-unsafe)
        if (path == entry->mnt_dir) return true;
    }
    return false;
}

bool answers(const fs::path& mountpoint) {
    struct statfs ignored{};
    return ::statfs(mountpoint.c_str(), &ignored) == 0;
}

/// A mount whose process was killed stays, and fails every call.
Result<> clear_dead_mount(const Layout& layout) {
    while (is_mounted(layout.mountpoint()) && !answers(layout.mountpoint())) {
        const fs::path log = layout.mount().log_file();
        const pid_t child = TRY(spawn_detached({"fusermount3", "-u", "-z", layout.mountpoint()}, log));
        int status = 0;
        if (::waitpid(child, &status, 0) < 0 || status != 0) {
            return fail(Errc::io_error, "cannot unmount {} (see {})", layout.mountpoint().native(), log.native());
        }
    }
    return {};
}

/// Tries every server, whatever becomes of the others.
Result<> keep_running(std::vector<Daemon>& servers) {
    Result<> last;
    for (Daemon& server : servers) {
        const Result<> running = server.keep_running();
        if (running) continue;
        if (!last) complain(last.error().message);
        last = running;
    }
    return last;
}

/// A full cluster must come up too, or nothing in it could be deleted.
bool is_ready(const ClusterStatus& status) {
    return status.health == Health::ok ||
           (status.problems.size() == 1 && status.problems.front().kind == ProblemKind::full);
}

Result<> start_servers(const Layout& layout, const std::function<bool(const ClusterStatus&)>& is_enough) {
    const ClientConfig admin = TRY(load_client_config(layout.admin_settings()));
    std::vector<Daemon> servers = layout.servers();
    Result<ClusterStatus> status = ClusterStatus{.problems = {{.text = "the servers are still starting"}}};
    const auto look = [&]() -> Result<ClusterStatus> {
        TRY(keep_running(servers));
        // The leader may not have noticed yet that a server was gone, so its word is not enough.
        if (!std::ranges::all_of(servers, [](const Daemon& server) { return server.has_logged(started_message); })) {
            return status;
        }
        ClusterStatus answer = TRY(await_health(admin, 1s));
        if (!std::ranges::all_of(servers, &Daemon::running)) return status;
        return answer;
    };
    if (!eventually(start_patience, [&] {
            status = look();
            return !status || is_enough(*status);
        })) {
        return fail(Errc::timed_out, "the cluster is still {}: {}. Its servers keep running, with their logs in {}",
                    name_of(status->health), fmt::join(status->problems, "; "), layout.root().native());
    }
    TRY(status);
    return {};
}

/// Adding servers may be what the cluster needs to become healthy, so it waits only for a leader.
Result<> grow(Layout& layout, std::uint64_t chunk_servers) {
    if (chunk_servers <= layout.chunk_server_count()) return {};
    TRY(start_servers(layout, [](const ClusterStatus& status) { return !status.leader.empty(); }));
    const auto admin = TRY(Admin::connect(layout.admin_settings(), start_patience, start_patience));
    Words added;
    while (layout.chunk_server_count() < chunk_servers) added.push_back(TRY(layout.add_chunk_server(*admin)));
    return start_servers(layout, [&](const ClusterStatus& status) {
        return std::ranges::all_of(added, [&](const std::string& name) {
            return std::ranges::count(status.disks, name, &DiskStatus::server) > 0;
        });
    });
}

/// Returns what to tell the user.
Result<std::string> start_mount(const Layout& layout) {
    Daemon mount = layout.mount();
    TRY(clear_dead_mount(layout));
    Result<> running;
    const bool settled = eventually(start_patience, [&] {
        const bool usable = is_mounted(layout.mountpoint()) && answers(layout.mountpoint());
        // Somebody may have mounted it by hand.
        if (!usable || mount.running()) running = mount.keep_running();
        return usable || !running;
    });
    if (!settled) {
        return fail(Errc::timed_out, "{} is still not mounted (see {})", layout.mountpoint().native(),
                    mount.log_file().native());
    }
    if (running) return fmt::format("and mounted on {}", layout.mountpoint().native());
    // The mount is another process, so its words are all there is to tell this from a real failure.
    if (!running.error().message.contains("FUSE is unavailable")) TRY(running);
    return fmt::format("but its {}", running.error().message);
}

}  // namespace

Result<> local_up(const fs::path& directory, const LocalOptions& options) {
    Layout layout = TRY(Layout::open_or_create(directory, options));
    TRY(grow(layout, options.chunk_servers.value_or(0)));
    TRY(start_servers(layout, is_ready));
    const std::string mount = TRY(start_mount(layout));
    const std::string url = TRY(layout.status_url());
    return print(fmt::format("The cluster is up, {}\n{}To use the gabion command with it:  . {}\n", shown(mount),
                             url.empty() ? "" : fmt::format("Its status page:  {}\n", url),
                             shown(shell_quoted(layout.env_file().native()))));
}

Result<> local_down(const fs::path& directory) {
    const Layout layout = TRY(Layout::open(directory));
    // The mount goes first, as it needs the servers to write out what it has buffered.
    TRY(Daemon::stop(std::vector{layout.mount()}, stop_patience));
    const Result<> cleared = clear_dead_mount(layout);
    TRY(Daemon::stop(layout.servers(), stop_patience));
    TRY(cleared);
    return print(fmt::format("The cluster is down. Its data stays in {}\n", shown(layout.root().native())));
}

}  // namespace gabion::cli
