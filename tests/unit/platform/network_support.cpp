#include "tests/unit/platform/network_support.h"

#include <netinet/in.h>

namespace gabion {

ReservedPort::ReservedPort() : socket_(socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    // The zero address of IPv6 covers IPv4 as well. The port lies at the same place in both kinds.
    sockaddr_in6 address{.sin6_family = static_cast<sa_family_t>(socket_ ? AF_INET6 : AF_INET)};
    if (!socket_) socket_ = Descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    const int yes = 1;
    GABION_ASSERT(bind(socket_.get(), generic, size) == 0 && getsockname(socket_.get(), generic, &size) == 0 &&
                  setsockopt(socket_.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) == 0);
    port_ = ntohs(address.sin6_port);
}

Wire::Wire(EventLoop& loop, const SocketAddress& server) : loop_(loop), tasks_(loop.loop()) {
    tasks_.spawn(serve(server));
}

Task<> Wire::serve(SocketAddress server) {
    ReadWatch watch(loop_, listening_.get());
    co_await watch.readable();
    TcpStream near = must(
        TcpStream::adopt(loop_, Descriptor(accept4(listening_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC))));
    TcpStream far = must(co_await TcpStream::connect(loop_, server, never));
    TaskGroup back(loop_.loop());
    back.spawn(relay(far, near));
    co_await relay(near, far);
}

Task<> Wire::relay(TcpStream& from, TcpStream& to) {
    while (const Result<Buffer> bytes = co_await from.receive(0, never)) {
        seen += text_of(bytes->span());
        if (std::exchange(flip_next_bytes, false)) bytes->span().back() ^= std::byte{1};
        if (!co_await to.send(*bytes, never)) break;
    }
    to.shut_down();
}

Network::Admit NetworkTest::admit() {
    return [this](const KeyBytes& key) {
        asked_about.push_back(key);
        return key == public_half(client_key);
    };
}

void NetworkTest::listen(std::string_view host) {
    listener = must(server_network->listen(plane, port.on(host), admit()));
}

void NetworkTest::listen_with(Patience patience) {
    const auto make = plane == Plane::control ? make_control_transport : make_data_transport;
    impatient_transport = make(loop, server_key, patience);
    listener = must(impatient_transport->listen(must(listen_on(port.on())), admit()));
}

Task<Result<std::unique_ptr<Connection>>> NetworkTest::dial(std::string address) {
    return client_network->connect(plane, {std::move(address), public_half(server_key)}, soon());
}

NetworkTest::Ends NetworkTest::connect(const std::string& address) {
    return {must(loop.run(dial(address))), loop.run(listener->accept())};
}

void NetworkTest::expect_round_trip(const Ends& ends) {
    ends.client->send({"question"});
    EXPECT_EQ(must(receive(*ends.server)).head, "question");
    ends.server->send({"answer"});
    EXPECT_EQ(must(receive(*ends.client)).head, "answer");
}

bool NetworkTest::is_hung_up_on(TcpStream& stream) {
    const Deadline deadline = soon();
    while (loop.run(stream.receive(0, deadline))) {
    }
    return loop.loop().now() < deadline;
}

}  // namespace gabion
