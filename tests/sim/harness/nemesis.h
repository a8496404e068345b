#pragma once

#include <span>
#include <string>
#include <vector>

#include "tests/sim/harness/sim_cluster.h"
#include "tests/sim/harness/stage.h"

namespace gabion::sim {

/// Deals out the faults of a plan. Each kind has a schedule of its own, so they overlap.
///
/// Health does not show damage that nobody has read yet. So only one chunk server at a time, the lemon, loses data,
/// and another takes its place only once it has been wiped and the cluster is healthy again.
class Nemesis {
public:
    Nemesis(Stage& stage, SimCluster& cluster);

    /// A task for the admin's process. It strikes for the length of the plan, and then ends every fault.
    Task<> run();
    [[nodiscard]] const std::string& lemon() const { return lemon_; }

private:
    Task<> keep_striking(Fault fault);
    Task<> strike(Fault fault);
    void heal();

    Task<> take_one_down();
    Task<> crash_servers();
    Task<> pause_servers();
    Task<> partition();
    Task<> slow_down();
    Task<> step_clock();
    Task<> hold_back_frames();
    Task<> ambush();
    Task<> fill_disks();
    Task<> break_disk();
    Task<> damage(std::string folder);
    Task<> wipe_lemon();

    Task<Process*> catch_primary(std::vector<Process*> disks);
    Task<> harass(Process& client);
    Task<> crash_and_restart(Nodes nodes, Duration downtime);
    Task<> pause_and_resume(std::vector<Process*> processes, Duration length);
    void damage_file(SimDisk& disk, const std::string& name, bool may_remove);
    Node& pick_lemon_disk();
    Node& pick_node();
    std::string pick_lemon();
    Nodes pick_server_or_host();
    Nodes pick_victims();
    Duration draw_length();
    Wait sleep(Duration length);
    void announce(const std::string& fault);

    Stage& stage_;
    SimCluster& cluster_;
    Dice& dice_;

    std::string lemon_;
};

}  // namespace gabion::sim
