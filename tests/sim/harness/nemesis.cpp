#include "tests/sim/harness/nemesis.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "common/wire/client_messages.h"

namespace gabion::sim {
namespace {

/// Probes that come just before or after something that must survive a crash.
constexpr auto delicate_steps = std::to_array<std::string_view>({
    "call create ok",
    "call flush ok",
    "call unlink ok",
    "call lock ok",
    "cache invalidated",
    "client lease expired",
    "client's log replayed",
    "compaction began",
    "delegation recalled",
    "directory claimed",
    "directory recalled",
    "small file promoted",
});

std::vector<Process*> processes_of(const Nodes& nodes) {
    std::vector<Process*> processes;
    for (Node* node : nodes) processes.push_back(&node->process);
    return processes;
}

std::string names_of(std::span<Process* const> processes) {
    std::vector<std::string_view> names;
    for (const Process* process : processes) names.emplace_back(process->name());
    return fmt::format("{}", fmt::join(names, ","));
}

}  // namespace

Nemesis::Nemesis(Stage& stage, SimCluster& cluster)
    : stage_(stage), cluster_(cluster), dice_(stage.dice()), lemon_(pick_lemon()) {}

Task<> Nemesis::run() {
    TaskGroup schedules(cluster_.admin().loop());
    for (const Fault fault : stage_.plan().faults) {
        if (!is_operators(fault)) schedules.spawn(keep_striking(fault));
    }
    if (stage_.plan().faults.contains(Fault::crash) && dice_.one_in(2)) schedules.spawn(keep_striking(Fault::crash));
    co_await sleep(stage_.plan().length);
    schedules.cancel();
    heal();
}

Task<> Nemesis::keep_striking(Fault fault) {
    // With many kinds, each comes less often, so that the cluster still gets work done.
    const Duration longest_gap = 2s * static_cast<int>(stage_.plan().faults.size() + 1);
    for (;;) {
        co_await sleep(dice_.between(100ms, longest_gap));
        stage_.stir();
        co_await sleep(dice_.skewed(0, 200) * 100us);
        stage_.world().trace().probe("nemesis", fmt::format("fault {}", fault_names.at(std::to_underlying(fault))));
        co_await strike(fault);
    }
}

Task<> Nemesis::strike(Fault fault) {
    switch (fault) {
        case Fault::single:
            return take_one_down();
        case Fault::crash:
            return crash_servers();
        case Fault::pause:
            return pause_servers();
        case Fault::partition:
            return partition();
        case Fault::delay:
            return slow_down();
        case Fault::clock:
            return step_clock();
        case Fault::client:
            return harass(*dice_.pick(cluster_.clients()));
        case Fault::deadline:
            // The actors see to this one, and all it needs is calls.
            return []() -> Task<> { co_return; }();
        case Fault::straggler:
            return hold_back_frames();
        case Fault::ambush:
            return ambush();
        case Fault::full:
            return fill_disks();
        case Fault::disk:
            return break_disk();
        case Fault::rot:
            return damage(chunk_folder);
        case Fault::journal:
            return damage("");
        case Fault::wipe:
            return wipe_lemon();
        default:
            std::unreachable();
    }
}

void Nemesis::heal() {
    announce("all faults end");
    stage_.world().fabric().heal();
    stage_.world().fabric().set_latency(Fabric::healthy);
    for (Node* node : cluster_.every_node()) {
        node->process.disk().end_faults();
        node->process.clock().set_wall_error(0s);
        node->process.resume();
        cluster_.start(*node);
    }
    for (Process* client : cluster_.clients()) client->resume();
}

Wait Nemesis::sleep(Duration length) { return sleep_until(cluster_.admin().loop().after(length)); }

void Nemesis::announce(const std::string& fault) { stage_.world().trace().say("nemesis", "* " + fault); }

Duration Nemesis::draw_length() {
    // Too short to be noticed, around an election or a disk's lease, or beyond the delay before repair.
    return dice_.between(1ms, dice_.one_of<Duration>({200ms, 3s, 3s, 10s}));
}

Node& Nemesis::pick_node() {
    const Nodes nodes = cluster_.nodes();
    return *dice_.pick(nodes);
}

std::string Nemesis::pick_lemon() {
    Nodes disks = cluster_.disks();
    std::erase_if(disks, std::mem_fn(&Node::leaving));
    return dice_.pick(disks)->server;
}

Nodes Nemesis::pick_server_or_host() {
    const Node& node = pick_node();
    return cluster_.named(dice_.one_in(3) ? node.host : node.server);
}

Nodes Nemesis::pick_victims() {
    if (dice_.one_in(6)) return dice_.one_of({cluster_.nodes(), cluster_.disks(), cluster_.masters()});
    if (dice_.one_in(6)) return {&pick_node()};
    return pick_server_or_host();
}

Task<> Nemesis::crash_and_restart(Nodes nodes, Duration downtime) {
    const Crash how = dice_.one_of({Crash::kill, Crash::power_loss});
    for (Node* node : nodes) node->process.crash(how);
    co_await sleep(downtime);
    for (Node* node : nodes) cluster_.start(*node);
}

Task<> Nemesis::pause_and_resume(std::vector<Process*> processes, Duration length) {
    for (Process* process : processes) process->pause();
    co_await sleep(length);
    for (Process* process : processes) process->resume();
}

Task<> Nemesis::take_one_down() {
    const Nodes victims = pick_server_or_host();
    const Duration downtime = dice_.one_in(3) ? draw_length() : dice_.between(6s, 10s);
    if (dice_.one_in(4)) {
        co_await pause_and_resume(processes_of(victims), downtime);
    } else {
        co_await crash_and_restart(victims, downtime);
    }
    // So that no call meets two failures.
    co_await sleep(Plan::longest_stall);
    if (const auto health = co_await cluster_.await_health(1min); !health) stage_.object(health.error().message);
}

Task<> Nemesis::crash_servers() {
    const Nodes victims = pick_victims();
    co_await crash_and_restart(victims, draw_length());
    while (dice_.one_in(3)) {
        co_await sleep(dice_.skewed(0, 10'000) * 100us);
        co_await crash_and_restart(victims, dice_.between(1ms, 200ms));
    }
}

Task<> Nemesis::pause_servers() { return pause_and_resume(processes_of(pick_victims()), draw_length()); }

Task<> Nemesis::partition() {
    std::vector<Process*> rest = processes_of(cluster_.nodes());
    rest.insert(rest.end(), cluster_.clients().begin(), cluster_.clients().end());
    std::vector<Process*> apart = processes_of(pick_server_or_host());
    if (dice_.one_in(3)) apart = {dice_.pick(rest)};
    if (dice_.one_in(4)) std::ranges::copy_if(rest, std::back_inserter(apart), [&](auto*) { return dice_.one_in(3); });
    // Some may still reach both sides.
    const std::uint64_t bridge_odds = dice_.one_of({0, 0, 2});
    std::erase_if(rest, [&](Process* one) { return std::ranges::count(apart, one) != 0 || dice_.one_in(bridge_odds); });
    if (dice_.one_in(2)) std::swap(apart, rest);

    Fabric& fabric = stage_.world().fabric();
    if (dice_.one_in(3)) {
        announce(fmt::format("nothing gets from {} to {}", names_of(apart), names_of(rest)));
        for (Process* from : apart) {
            for (Process* to : rest) fabric.cut(*from, *to);
        }
    } else {
        const Cut how = dice_.one_of({Cut::stall, Cut::stall, Cut::reset});
        announce(fmt::format("connections {} between {} and {}", how == Cut::stall ? "stall" : "break", names_of(apart),
                             names_of(rest)));
        fabric.partition(apart, rest, how);
    }
    co_await sleep(draw_length());
    announce("the partition heals");
    fabric.heal();
}

Task<> Nemesis::slow_down() {
    const Duration usual = dice_.one_of({10ms, 50ms, 300ms});
    const Latency slow{50us, usual, usual * 8};
    if (dice_.one_in(2)) {
        announce(fmt::format("frames take up to {} ms", usual / 1ms));
        stage_.world().fabric().set_latency(slow);
        co_await sleep(draw_length());
        stage_.world().fabric().set_latency(Fabric::healthy);
    } else {
        Process& process = pick_node().process;
        announce(fmt::format("the disk of {} takes up to {} ms", process.name(), usual / 1ms));
        process.disk().device().set_latency(slow);
        co_await sleep(draw_length());
        process.disk().device().set_latency(Device::healthy);
    }
    announce("the slowness ends");
}

Task<> Nemesis::step_clock() {
    Process& process = dice_.one_in(5) ? cluster_.client(0) : pick_node().process;
    const Duration reach = dice_.one_of<Duration>({10s, 2h, 1000h});
    const Duration error = dice_.between(-reach, reach);
    announce(fmt::format("the wall clock of {} is {} s ahead", process.name(), error / 1s));
    process.clock().set_wall_error(error);
    co_return;
}

Task<> Nemesis::harass(Process& client) {
    // It goes on working for a while, and what it does then reaches only its pack.
    const std::vector<Process*> masters = dice_.one_in(2) ? processes_of(cluster_.masters()) : std::vector<Process*>();
    Fabric& fabric = stage_.world().fabric();
    for (Process* master : masters) fabric.cut(client, *master, dice_.one_of({Cut::stall, Cut::reset}));
    if (!masters.empty()) {
        announce(fmt::format("nothing gets from {} to the masters", client.name()));
        stage_.stir();
        co_await sleep(dice_.skewed(1, 1000) * 1ms);
    }
    if (dice_.one_in(2)) {
        client.crash(dice_.one_of({Crash::kill, Crash::power_loss}));
        stage_.note_lapse(client.name());
    } else {
        // Around the cache lease, or just past the client lease while its log is being replayed, or well past.
        const Duration lease = cluster_.shape().tuning.client_lease;
        const Duration least = dice_.one_of<Duration>({0s, lease - 1s, lease});
        co_await pause_and_resume({&client}, least + dice_.between(1ms, 2 * cache_lease));
    }
    for (Process* master : masters) fabric.mend(client, *master);
}

// Waits for a disk to have bytes on their way to two others, as a primary does.
Task<Process*> Nemesis::catch_primary(std::vector<Process*> disks) {
    const Fabric& fabric = stage_.world().fabric();
    for (int round = 0; round < 100; ++round, co_await sleep(200us)) {
        for (Process* from : disks) {
            const auto awaits = [&](Process* to) { return to != from && fabric.payload_under_way(*from, *to) > 0; };
            if (std::ranges::count_if(disks, awaits) >= 2 && dice_.one_in(2)) co_return from;
        }
    }
    co_return nullptr;
}

// A primary's last mutations reach one secondary just after the others have been fenced without them.
Task<> Nemesis::hold_back_frames() {
    std::vector<Process*> peers = processes_of(cluster_.disks());
    Process* straggler = co_await catch_primary(peers);
    if (straggler == nullptr) co_return;
    std::erase(peers, straggler);
    Fabric& fabric = stage_.world().fabric();
    announce(fmt::format("frames from {} to {} are held back", straggler->name(), names_of(peers)));
    for (Process* peer : peers) fabric.cut(*straggler, *peer);
    straggler->pause();
    stage_.stir();
    co_await stage_.await_probe({"excluded replica outlived its lease"}, cluster_.admin().loop().after(5s));
    std::vector<Process*> awaiting = peers;
    std::erase_if(awaiting, [&](Process* peer) { return fabric.payload_under_way(*straggler, *peer) == 0; });
    if (!awaiting.empty()) fabric.mend(*straggler, *dice_.pick(awaiting), 0s);
    co_await sleep(dice_.between(500ms, 3s));
    announce("the frames go on");
    for (Process* peer : peers) fabric.mend(*straggler, *peer);
    straggler->resume();
}

Task<> Nemesis::ambush() {
    // Steps that come often would otherwise always be the first.
    std::vector<std::string_view> steps;
    std::ranges::copy_if(delicate_steps, std::back_inserter(steps), [this](auto) { return dice_.one_in(4); });
    const auto who = co_await stage_.await_probe(steps, cluster_.admin().loop().after(8s));
    if (!who) co_return;
    co_await sleep(dice_.skewed(0, 400) * 25us);
    const auto client = std::ranges::find(cluster_.clients(), *who, &Process::name);
    if (client != cluster_.clients().end()) co_return co_await harass(**client);
    const Nodes nodes = cluster_.named(*who);
    co_await (dice_.one_in(3) ? pause_and_resume(processes_of(nodes), draw_length())
                              : crash_and_restart(nodes, draw_length()));
}

Task<> Nemesis::fill_disks() {
    const Nodes victims = dice_.one_in(3) ? cluster_.disks() : pick_server_or_host();
    announce("disks fill up: " + names_of(processes_of(victims)));
    for (Node* node : victims) {
        node->suspect = true;
        SimDisk& disk = node->process.disk();
        disk.set_capacity(disk.used_bytes() + dice_.skewed(0, 256 * KiB));
    }
    co_await sleep(draw_length());
    announce("the disks have room again");
    for (Node* node : victims) node->process.disk().set_capacity(SimDisk::default_capacity);
}

Node& Nemesis::pick_lemon_disk() {
    const Nodes disks = cluster_.named(lemon_);
    Node& node = *dice_.pick(disks);
    node.expendable = true;
    node.suspect = true;
    return node;
}

Task<> Nemesis::break_disk() {
    // A server may take a failed read for damage and drop the replica, so errors come to no disk but the lemon's.
    const bool errors = dice_.one_in(3);
    Node* node = &pick_node();
    if (errors && !node->is_master()) node = &pick_lemon_disk();
    node->suspect = true;
    SimDisk& disk = node->process.disk();
    if (errors) {
        announce(fmt::format("the disk of {} returns errors", node->process.name()));
        disk.device().set_error_odds(dice_.one_of({1, 10}));
    } else if (dice_.one_in(2)) {
        announce(fmt::format("the disk of {} hangs", node->process.name()));
        disk.device().set_hung(true);
        // Shorter ones are much like a slow disk.
        co_await sleep(cluster_.shape().tuning.disk_lease);
    } else {
        disk.fail_next_sync();
        co_return;
    }
    co_await sleep(draw_length());
    announce(fmt::format("the disk of {} works again", node->process.name()));
    disk.device().set_error_odds(0);
    disk.device().set_hung(false);
}

Task<> Nemesis::damage(std::string folder) {
    if (!co_await cluster_.await_health(1min)) co_return;
    SimDisk& disk = pick_lemon_disk().process.disk();
    const std::string prefix = folder.empty() ? "" : folder + "/";
    if (!folder.empty() && dice_.one_in(4)) disk.misdirect_next_write(prefix);
    for (std::uint64_t count = dice_.skewed(1, 8); count > 0; --count) {
        const std::vector<std::string> names = disk.names_in(folder);
        if (!names.empty()) damage_file(disk, prefix + dice_.pick(names), !folder.empty());
    }
}

void Nemesis::damage_file(SimDisk& disk, const std::string& name, bool may_remove) {
    FileImage& image = disk.image(name);
    if (image.size() == 0) return;
    const std::uint64_t offset = dice_.below(image.size());
    if (may_remove && dice_.one_in(5)) {
        announce(fmt::format("{}/{} is deleted", disk.path(), name));
        disk.delete_file(name);
    } else if (may_remove && dice_.one_in(4)) {
        announce(fmt::format("{}/{} is cut to {} bytes", disk.path(), name, offset));
        image.truncate(offset);
    } else {
        announce(fmt::format("a bit of {}/{} flips at {}", disk.path(), name, offset));
        image.flip_bits(offset, std::byte{1} << dice_.below(8));
    }
}

Task<> Nemesis::wipe_lemon() {
    if (!co_await cluster_.await_health(1min)) co_return;
    pick_lemon_disk();
    const Nodes disks = cluster_.named(lemon_);
    for (Node* node : disks) {
        if (!node->expendable) continue;
        SimCluster::wipe(*node);
        node->process.disk().end_faults();
        node->expendable = false;
    }
    co_await sleep(draw_length());
    for (Node* node : disks) cluster_.start(*node);
    // Until its lease has run out, the masters may still count on the disk that is gone.
    co_await sleep(cluster_.shape().tuning.disk_lease * 2);
    if (!co_await cluster_.await_health(1min)) co_return;
    if (std::ranges::none_of(disks, &Node::expendable)) lemon_ = pick_lemon();
}

}  // namespace gabion::sim
