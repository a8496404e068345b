#include "tests/support/sim/network.h"

#include <deque>

#include "tests/support/sim/channel.h"
#include "tests/support/sim/world.h"

namespace gabion::sim {
namespace {

class SimConnection final : public Connection {
public:
    SimConnection(std::shared_ptr<Channel> channel, Side side) : channel_(std::move(channel)), side_(side) {}
    ~SimConnection() override { channel_->close(side_); }

    void send(Frame frame) override { channel_->send(side_, std::move(frame)); }
    Task<> drain() override { return channel_->drain(side_); }
    Task<Result<Frame>> receive() override { return channel_->receive(side_); }
    [[nodiscard]] const KeyBytes& peer() const override { return channel_->peer_key(side_); }

    Channel& channel() { return *channel_; }

private:
    std::shared_ptr<Channel> channel_;
    Side side_;
};

class SimListener final : public Listener {
public:
    SimListener(Fabric::Port& port, Network::Admit admit)
        : port_(port), admit_(std::move(admit)), handshakes_(port.process->loop()) {
        port_.offer = [this](std::shared_ptr<Channel> channel) {
            handshakes_.spawn(shake_hands(std::make_unique<SimConnection>(std::move(channel), Side::server)));
        };
    }
    ~SimListener() override { port_.offer = nullptr; }

    Task<std::unique_ptr<Connection>> accept() override {
        while (admitted_.empty()) co_await arrived_.wait();
        auto connection = std::move(admitted_.front());
        admitted_.pop_front();
        co_return connection;
    }

private:
    Task<> shake_hands(std::unique_ptr<SimConnection> connection) {
        if (!connection->channel().answer(admit_)) co_return;
        admitted_.push_back(std::move(connection));
        arrived_.notify();
    }

    Fabric::Port& port_;
    Network::Admit admit_;
    std::deque<std::unique_ptr<Connection>> admitted_;
    Signal arrived_;
    TaskGroup handshakes_;
};

class SimNetwork final : public Network {
public:
    explicit SimNetwork(Process& process) : process_(process), fabric_(process.world().fabric()) {}

    Result<std::unique_ptr<Listener>> listen(Plane plane, const std::string& address, Admit admit) override {
        Fabric::Port& port = fabric_.port(address);
        if (port.offer) return fail(Errc::io_error, "cannot listen on {}: Address already in use", address);
        port = {.process = &process_, .plane = plane};
        return std::make_unique<SimListener>(port, std::move(admit));
    }

    Task<Result<std::unique_ptr<Connection>>> connect(Plane plane, Endpoint server, Deadline deadline) override {
        auto channel = fabric_.open_channel(process_, plane, server);
        if (!channel) {
            co_await sleep_until(process_.loop().after(fabric_.draw_delay()));
            co_return fail(Errc::unavailable, "{}: the connection was refused", server.address);
        }
        auto connection = std::make_unique<SimConnection>(std::move(channel), Side::client);
        CO_TRY(co_await connection->channel().connect(deadline));
        co_return connection;
    }

private:
    Process& process_;
    Fabric& fabric_;
};

}  // namespace

std::unique_ptr<Network> make_network(Process& process) { return std::make_unique<SimNetwork>(process); }

}  // namespace gabion::sim
