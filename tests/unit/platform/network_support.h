#pragma once

#include "common/transport/data/tcp_stream.h"
#include "common/transport/socket_network.h"
#include "common/transport/transport.h"
#include "tests/unit/platform/support.h"

namespace gabion {

/// A port that is closed until the test listens on it. Keeping it bound stops the kernel from giving it to anyone else.
class ReservedPort {
public:
    ReservedPort();

    [[nodiscard]] std::string on(std::string_view host = "127.0.0.1") const {
        return fmt::format("{}:{}", host, port_);
    }

private:
    Descriptor socket_;
    std::uint16_t port_ = 0;
};

/// Stands between one client and a server, as the wire does.
class Wire {
public:
    Wire(EventLoop& loop, const SocketAddress& server);

    [[nodiscard]] std::string address() const { return port_.on(); }

    /// Ends both TCP connections, as the death of either process would.
    void cut() { tasks_.cancel(); }

    std::string seen;  ///< Every byte, in either direction.
    bool flip_next_bytes = false;

private:
    Task<> serve(SocketAddress server);
    Task<> relay(TcpStream& from, TcpStream& to);

    EventLoop& loop_;
    ReservedPort port_;
    Descriptor listening_ = must(listen_on(port_.on()));
    TaskGroup tasks_;
};

/// A server that admits one client, both on one loop.
class NetworkTest : public LoopTest {
protected:
    struct Ends {
        std::unique_ptr<Connection> client;
        std::unique_ptr<Connection> server;
    };

    explicit NetworkTest(Plane tested) : plane(tested) {}

    [[nodiscard]] const KeyBytes& public_half(const SecretKey& key) const {
        return plane == Plane::control ? key.public_key.control : key.public_key.data;
    }

    Network::Admit admit();
    void listen(std::string_view host = "127.0.0.1");
    void listen_with(Patience patience);
    SocketAddress server_address() { return must(loop.run(resolve(loop, port.on(), soon()))).front(); }

    Task<Result<std::unique_ptr<Connection>>> dial(std::string address);
    Ends connect(const std::string& address);
    Ends connect() { return connect(port.on()); }
    TcpStream connect_bare() { return must(loop.run(TcpStream::connect(loop, server_address(), soon()))); }

    Result<Frame> receive(Connection& connection) { return loop.run(connection.receive()); }
    void expect_round_trip(const Ends& ends);

    /// Whether the other side closes `stream` within the time limit.
    bool is_hung_up_on(TcpStream& stream);

    const Plane plane;
    const SecretKey server_key = generate_key(loop.random());
    const SecretKey client_key = generate_key(loop.random());
    const std::unique_ptr<Network> server_network = make_socket_network(loop, server_key);
    const std::unique_ptr<Network> client_network = make_socket_network(loop, client_key);
    ReservedPort port;
    std::vector<KeyBytes> asked_about;
    std::unique_ptr<Transport> impatient_transport;
    std::unique_ptr<Listener> listener;
};

}  // namespace gabion
