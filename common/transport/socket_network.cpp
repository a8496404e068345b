#include "common/transport/socket_network.h"

#include "common/transport/transport.h"

namespace gabion {
namespace {

class SocketNetwork final : public Network {
public:
    SocketNetwork(EventLoop& loop, const SecretKey& key)
        : loop_(loop), control_(make_control_transport(loop, key)), data_(make_data_transport(loop, key)) {}

    Result<std::unique_ptr<Listener>> listen(Plane plane, const std::string& address, Admit admit) override {
        Descriptor socket = TRY(listen_on(address));
        return in_context("cannot listen on " + address, transport(plane).listen(std::move(socket), std::move(admit)));
    }

    Task<Result<std::unique_ptr<Connection>>> connect(Plane plane, Endpoint server, Deadline deadline) override {
        const std::vector<SocketAddress> addresses = CO_TRY(co_await resolve(loop_, server.address, deadline));
        Result<std::unique_ptr<Connection>> connection;
        for (auto left = std::ssize(addresses); const SocketAddress& address : addresses) {
            // An address that swallows packets gets only its share of the time.
            const Instant now = loop_.loop().now();
            const Deadline share = now + (std::max(deadline, now) - now) / left--;
            connection = co_await transport(plane).connect(address, server.key, share);
            if (!failed_with(connection, Errc::unavailable)) break;
        }
        co_return in_context("cannot connect to " + server.address, std::move(connection));
    }

private:
    Transport& transport(Plane plane) { return plane == Plane::control ? *control_ : *data_; }

    EventLoop& loop_;
    std::unique_ptr<Transport> control_;
    std::unique_ptr<Transport> data_;
};

}  // namespace

std::unique_ptr<Network> make_socket_network(EventLoop& loop, const SecretKey& key) {
    return std::make_unique<SocketNetwork>(loop, key);
}

}  // namespace gabion
