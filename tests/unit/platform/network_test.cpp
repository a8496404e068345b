#include "tests/unit/platform/network_support.h"

namespace gabion {
namespace {

class BothPlanes : public NetworkTest, public testing::WithParamInterface<Plane> {
protected:
    BothPlanes() : NetworkTest(GetParam()) {}

    /// Sizes on both sides of every boundary: of parts, records, pieces and batches.
    static Frame frame_numbered(std::size_t number) {
        constexpr auto sizes = std::to_array<std::size_t>({0, 1, 9, 100, 2039, 4096, 16375, 16384, 32760, 300'000, 3});
        return {std::string(text_of(noise(sizes.at(number / sizes.size() % sizes.size()), number).span())),
                noise(sizes.at(number % sizes.size()), number + 1)};
    }

    void expect_frame(Connection& connection, const Frame& expected) {
        const Frame frame = must(receive(connection));
        ASSERT_TRUE(frame.head == expected.head);
        ASSERT_TRUE(same(frame.payload, expected.payload));
        ASSERT_TRUE(frame.payload.size() < block_size || frame.payload.is_aligned());
    }

    /// Sends `count` large frames as fast as the connection drains.
    static Task<> stream(Connection& connection, std::size_t count, std::size_t& sent) {
        for (const Buffer payload = noise(MiB); sent < count; ++sent) {
            connection.send({std::to_string(sent), payload});
            co_await connection.drain();
        }
    }
};

TEST_P(BothPlanes, EachSideLearnsTheOthersKey) {
    listen();
    const Ends ends = connect();
    EXPECT_EQ(ends.client->peer(), public_half(server_key));
    EXPECT_EQ(ends.server->peer(), public_half(client_key));
    expect_round_trip(ends);
    EXPECT_THAT(asked_about, testing::ElementsAre(public_half(client_key)));
}

TEST_P(BothPlanes, FramesOfAnySizeArriveWholeAndInOrderBothWaysAtOnce) {
    constexpr std::size_t count = 242;
    listen();
    const Ends ends = connect();
    for (std::size_t number = 0; number < count; ++number) {
        ends.client->send(frame_numbered(number));
        ends.server->send(frame_numbered(number));
    }
    for (std::size_t number = 0; number < count; ++number) {
        ASSERT_NO_FATAL_FAILURE(expect_frame(*ends.server, frame_numbered(number)));
        ASSERT_NO_FATAL_FAILURE(expect_frame(*ends.client, frame_numbered(number)));
    }
}

TEST_P(BothPlanes, ThousandsOfFramesSentOneATurnWaitForASlowReader) {
    listen();
    const Ends ends = connect();
    for (int number = 0; number < 5000; ++number) {
        ends.server->send({std::to_string(number)});
        run_turns(1);
    }
    for (int number = 0; number < 5000; ++number) ASSERT_EQ(must(receive(*ends.client)).head, std::to_string(number));
}

TEST_P(BothPlanes, TheLargestFrameArrives) {
    listen();
    const Ends ends = connect();
    const Frame largest{std::string(Frame::max_head, 'h'), noise(Frame::max_payload)};
    ends.client->send(largest);
    expect_frame(*ends.server, largest);
}

TEST_P(BothPlanes, AFrameOverTheLimitFailsTheConnectionInsteadOfBeingSkipped) {
    listen();
    for (const Frame& frame :
         {Frame{std::string(Frame::max_head + 1, 'h')}, Frame{"", noise(Frame::max_payload + 1)}}) {
        const Ends ends = connect();
        ends.client->send(frame);
        ends.client->send({"later"});
        EXPECT_TRUE(fails(receive(*ends.client), Errc::too_large));
        EXPECT_TRUE(fails(receive(*ends.server), Errc::unavailable));
    }
}

TEST_P(BothPlanes, ManyClientsKeepTheirOwnConversations) {
    listen();
    std::vector<Ends> all(30);
    for (Ends& ends : all) ends = connect();
    for (std::size_t index = 0; index < all.size(); ++index) {
        all[index].client->send(frame_numbered(index));
        all[index].server->send(frame_numbered(index + 1));
    }
    for (std::size_t index = all.size(); index-- > 0;) {
        expect_frame(*all[index].server, frame_numbered(index));
        expect_frame(*all[index].client, frame_numbered(index + 1));
    }
}

TEST_P(BothPlanes, AReaderThatStopsHoldsBackItsOwnSenderAndNoOther) {
    constexpr std::size_t count = 150;
    listen();
    const Ends stalled = connect();
    const Ends lively = connect();
    std::size_t sent = 0;
    TaskGroup sender(loop.loop());
    sender.spawn(stream(*stalled.client, count, sent));
    for (int trip = 0; trip < 1000; ++trip) expect_round_trip(lively);
    EXPECT_LT(sent, count / 2);
    for (std::size_t number = 0; number < count; ++number) {
        ASSERT_EQ(must(receive(*stalled.server)).head, std::to_string(number));
    }
}

TEST_P(BothPlanes, ABusyConnectionLeavesTurnsForTheRestOfTheLoop) {
    listen();
    const Ends ends = connect();
    std::size_t sent = 0;
    std::size_t received = 0;
    const auto sink = [&]() -> Task<> {
        while (co_await ends.server->receive()) ++received;
    };
    TaskGroup tasks(loop.loop());
    tasks.spawn(stream(*ends.client, std::numeric_limits<std::size_t>::max(), sent));
    tasks.spawn(sink());
    while (received < 50) {
        const std::size_t before = received;
        run_turns(1);
        ASSERT_LE(received - before, 8);
    }
}

TEST_P(BothPlanes, AServerWithAnotherKeyIsRefused) {
    listen();
    const Endpoint expected{port.on(), public_half(generate_key(loop.random()))};
    EXPECT_TRUE(
        fails(loop.run(client_network->connect(plane, expected, soon())), Errc::permission_denied, "another key"));
    EXPECT_THAT(asked_about, testing::IsEmpty());
    expect_round_trip(connect());
}

TEST_P(BothPlanes, AClientThatIsNotAdmittedIsToldSoAndNeverAccepted) {
    listen();
    const SecretKey stranger = generate_key(loop.random());
    const auto network = make_socket_network(loop, stranger);
    const auto intrude = [&]() -> Task<Result<Frame>> {
        const auto connection = CO_TRY(co_await network->connect(plane, {port.on(), public_half(server_key)}, soon()));
        connection->send({"let me in", noise(MiB)});
        co_return co_await connection->receive();
    };
    EXPECT_TRUE(fails(loop.run(intrude()), Errc::permission_denied, "does not admit our key"));
    EXPECT_THAT(asked_about, testing::ElementsAre(public_half(stranger)));
    EXPECT_EQ(connect().server->peer(), public_half(client_key));
}

TEST_P(BothPlanes, APortInUseIsNamedAndIsFreeAgainOnceItsListenerIsGone) {
    listen();
    expect_round_trip(connect());
    EXPECT_TRUE(fails(server_network->listen(plane, port.on(), admit()), Errc::exists,
                      port.on() + ": the port is already in use"));
    listener.reset();
    listen();
    expect_round_trip(connect());
}

TEST_P(BothPlanes, AClosedPortFailsWithoutWaitingForTheDeadline) {
    EXPECT_TRUE(fails(loop.run(client_network->connect(plane, {port.on(), public_half(server_key)}, never)),
                      Errc::unavailable, port.on()));
}

TEST_P(BothPlanes, ASilentServerFailsAtTheDeadline) {
    const Descriptor silent = must(listen_on(port.on()));
    const Deadline deadline = loop.loop().after(50ms);
    EXPECT_TRUE(fails(loop.run(client_network->connect(plane, {port.on(), public_half(server_key)}, deadline)),
                      Errc::unavailable, "no answer"));
    EXPECT_GE(loop.loop().now(), deadline);
}

TEST_P(BothPlanes, AHostMayBeAName) {
    listen("localhost");
    expect_round_trip(connect(port.on("localhost")));
}

TEST_P(BothPlanes, AHostMayBeAnIpv6Address) {
    if (!contents_of("/proc/net/if_inet6").contains(" lo")) GTEST_SKIP() << "this machine has no IPv6 loopback";
    listen("[::1]");
    expect_round_trip(connect(port.on("[::1]")));
}

TEST_P(BothPlanes, GarbageIsHungUpOnAndHarmsNobody) {
    listen();
    const Ends ends = connect();
    const std::string request = "GET / HTTP/1.1\r\nHost: gabion\r\n\r\n";
    for (const Buffer& garbage :
         {noise(100, 1), noise(100'000, 2), Buffer::zeros(100), Buffer::copy_of(bytes_of(request))}) {
        TcpStream stream = connect_bare();
        std::ignore = loop.run(stream.send(garbage, soon()));
        EXPECT_TRUE(is_hung_up_on(stream));
    }
    expect_round_trip(ends);
    expect_round_trip(connect());
    EXPECT_EQ(asked_about.size(), 2);
}

TEST_P(BothPlanes, AStalledHandshakeHoldsUpNoOther) {
    listen_with({.handshake = 1h});
    const TcpStream silent = connect_bare();
    expect_round_trip(connect());
}

TEST_P(BothPlanes, AStalledHandshakeIsEnded) {
    listen_with({.handshake = 20ms});
    TcpStream silent = connect_bare();
    EXPECT_TRUE(is_hung_up_on(silent));
}

TEST_P(BothPlanes, AClientHearsWhenTheServerDestroysItsConnection) {
    listen();
    Ends ends = connect();
    ends.server.reset();
    EXPECT_TRUE(fails(receive(*ends.client), Errc::unavailable));
}

TEST_P(BothPlanes, AServerThatSendsFindsOutThatItsPeerDied) {
    listen();
    Wire wire(loop, server_address());
    const Ends ends = connect(wire.address());
    wire.cut();
    TaskGroup receiver(loop.loop());
    receiver.spawn(discard(ends.server->receive()));
    EXPECT_TRUE(eventually([&] {
        ends.server->send({"anybody there?"});
        return receiver.empty();
    }));
    EXPECT_TRUE(fails(receive(*ends.server), Errc::unavailable));
}

TEST_P(BothPlanes, SendingToADeadServerEndsInAnErrorAndNoSignal) {
    listen();
    Ends ends = connect();
    ends.server.reset();
    listener.reset();
    std::size_t sent = 0;
    loop.run(stream(*ends.client, 100, sent));
    EXPECT_TRUE(fails(receive(*ends.client), Errc::unavailable));
}

TEST_P(BothPlanes, AConnectionDoesNotCarryOnWithARestartedServer) {
    listen();
    Ends old = connect();
    old.server.reset();
    listener.reset();
    listen();
    old.client->send({"stale"});
    EXPECT_TRUE(fails(receive(*old.client), Errc::unavailable));
    old.client->send({"stale"});
    EXPECT_TRUE(fails(receive(*old.client), Errc::unavailable));
    expect_round_trip(connect());
    EXPECT_EQ(asked_about.size(), 2);
}

TEST_P(BothPlanes, AReceiveCancelledInMidFrameLosesNothing) {
    listen();
    const Ends ends = connect();
    const Frame large{"head", noise(16 * MiB)};
    ends.client->send(large);
    std::optional<Frame> arrived;
    const auto take = [&]() -> Task<> { arrived = must(co_await ends.server->receive()); };
    int attempts = 0;
    for (; !arrived; ++attempts) cancel_after(1, take());
    EXPECT_GT(attempts, 1);
    EXPECT_TRUE(same(arrived->payload, large.payload));
    expect_round_trip(ends);
}

TEST_P(BothPlanes, EverythingCanBeDestroyedAtAnyMoment) {
    const auto converse = [&]() -> Task<> {
        const auto client = must(co_await dial(port.on()));
        const auto server = co_await listener->accept();
        for (const Buffer payload = noise(300'000);;) {
            client->send({"", payload});
            server->send(must(co_await server->receive()));
            must(co_await client->receive());
        }
    };
    for (int turns = 0; turns < 3000; turns += 1 + (turns / 8)) {
        listen();
        cancel_after(turns, converse());
        listener.reset();
    }
    listen();
    expect_round_trip(connect());
}

TEST_P(BothPlanes, TheWireShowsNoPlaintext) {
    listen();
    Wire wire(loop, server_address());
    const Ends ends = connect(wire.address());
    const Frame secret{"a confidential head", Buffer::copy_of(bytes_of(std::string(100'000, 'p')))};
    ends.client->send(secret);
    expect_frame(*ends.server, secret);
    ends.server->send(secret);
    expect_frame(*ends.client, secret);
    EXPECT_GT(wire.seen.size(), 2 * secret.payload.size());
    EXPECT_FALSE(wire.seen.contains("confidential"));
    EXPECT_FALSE(wire.seen.contains(std::string(16, 'p')));
}

TEST_P(BothPlanes, ABitFlippedOnTheWireEndsTheConnection) {
    listen();
    Wire wire(loop, server_address());
    const Ends ends = connect(wire.address());
    expect_round_trip(ends);
    wire.flip_next_bytes = true;
    ends.server->send({"altered"});
    ends.server->send({"later"});
    EXPECT_TRUE(fails(receive(*ends.client), Errc::unavailable));
}

TEST_P(BothPlanes, NoDescriptorPassesToAChildProgram) {
    const std::set<int> before = numbers_in("/proc/self/fd");
    listen();
    const Ends ends = connect();
    const EventLoop another;
    for (const int descriptor : numbers_in("/proc/self/fd")) {
        EXPECT_TRUE(before.contains(descriptor) || fcntl(descriptor, F_GETFD) != 0) << descriptor;
    }
}

INSTANTIATE_TEST_SUITE_P(, BothPlanes, testing::Values(Plane::control, Plane::data),
                         [](const auto& test) { return test.param == Plane::control ? "Control" : "Data"; });

TEST(Address, IsTakenApart) {
    const auto parts = [](std::string_view address) {
        const HostPort place = must(parse_address(address));
        return fmt::format("{} {}", place.host, place.port);
    };
    EXPECT_EQ(parts("db-1.example:7000"), "db-1.example 7000");
    EXPECT_EQ(parts("10.0.0.1:65535"), "10.0.0.1 65535");
    EXPECT_EQ(parts("[fe80::1%eth0]:1"), "fe80::1%eth0 1");
}

TEST(Address, ABadOneIsRefusedWithTheReason) {
    const std::map<std::string, std::string> reasons{{"", "no port"},
                                                     {"host", "no port"},
                                                     {"[::1]", "no port"},
                                                     {":7000", "no host"},
                                                     {"::1:7000", "brackets"},
                                                     {"host:", "1 to 65535"},
                                                     {"host:0", "1 to 65535"},
                                                     {"host:65536", "1 to 65535"},
                                                     {"host:7a", "1 to 65535"},
                                                     {"host:-1", "1 to 65535"},
                                                     {"a b:1", "neither a name"},
                                                     {"a\nb:1", "a\\x0ab"},
                                                     {"tcp://host:1", "neither a name"}};
    for (const auto& [address, reason] : reasons) {
        EXPECT_TRUE(fails(parse_address(address), Errc::invalid_argument, reason)) << address;
    }
}

}  // namespace
}  // namespace gabion
