#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "common/config/settings.h"
#include "common/runtime/server.h"
#include "libclient/core.h"
#include "tests/support/sim/world.h"

namespace gabion::sim {

/// Where a chunk server's disk keeps its replicas.
inline constexpr const char* chunk_folder = "chunks";

/// Small enough that a few hundred calls fill chunks, wrap journals and outrun the Raft log.
Tuning small_tuning();

struct Shape {
    std::size_t masters = 3;
    std::size_t chunk_servers = 3;
    std::size_t disks_per_server = 1;
    std::size_t hosts = 3;  ///< Masters are dealt to hosts in turn, as are chunk servers, and hosts to racks.
    std::size_t racks = 1;
    std::size_t clients = 2;
    Tuning tuning = small_tuning();
    std::uint64_t piece_size = 16 * KiB;
    std::uint64_t buffer_size = 256 * KiB;  ///< A client's, for reading and again for writing.
    std::uint64_t names_cached = ClientSettings().names_cached;

    /// The most that one record or write may hold.
    [[nodiscard]] std::uint64_t largest_write() const { return std::min(tuning.chunk_size, tuning.journal_size / 8); }
};

/// A master, or one disk of a chunk server.
struct Node {
    Process& process;  ///< "master1", "chunk1", or with several disks to a server, "chunk1a".
    std::string server;
    std::string host;
    std::variant<MasterSettings, DiskSettings> settings;

    /// Its disk has been given a fault, so it may give up. Otherwise that is a surprise.
    bool suspect = false;
    /// The cluster can bear to lose its disk, which may be wiped if it gives up.
    bool expendable = false;
    /// Otherwise it has yet to be admitted, or has been taken away, and nothing starts it.
    bool in_service = false;
    bool leaving = false;  ///< It is being removed from the cluster, or has been and still runs.
    bool blank = true;
    std::uint64_t starts = 0;

    [[nodiscard]] std::string address() const;
    [[nodiscard]] bool is_master() const { return std::holds_alternative<MasterSettings>(settings); }
};

using Nodes = std::vector<Node*>;

/// The production servers in a World, with processes for clients. A server that gives up is killed and soon restarted.
///
///     World world(seed);
///     SimCluster cluster(world, {});
///     ASSERT_TRUE(world.run(cluster.admin(), cluster.await_health(1min)));
///     Process& process = cluster.client(0);
///     client::Core& core = process.keep(world.run(process, cluster.connect(process, never)).value());
///     for (Node* node : cluster.named("host1")) node->process.crash(Crash::power_loss);
class SimCluster {
public:
    /// Starts every server. The world must not run on once the cluster is gone.
    SimCluster(World& world, const Shape& shape);
    SimCluster(const SimCluster&) = delete;
    SimCluster& operator=(const SimCluster&) = delete;

    [[nodiscard]] const Shape& shape() const { return shape_; }
    [[nodiscard]] const ClusterSettings& settings() const { return settings_; }

    Nodes every_node();
    /// These, and `named`, give only nodes that are in service.
    Nodes nodes();
    Nodes masters();
    Nodes disks();
    /// Those of a process, a server or a host, such as "chunk1b", "chunk1" or "host1".
    Nodes named(std::string_view name);

    Process& client(std::size_t index) { return *clients_.at(index); }
    [[nodiscard]] const std::vector<Process*>& clients() const { return clients_; }
    /// The operator's process, which no fault touches.
    Process& admin() { return admin_; }

    /// Starts a node that has crashed. One that is running is left alone.
    void start(Node& node);

    /// Kills the node and empties its disk, which is stamped anew at the next start.
    static void wipe(Node& node);

    /// Machines for the cluster to grow by. Once the masters have admitted them, `enlist` them.
    Node& new_master();
    Nodes new_chunk_server();
    /// Puts the node in service and starts it. A master is also written into everybody's settings.
    void enlist(Node& node);
    /// Takes a master out of everybody else's settings.
    void unlist(Node& master);
    /// Kills the node, and puts it out of service.
    static void take_away(Node& node);

    /// A task for that client's process.
    Task<Result<std::unique_ptr<client::Core>>> connect(Process& process, Deadline deadline);

    /// Tasks for the admin's process. They fail with the last status if it does not come right within `limit`.
    Task<Result<>> await_status(std::function<bool(const ClusterStatus&)> wanted, Duration limit);
    Task<Result<>> await_health(Duration limit, std::string with_server = {});

    /// How servers with sound disks gave up, or failed to start.
    [[nodiscard]] const std::vector<std::string>& surprises() const { return surprises_; }

private:
    void hand_out_settings();
    Nodes select(const std::function<bool(const Node&)>& wanted);
    Task<Result<std::unique_ptr<Server>>> boot(Node& node);
    Task<> serve(Node& node);
    void replace_later(Node& node, const Error& error);

    World& world_;
    Shape shape_;
    ClusterSettings settings_;
    std::vector<Principal> principals_;
    std::deque<Node> nodes_;
    std::size_t masters_made_ = 0;
    std::size_t chunk_servers_made_ = 0;
    std::vector<Process*> clients_;
    Process& admin_;
    std::vector<std::string> surprises_;
};

}  // namespace gabion::sim
