#include "tests/sim/harness/scenario.h"

#include <algorithm>

#include "tests/sim/harness/operator.h"
#include "tests/sim/workloads/workload.h"

namespace gabion::sim {
namespace {

/// For each step of the ending. It is virtual time, and costs nothing unless it is used.
constexpr Duration patience = 2min;

/// Far more than any sound run takes. It ends one whose servers keep each other busy for ever.
constexpr std::uint64_t max_steps = 20'000'000;

std::vector<std::unique_ptr<Workload>> make_workloads(const std::set<Work>& chosen) {
    std::vector<std::unique_ptr<Workload>> workloads;
    for (const Work work : chosen) {
        if (work == Work::append || work == Work::rotate) workloads.push_back(make_log_workload(work));
        if (work == Work::own || work == Work::shared) workloads.push_back(make_file_workload(work));
        if (work == Work::names) workloads.push_back(make_tree_workload());
        if (work == Work::small) workloads.push_back(make_small_file_workload());
        if (work == Work::locks) workloads.push_back(make_lock_workload());
    }
    return workloads;
}

Task<Result<>> empty_directory(Actor& actor, InodeId directory) {  // NOLINT(misc-no-recursion)
    client::Core& core = actor.core();
    for (bool more = true; more;) {
        const DirectoryPage page = CO_TRY(
            co_await actor.call({"list"}, [&](Deadline deadline) { return core.list(directory, "", deadline); }));
        for (const NamedInode& entry : page.entries) {
            const bool is_directory = entry.kind == InodeKind::directory;
            if (is_directory) CO_TRY(co_await empty_directory(actor, entry.inode));
            CO_TRY(co_await actor.call({"remove " + entry.name}, [&](Deadline deadline) {
                return is_directory ? core.remove_directory(directory, entry.name, deadline)
                                    : core.unlink(directory, entry.name, deadline);
            }));
        }
        more = page.more;
    }
    co_return {};
}

class Scenario {
public:
    Scenario(World& world, const Plan& plan)
        : stage_(world, plan),
          cluster_(world, plan.shape),
          nemesis_(stage_, cluster_),
          operator_(stage_, cluster_, nemesis_),
          workloads_(make_workloads(plan.workloads)) {}

    /// Yields why the run failed, if it did.
    std::optional<std::string> play() {
        World& world = stage_.world();
        cluster_.admin().spawn(direct());
        const auto over = [&] {
            return ended_ || stage_.objection() || !cluster_.surprises().empty() || world.steps() > max_steps;
        };
        world.run_until(over, 1h);
        if (!cluster_.surprises().empty()) stage_.object(cluster_.surprises().front());
        if (!ended_ && !stage_.objection()) stage_.object(fmt::format("no end after {} steps", world.steps()));
        return stage_.objection();
    }

private:
    Task<> direct() {
        if (const Result<> verdict = co_await run_acts(); !verdict) stage_.object(verdict.error().message);
        ended_ = true;
    }

    Task<Result<>> run_acts() {
        CO_TRY(in_context("at the start", co_await cluster_.await_health(patience)));
        if (stage_.dice().one_in(3)) rushed_ = stage_.dice().pick(workloads_).get();
        rush_end_ = stage_.world().now() + 1s;
        TaskGroup keepers(cluster_.admin().loop());
        for (Process* client : cluster_.clients()) {
            client->spawn(live(*client));
            keepers.spawn(restart_when_crashed(*client));
        }
        TaskGroup duties(cluster_.admin().loop());
        duties.spawn(operator_.run());
        co_await nemesis_.run();
        keepers.cancel();
        stage_.stop();
        co_await duties.join();
        const auto finished = [&](Process* client) { return !client->alive() || finished_.contains(client->name()); };
        if (!co_await poll([&] { return std::ranges::all_of(cluster_.clients(), finished); })) {
            co_return violation("clients are still busy {} s after the healing", patience / 1s);
        }
        if (stage_.plan().faults.contains(Fault::masters)) CO_TRY(co_await operator_.await_masters());
        CO_TRY(in_context("after the healing", co_await cluster_.await_health(patience)));
        CO_TRY(co_await audit_and_delete());
        co_return co_await await_collection();
    }

    Task<> restart_when_crashed(Process& client) {
        for (;;) {
            co_await sleep_until(cluster_.admin().loop().after(stage_.dice().between(100ms, 2s)));
            if (client.alive()) continue;
            client.restart();
            client.spawn(live(client));
        }
    }

    Task<> live(Process& process) {
        Actor actor(stage_, process, Part::worker);
        co_await actor.connect(cluster_);
        TaskGroup lanes(process.loop());
        for (const auto& workload : workloads_) {
            for (int lane = 0; lane < workload->sessions_per_client(); ++lane)
                lanes.spawn(work(actor, *workload, lane));
        }
        co_await lanes.join();
        co_await actor.disconnect();
        finished_.insert(process.name());
    }

    Task<> work(Actor& actor, Workload& workload, int lane) {
        while (!stage_.stopping()) {
            co_await workload.session(actor, lane);
            const bool rushes = &workload == rushed_ && stage_.world().now() < rush_end_;
            co_await (rushes ? actor.rest(stage_.dice().skewed(10, 700) * 1ms) : actor.rest());
        }
    }

    Task<Result<>> audit_and_delete() {
        Actor auditor(stage_, cluster_.admin(), Part::auditor);
        co_await auditor.connect(cluster_);
        CO_TRY(co_await await_sound_files(auditor.core()));
        for (const auto& workload : workloads_) CO_TRY(co_await workload->audit(auditor));
        CO_TRY(co_await empty_directory(auditor, root_inode));
        co_await auditor.disconnect();
        co_return {};
    }

    /// Damage that nobody has read yet shows only here, and must then be repaired.
    Task<Result<>> await_sound_files(client::Core& core) {
        Loop& loop = cluster_.admin().loop();
        for (const Deadline deadline = loop.after(patience);; co_await sleep_until(loop.after(1s))) {
            const std::vector<Finding> findings = CO_TRY(in_context("fsck", co_await check_files(cluster_, core)));
            if (findings.empty()) co_return {};
            stage_.world().trace().probe("operator", "fsck found a flaw");
            for (const Finding& finding : findings) {
                if (finding.serious || loop.now() >= deadline) co_return violation("fsck: {}", finding.text);
            }
        }
    }

    Task<Result<>> await_collection() {
        const auto no_chunks = [](const ClusterStatus& status) {
            return status.health == Health::ok && status.chunks == 0;
        };
        CO_TRY(in_context("chunks outlive their files", co_await cluster_.await_status(no_chunks, patience)));
        for (Node* node : cluster_.disks()) {
            const auto names = [&] { return node->process.disk().names_in(chunk_folder); };
            if (co_await poll([&] { return names().empty(); })) continue;
            co_return violation("{} still holds {}/{}", node->process.name(), chunk_folder, names().front());
        }
        co_return {};
    }

    Task<bool> poll(std::function<bool()> condition) {
        Loop& loop = cluster_.admin().loop();
        for (const Deadline deadline = loop.after(patience); !condition(); co_await sleep_until(loop.after(100ms))) {
            if (loop.now() >= deadline) co_return false;
        }
        co_return true;
    }

    Stage stage_;
    SimCluster cluster_;
    Nemesis nemesis_;
    Operator operator_;
    std::vector<std::unique_ptr<Workload>> workloads_;
    /// Its clients hardly rest at first, so that they get in each other's way.
    const Workload* rushed_ = nullptr;
    Duration rush_end_{};
    std::set<std::string> finished_;
    bool ended_ = false;
};

}  // namespace

Report run_seed(std::uint64_t seed, const Choices& choices, Verbosity verbosity) {
    GABION_ASSERT(validate(choices));
    World world(seed, verbosity);
    const Plan plan = draw_plan(world.dice(), choices);
    Report report{.plan = to_text(plan)};
    world.trace().say("plan", report.plan);
    Scenario scenario(world, plan);
    report.failure = scenario.play();
    report.hash = world.trace().hash();
    report.time = world.now();
    report.steps = world.steps();
    report.probes = world.trace().probes();
    return report;
}

}  // namespace gabion::sim
