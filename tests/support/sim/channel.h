#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "common/runtime/sync.h"
#include "common/transport/network.h"

namespace gabion::sim {

class Process;
class World;

enum class Side : std::uint8_t { client, server };

/// Both ends of one simulated connection, and what is on its way between them.
class Channel : public std::enable_shared_from_this<Channel> {
public:
    /// `drain` waits while the peer has this much still to receive.
    static constexpr std::size_t window = 1 * MiB;

    Channel(std::uint64_t serial, Plane plane, Endpoint server, Process& client, Process& listener);

    /// The client's half of the handshake.
    Task<Result<>> connect(Deadline deadline);

    /// The server's half. Yields whether the client was admitted.
    bool answer(const Network::Admit& admit);

    void send(Side side, Frame frame);
    Task<> drain(Side side);
    Task<Result<Frame>> receive(Side side);
    [[nodiscard]] const KeyBytes& peer_key(Side side) const;
    void close(Side side);

    [[nodiscard]] bool joins(const Process& one, const Process& other) const;
    [[nodiscard]] std::size_t payload_from(const Process& sender) const;

    /// Breaks the connection at both ends at once.
    void sever();

private:
    enum class Kind : std::uint8_t { hello, welcome, denial, frame, reset };

    struct Packet {
        Kind kind;
        Frame frame;
        Duration arrival;
    };

    struct End {
        Process* process = nullptr;
        std::deque<Packet> outgoing;
        bool in_transit = false;     ///< The arrival of the first outgoing packet is scheduled or held.
        std::size_t unreceived = 0;  ///< Bytes sent from here that the peer has not taken.
        std::deque<Frame> inbox;
        bool welcomed = false;
        bool receiving = false;
        bool closed = false;
        bool reset_sent = false;
        std::optional<Error> error;
        Signal changed;
    };

    End& end(Side side) { return ends_.at(std::to_underlying(side)); }
    [[nodiscard]] const End& end(Side side) const { return ends_.at(std::to_underlying(side)); }

    void post(Side from, Kind kind, Frame frame = {});
    void post_reset(Side from);
    void depart(Side from);
    void arrive(Side from);
    void deliver(Side to, Packet packet);
    void deliver_hello();
    void fail_end(Side side, Errc code, std::string_view reason);

    World& world_;
    std::uint64_t serial_;
    Plane plane_;
    Endpoint server_;
    std::array<End, 2> ends_;
};

}  // namespace gabion::sim
