#include <algorithm>

#include "cli/commands/cluster_commands.h"
#include "cli/local/layout.h"
#include "cli/support/host.h"
#include "cli/support/output.h"
#include "cli/support/reports.h"
#include "metamaster/status/inquiry.h"

namespace gabion::cli {
namespace {

namespace fs = std::filesystem;

/// Long enough for an election.
constexpr Duration longest_try = 5s;
constexpr Duration shortest_try = 1s;
constexpr Duration retry_pause = 100ms;

using Watch = std::function<void(const ClusterStatus&)>;

bool is_refusal(const ClusterStatus& status) {
    return !status.problems.empty() && status.problems.front().kind == ProblemKind::refused;
}

Task<ClusterStatus> ask_until_ok(Env env, const ClusterSettings& cluster, Duration patience, Watch watch) {
    MasterLink masters(env, cluster);
    for (const Deadline deadline = env.loop.after(patience);; co_await sleep_until(env.loop.after(retry_pause))) {
        const Duration left = patience == 0s ? longest_try : deadline - env.loop.now();
        const Duration limit = std::clamp(left, shortest_try, longest_try);
        ClusterStatus status = co_await master::inquire(masters, env.loop.after(limit));
        if (status.health == Health::ok || is_refusal(status) || env.loop.now() >= deadline) co_return status;
        watch(status);
    }
}

ClusterStatus ask(const ClientConfig& config, Duration patience, const Watch& watch) {
    Host host(config.key);
    return host.events().run(ask_until_ok(host.env(), config.settings.cluster, patience, watch));
}

}  // namespace

Result<ClusterStatus> await_health(const ClientConfig& config, Duration patience) {
    ClusterStatus status = ask(config, patience, [](const ClusterStatus&) {});
    if (is_refusal(status)) return fail(Errc::permission_denied, "{}", status.problems.front().text);
    return status;
}

Result<> show_status(const fs::path& config, const StatusOptions& options) {
    JobProgress progress;
    ClusterStatus status = ask(TRY(load_client_config(config)), options.wait.value_or(0s),
                               [&](const ClusterStatus& now) { progress.show("Waiting: " + to_brief(now)); });
    progress.erase();
    adapt_to_local(status, config);
    TRY(print(options.json ? to_json(status) : to_screen(status, options.all)));
    if (status.health == Health::ok || (status.health == Health::degraded && !options.wait)) return {};
    if (is_refusal(status)) return fail(Errc::permission_denied, "{}", status.problems.front().text);
    const std::string verdict =
        fmt::format("the cluster is {}{}", options.wait ? "still " : "", name_of(status.health));
    // A program takes the JSON, and leaves only this line for a person to read.
    if (options.json) return fail(Errc::unavailable, "{}: {}", verdict, fmt::join(status.problems, " "));
    return fail(Errc::unavailable, "{}", verdict);
}

}  // namespace gabion::cli
