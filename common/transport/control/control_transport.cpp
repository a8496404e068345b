#include <array>
#include <cstring>

#include "common/transport/control/piece_connection.h"
#include "common/transport/control/router.h"
#include "common/transport/control/zmq_socket.h"

namespace gabion {
namespace {

/// Hears what becomes of a socket's TCP connection.
class Monitor {
public:
    Monitor(EventLoop& loop, zmq::context_t& context, zmq::socket_t& subject)
        : subject_(subject), events_(loop, context, zmq::socket_type::pair) {
        constexpr int wanted =
            ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH | ZMQ_EVENT_CLOSED | ZMQ_EVENT_DISCONNECTED;
        const std::string address = fmt::format("inproc://monitor-{}", loop.random().next());
        if (zmq_socket_monitor(subject.handle(), address.c_str(), wanted) != 0) throw zmq::error_t();
        events_.raw().connect(address);
    }

    /// ZeroMQ's thread would block for good on an event that has nowhere to go.
    ~Monitor() { zmq_socket_monitor(subject_.handle(), nullptr, 0); }

    Task<std::uint16_t> next_event() {
        const ZmqSocket::Message message = co_await events_.receive();
        std::uint16_t event = 0;
        std::memcpy(&event, message.front().data(), sizeof event);
        co_return event;
    }

private:
    zmq::socket_t& subject_;
    ZmqSocket events_;
};

/// The client's end: a DEALER that makes one TCP connection and never another.
class Dealer final : public PieceConnection {
public:
    Dealer(EventLoop& loop, zmq::context_t& context, const SecretKey& key, const SocketAddress& address,
           const KeyBytes& server_key)
        : PieceConnection(loop, server_key, [this](ByteView message) { return socket_.send({message}); }),
          socket_(loop, context, zmq::socket_type::dealer),
          monitor_(loop, context, socket_.raw()),
          readers_(loop.loop()) {
        // Nobody else can guess this, and so take over the answers meant for us.
        std::array<std::byte, 16> routing_id{};
        loop.random().fill(routing_id);
        routing_id.front() |= std::byte{1};  // ZeroMQ keeps the ids that start with zero for itself.

        socket_.limit_for_pieces();
        zmq::socket_t& dealer = socket_.raw();
        dealer.set(zmq::sockopt::routing_id, zmq::buffer(routing_id));
        dealer.set(zmq::sockopt::curve_serverkey, key_option(server_key));
        dealer.set(zmq::sockopt::curve_publickey, key_option(key.public_key.control));
        dealer.set(zmq::sockopt::curve_secretkey, key_option(key.control));
        dealer.set(zmq::sockopt::immediate, true);
        dealer.set(zmq::sockopt::reconnect_ivl, -1);
        dealer.set(zmq::sockopt::handshake_ivl, 0);  // The caller has a deadline.
        dealer.set(zmq::sockopt::ipv6, address.storage.ss_family == AF_INET6);
        dealer.set(zmq::sockopt::tcp_keepalive, 1);
        dealer.set(zmq::sockopt::tcp_keepalive_idle, keepalive_idle_seconds);
        dealer.set(zmq::sockopt::tcp_keepalive_intvl, keepalive_interval_seconds);
        dealer.set(zmq::sockopt::tcp_keepalive_cnt, keepalive_probes);
        dealer.connect("tcp://" + address.text());

        readers_.spawn(follow_events());
        readers_.spawn(keep_receiving());
    }

    /// The server hears of this only if ZeroMQ's thread sends it before the socket is gone.
    ~Dealer() override { close(closed_by_peer().error()); }

    /// The event that ended the handshake.
    [[nodiscard]] const Later<std::uint16_t>& outcome() const { return outcome_; }

private:
    Task<> follow_events() {
        const std::uint16_t event = co_await monitor_.next_event();
        outcome_.set(event);
        if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
            socket_.catch_up();
            greet();
            co_await monitor_.next_event();
        }
        close(closed_by_peer().error());
    }

    Task<> keep_receiving() {
        for (;;) {
            const ZmqSocket::Message message = co_await socket_.receive();
            deliver(bytes_of(message.front()));
        }
    }

    ZmqSocket socket_;
    Monitor monitor_;
    Later<std::uint16_t> outcome_;
    TaskGroup readers_;
};

/// cppzmq and Asio throw when the process runs out of descriptors or threads.
template <class Make>
Result<std::invoke_result_t<Make>> or_unavailable(Make make) {
    try {
        return make();
    } catch (const std::exception& error) {
        return fail(Errc::unavailable, "ZeroMQ: {}", error.what());
    }
}

class ControlTransport final : public Transport {
public:
    ControlTransport(EventLoop& loop, const SecretKey& key, Patience patience)
        : loop_(loop), key_(key), patience_(patience) {}

    Result<std::unique_ptr<Listener>> listen(Descriptor socket, Network::Admit admit) override {
        return or_unavailable([&] { return make_router(loop_, key_, std::move(socket), std::move(admit), patience_); });
    }

    Task<Result<std::unique_ptr<Connection>>> connect(SocketAddress address, KeyBytes server_key,
                                                      Deadline deadline) override {
        // A server with another key hangs up without a word. So does one that dies just then, but not every time.
        constexpr int attempts = 3;
        for (int attempt = 0; attempt < attempts; ++attempt) {
            auto dealer = CO_TRY(or_unavailable([&] {
                if (!context_) context_.emplace();
                return std::make_unique<Dealer>(loop_, *context_, key_, address, server_key);
            }));
            const std::optional<std::uint16_t> event = co_await dealer->outcome().get(deadline);
            if (!event) co_return no_answer();
            if (event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) co_return dealer;
            if (event == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH) co_return key_not_admitted();
            if (event == ZMQ_EVENT_CLOSED) co_return fail(Errc::unavailable, "the port is closed or out of reach");
        }
        co_return fail(Errc::permission_denied,
                       "the server breaks off the handshake: it holds another key than the one expected, or is not a "
                       "master");
    }

private:
    EventLoop& loop_;
    SecretKey key_;
    Patience patience_;
    std::optional<zmq::context_t> context_;  ///< For the dealers. A loop that carries only data never has one.
};

}  // namespace

std::unique_ptr<Transport> make_control_transport(EventLoop& loop, const SecretKey& key, Patience patience) {
    return std::make_unique<ControlTransport>(loop, key, patience);
}

}  // namespace gabion
