#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "common/transport/network.h"
#include "tests/support/sim/dice.h"

// The fault model of the network.
//
// Always:
// - Each frame has a delay of its own. Order is kept within a connection, and not between connections.
// - A connection that is closed, or whose process crashes, loses a suffix of the frames it has sent. The others may
//   arrive seconds later, after those of a newer connection.
// - A killed process's ports are closed and its peers are reset. A machine without power answers nothing, and its
//   peers learn of it only when they send something after its restart.
// - On the control plane, the side that listened never hears that a connection has ended.
// - A paused process completes no handshake, and what it does not receive makes its peers' `drain` wait.
//
// When a test asks: longer delays, and partitions in one direction or both, which stall connections or break them.
//
// Never: a frame that is changed, forged or repeated, which encryption rules out.
namespace gabion::sim {

class Channel;
class Process;
class World;

enum class Cut : std::uint8_t {
    stall,  ///< Frames and handshakes wait for the healing.
    reset,  ///< Connections between the two break, and new ones are refused at once.
};

/// The network between all processes of a world.
class Fabric {
public:
    explicit Fabric(World& world) : world_(world) {}

    /// Lets nothing through from one process to the other. The way back stays open.
    void cut(Process& from, Process& to, Cut how = Cut::stall);

    /// Cuts every way between the two groups, in both directions.
    void partition(std::span<Process* const> left, std::span<Process* const> right, Cut how = Cut::stall);

    /// Undoes one cut, or every cut. What was held up is sent again within `lag`.
    static constexpr Duration usual_lag = 200ms;
    void mend(Process& from, Process& to, Duration lag = usual_lag);
    void heal();

    /// How many bytes of payload the process has sent to the other that have yet to arrive.
    [[nodiscard]] std::size_t payload_under_way(const Process& from, const Process& to) const;

    void set_latency(Latency latency) { latency_ = latency; }
    static constexpr Latency healthy{20us, 300us, 10ms};

    // The rest is for the simulated Network and its channels.

    /// An address that somebody has listened on. `offer` is empty while the port is closed.
    struct Port {
        Process* process = nullptr;
        Plane plane = Plane::control;
        std::function<void(std::shared_ptr<Channel>)> offer;
    };

    Port& port(const std::string& address) { return ports_[address]; }
    Duration draw_delay();

    /// Null where a cut refuses it.
    std::shared_ptr<Channel> open_channel(Process& client, Plane plane, const Endpoint& server);

    [[nodiscard]] bool blocked(const Process& from, const Process& to) const;

    /// Has `retry` called soon after the next change that may unblock it.
    void hold(std::move_only_function<void()> retry) { held_.push_back(std::move(retry)); }
    void retransmit(Duration lag = usual_lag);

private:
    /// Ordered by address, so only ever searched.
    using Way = std::pair<const Process*, const Process*>;

    World& world_;
    Latency latency_ = healthy;
    std::map<Way, Cut> cuts_;
    std::map<std::string, Port> ports_;
    std::uint64_t next_serial_ = 1;
    std::vector<std::weak_ptr<Channel>> channels_;
    std::vector<std::move_only_function<void()>> held_;
};

}  // namespace gabion::sim
