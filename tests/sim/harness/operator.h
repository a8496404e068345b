#pragma once

#include <string>
#include <vector>

#include "common/rpc/master_link.h"
#include "common/wire/admin_messages.h"
#include "tests/sim/harness/nemesis.h"

namespace gabion::sim {

/// Sends one request to the leading master. A task for `process`, whose key it goes under.
template <class Request>
Task<Result<typename Request::Reply>> ask_masters(SimCluster& cluster, Process& process, Request request) {
    MasterLink masters(process.env(), cluster.settings());
    co_return co_await masters.call(std::move(request), process.loop().after(2min));
}

// Tasks for the admin's process.

/// Admits the server that these nodes belong to, and starts them.
Task<Result<>> admit(SimCluster& cluster, Nodes nodes);
/// What `gabion fsck` would find. `core` must be the admin's.
Task<Result<std::vector<Finding>>> check_files(SimCluster& cluster, client::Core& core);

/// Changes the cluster while it is under load and faults: one change at a time, each carried through to its end.
class Operator {
public:
    Operator(Stage& stage, SimCluster& cluster, const Nemesis& nemesis);

    /// A task for the admin's process. It begins changes for the length of the plan.
    Task<> run();

    /// Restarts the masters if some do not come to work by themselves.
    Task<Result<>> await_masters();

private:
    Task<Result<>> act(Fault fault);
    Task<Result<>> wipe_master();
    Task<Result<>> change_masters();
    Task<Result<>> change_servers();
    Task<Result<>> remove_server(std::string server);
    Task<Result<>> change_copies();

    Task<Result<>> change_node(std::string node, NodeAction action);
    [[nodiscard]] std::size_t chunk_servers() const;
    Wait sleep(Duration length);
    void announce(const std::string& action);

    Stage& stage_;
    SimCluster& cluster_;
    const Nemesis& nemesis_;
    Dice& dice_;
    std::uint64_t most_copies_;  ///< That any file has been given. There must always be as many chunk servers.
};

}  // namespace gabion::sim
