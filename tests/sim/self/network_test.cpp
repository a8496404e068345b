#include <gmock/gmock.h>

#include "tests/support/sim/world.h"

namespace gabion::sim {
namespace {

/// What one end of a connection has received, with "!" for a failure.
Task<> collect(Connection& connection, std::string& heard) {
    while (const auto frame = co_await connection.receive()) heard += frame->head;
    heard += "!";
}

struct TwoProcesses {
    explicit TwoProcesses(Plane used, std::uint64_t seed = 1) : plane(used), world(seed) { listen(); }

    void listen() {
        listener =
            &server.keep(server.network().listen(plane, address, [this](const KeyBytes&) { return admits; }).value());
    }

    [[nodiscard]] KeyBytes key_of(const Process& process) const {
        return plane == Plane::control ? process.key().control : process.key().data;
    }

    Result<std::unique_ptr<Connection>> dial(const Process& expected) {
        return world.run(client, client.network().connect(plane, {address, key_of(expected)}, client.loop().after(5s)));
    }

    void connect() {
        near = &client.keep(dial(server).value());
        far = &server.keep(world.run(server, listener->accept()));
        client.spawn(collect(*near, client_heard));
        server.spawn(collect(*far, server_heard));
    }

    void exchange(const std::string& text) {
        near->send({.head = text});
        far->send({.head = text});
        world.run_for(1s);
    }

    Plane plane;
    std::string address = "host:1";
    bool admits = true;
    std::string client_heard;
    std::string server_heard;
    World world;
    Process& client = world.add_process("client");
    Process& server = world.add_process("server");
    Listener* listener = nullptr;
    Connection* near = nullptr;
    Connection* far = nullptr;
};

TEST(SimNetwork, FramesArriveInOrderFromAProvenPeer) {
    TwoProcesses pair(Plane::data);
    pair.connect();
    std::string sent;
    for (int count = 0; count < 300; ++count) {
        sent += std::to_string(count);
        pair.near->send({.head = std::to_string(count)});
    }
    pair.world.run_for(1s);
    EXPECT_EQ(pair.server_heard, sent);
    EXPECT_EQ(pair.far->peer(), pair.client.key().data);
}

TEST(SimNetwork, EitherSideRefusesAWrongKey) {
    TwoProcesses pair(Plane::control);
    EXPECT_TRUE(failed_with(pair.dial(pair.client), Errc::permission_denied));
    pair.admits = false;
    EXPECT_TRUE(failed_with(pair.dial(pair.server), Errc::permission_denied));
}

TEST(SimNetwork, PortInUseIsNamed) {
    TwoProcesses pair(Plane::data);
    EXPECT_THAT(pair.client.network().listen(Plane::data, pair.address, {}).error().message,
                testing::HasSubstr(pair.address));
}

TEST(SimNetwork, KilledServerResetsItsPeersAndRefusesAtOnce) {
    TwoProcesses pair(Plane::data);
    pair.connect();
    pair.server.crash(Crash::kill);
    EXPECT_TRUE(failed_with(pair.dial(pair.server), Errc::unavailable));
    EXPECT_LT(pair.world.now(), 1s);
    pair.world.run_for(1s);
    EXPECT_EQ(pair.client_heard, "!");
}

TEST(SimNetwork, MachineWithoutPowerIsSilentUntilItRestarts) {
    TwoProcesses pair(Plane::data);
    pair.connect();
    pair.server.crash(Crash::power_loss);
    pair.near->send({.head = "a"});
    EXPECT_TRUE(failed_with(pair.dial(pair.server), Errc::unavailable));
    EXPECT_GT(pair.world.now(), 4s);
    EXPECT_EQ(pair.client_heard, "");
    pair.server.restart();
    pair.listen();
    pair.world.run_for(1s);
    EXPECT_EQ(pair.client_heard, "!");
    EXPECT_TRUE(pair.dial(pair.server));
}

TEST(SimNetwork, ControlListenerNeverHearsOfADisconnect) {
    for (const Plane plane : {Plane::control, Plane::data}) {
        TwoProcesses pair(plane);
        pair.connect();
        pair.client.crash(Crash::kill);
        pair.world.run_for(1min);
        EXPECT_EQ(pair.server_heard, plane == Plane::control ? "" : "!");
    }
}

TEST(SimNetwork, ClosedConnectionDeliversAPrefixAndSometimesLate) {
    std::set<std::string> heard;
    bool late = false;
    for (std::uint64_t seed = 0; seed < 100; ++seed) {
        TwoProcesses pair(Plane::data, seed);
        pair.connect();
        pair.near->send({.head = "a"});
        pair.near->send({.head = "b"});
        pair.client.crash(Crash::kill);
        pair.world.run_for(1s);
        const bool early = !pair.server_heard.empty();
        pair.world.run_for(5s);
        late |= !early && pair.server_heard.starts_with("a");
        heard.insert(pair.server_heard);
    }
    EXPECT_THAT(heard, testing::ElementsAre("!", "a!", "ab!"));
    EXPECT_TRUE(late);
}

TEST(SimNetwork, OneWayCutHoldsFramesUntilItHeals) {
    TwoProcesses pair(Plane::data);
    pair.connect();
    pair.world.fabric().cut(pair.client, pair.server);
    pair.exchange("a");
    EXPECT_EQ(pair.client_heard, "a");
    EXPECT_EQ(pair.server_heard, "");
    pair.world.fabric().heal();
    pair.exchange("b");
    EXPECT_EQ(pair.server_heard, "ab");
}

TEST(SimNetwork, ResettingCutBreaksConnectionsForGood) {
    TwoProcesses pair(Plane::data);
    pair.connect();
    pair.world.fabric().cut(pair.server, pair.client, Cut::reset);
    EXPECT_TRUE(failed_with(pair.dial(pair.server), Errc::unavailable));
    pair.world.fabric().heal();
    pair.exchange("a");
    EXPECT_EQ(pair.client_heard, "!");
    EXPECT_EQ(pair.server_heard, "!");
    EXPECT_TRUE(pair.dial(pair.server));
}

TEST(SimNetwork, PausedPeerHoldsUpHandshakesAndDrain) {
    TwoProcesses pair(Plane::data);
    pair.connect();
    pair.server.pause();
    pair.near->send({.head = "a", .payload = Buffer::zeros(2 * MiB)});
    EXPECT_TRUE(failed_with(pair.dial(pair.server), Errc::unavailable));
    const Duration resumption = pair.world.now() + 10s;
    pair.world.after(10s, [&] { pair.server.resume(); });
    pair.world.run(pair.client, pair.near->drain());
    EXPECT_GE(pair.world.now(), resumption);
    EXPECT_EQ(pair.server_heard, "a");
}

}  // namespace
}  // namespace gabion::sim
