#include "fuse/mount.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "common/config/files.h"
#include "common/transport/socket_network.h"
#include "fuse/background.h"
#include "fuse/file_system.h"
#include "fuse/mountpoint.h"
#include "fuse/options.h"

namespace gabion::fuse {
namespace {

constexpr Duration connect_time = 10s;
constexpr Duration final_flush_time = 30s;
constexpr Duration disconnect_time = 3s;

/// All that can be checked without a process of its own.
struct Plan {
    ClientConfig config;
    Options options;
    std::filesystem::path mountpoint;
    std::filesystem::path pid_file;
};

/// `mount --all` mounts a line of fstab once more unless the mount's source is the line's, which is the settings file.
std::string source_option(const std::filesystem::path& config) {
    std::string option = "fsname=";
    for (const char letter : std::filesystem::absolute(config).string()) {
        if (letter == ',' || letter == '\\') option += '\\';
        option += letter;
    }
    return option;
}

Result<Plan> make_plan(const MountOptions& options) {
    Plan plan{.pid_file = options.pid_file};
    plan.options = TRY(parse_options(options.options));
    plan.config = TRY(load_client_config(options.config));
    plan.options.for_libfuse.push_back(source_option(options.config));
    plan.mountpoint = TRY(clear_mountpoint(options.mountpoint));
    if (std::string& label = plan.config.settings.label; label.empty()) {
        label = fmt::format("mount {} on {}", plan.mountpoint.string(), host_name());
    }
    return plan;
}

Result<> write_pid(const std::filesystem::path& path) {
    std::ofstream file(path);
    file << getpid() << '\n';
    file.close();
    if (!file) return fail_errno(errno, fmt::format("cannot write {}", path.string()));
    return {};
}

/// Serves the kernel until `end` is set, as it is when the file system is unmounted, and answers what is left.
Task<Result<>> serve(FileSystem& system, const Plan& plan, Later<Result<>> end, std::function<void()> started) {
    std::vector<std::string> words = plan.options.for_libfuse;
    if (system.core.limits().read_only) words.emplace_back("ro");
    CO_TRY(system.device.mount(plan.mountpoint, words, operations(), &system));
    if (!plan.pid_file.empty()) CO_TRY(write_pid(plan.pid_file));
    system.core.on_recall([&system](client::Recalled recalled) { return system.recalls.drop(std::move(recalled)); });
    const auto read_requests = [&]() -> Task<> { end.set(co_await system.device.serve()); };
    TaskGroup reader(system.loop);
    reader.spawn(read_requests());
    started();

    const Result<> result = co_await end.get_or(never, {});
    co_await system.pages.write_back(system.loop.after(std::min(plan.options.timeout, final_flush_time)));
    co_await system.calls.stop();
    co_await system.recalls.stop();
    co_await system.pages.stop();
    co_return result;
}

Task<> end_on_signal(EventLoop& events, Later<Result<>> end) {
    co_await events.termination();
    end.set({});
}

Task<Result<InodeId>> find_root(client::Core& core, std::string path, Deadline deadline) {
    if (path.empty()) co_return core.limits().root;
    const std::string what = fmt::format("cannot mount subdir={}", path);
    const client::Stat stat = CO_TRY(in_context(what, co_await core.resolve(path, client::LastLink::follow, deadline)));
    if (stat.attributes.kind != InodeKind::directory) co_return fail_errno(ENOTDIR, what);
    co_return stat.attributes.inode;
}

Task<> disconnect(client::Core& core, Env env) {
    if (const Result<> left = co_await core.disconnect(env.loop.after(disconnect_time)); !left) {
        env.log.warning("the client lease was not given back, and will run out: {}", left.error().message);
    }
}

Task<Result<>> run(EventLoop& events, Env env, const Plan& plan, std::function<void()> started) {
    const Duration timeout = plan.options.timeout;
    const Deadline connected = env.loop.after(std::min(timeout, connect_time));
    std::unique_ptr<client::Core> core = CO_TRY(co_await client::Core::connect(env, plan.config.settings, connected));
    const Result<InodeId> root = co_await find_root(*core, plan.options.subdirectory, connected);
    if (!root) {
        co_await disconnect(*core, env);
        co_return std::unexpected(root.error());
    }

    // Signals are caught from before the mount until the end, so that one which follows an unmount loses nothing.
    const Later<Result<>> end;
    TaskGroup signals(env.loop);
    signals.spawn(end_on_signal(events, end));
    co_await next_turn();

    FileSystem system(events, env, *core, plan.options, *root);
    const Result<> served = co_await serve(system, plan, end, std::move(started));
    system.device.unmount();

    system.walks.clear();
    const Result<> flushed = co_await system.files.close_all(env.loop.after(std::min(timeout, final_flush_time)));
    co_await disconnect(*core, env);
    // A recall that is still under way refers to the file system.
    core.reset();
    co_return served ? flushed : served;
}

}  // namespace

Result<> mount(const MountOptions& options) {
    const Plan plan = TRY(make_plan(options));
    const Service service = [&plan](const std::function<void()>& started) {
        EventLoop events;
        const std::unique_ptr<Network> network = make_socket_network(events, plan.config.key);
        const Env env{events.loop(), events.random(), *network, Log::to_stderr()};
        return events.run(run(events, env, plan, [&] {
            started();
            env.log.info("mounted on {}", plan.mountpoint.string());
        }));
    };
    return options.foreground ? service([] {}) : run_in_background(service, options.log_file);
}

}  // namespace gabion::fuse
