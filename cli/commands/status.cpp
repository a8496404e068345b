#include <algorithm>

#include "cli/commands/cluster_commands.h"
#include "cli/support/host.h"
#include "cli/support/output.h"
#include "cli/support/reports.h"
#include "libclient/core.h"

namespace gabion::cli {
namespace {

/// Long enough for an election.
constexpr Duration answer_timeout = 5s;
constexpr Duration shortest_try = 1s;
constexpr Duration retry_pause = 50ms;

ClusterStatus unavailable(const Error& why) { return {.health = Health::unavailable, .problems = {why.message}}; }

Task<Result<ClusterStatus>> ask_until_ok(Env env, const ClusterSettings& cluster, Duration patience) {
    const Deadline deadline = env.loop.after(patience);
    for (;;) {
        const Duration left = patience == 0s ? answer_timeout : std::max(deadline - env.loop.now(), shortest_try);
        Result<ClusterStatus> status = co_await client::Core::status(env, cluster, env.loop.after(left));
        if (failed_with(status, Errc::timed_out) || failed_with(status, Errc::unavailable)) {
            status = unavailable(status.error());
        }
        if (!status || status->health == Health::ok || env.loop.now() >= deadline) co_return status;
        co_await sleep_until(env.loop.after(retry_pause));
    }
}

}  // namespace

Result<ClusterStatus> await_health(const ClientConfig& config, Duration patience) {
    Host host(config.key);
    return host.events().run(ask_until_ok(host.env(), config.settings.cluster, patience));
}

Result<> show_status(const std::filesystem::path& config, const StatusOptions& options) {
    const Result<ClusterStatus> answer = await_health(TRY(load_client_config(config)), options.wait.value_or(0s));
    const ClusterStatus status = answer ? *answer : unavailable(answer.error());
    TRY(print(options.json ? to_json(status) : to_text(status)));
    if (status.health == Health::ok || (status.health == Health::degraded && !options.wait)) return {};
    return fail(Errc::unavailable, "the cluster is {}: {}", name_of(status.health), fmt::join(status.problems, "; "));
}

}  // namespace gabion::cli
