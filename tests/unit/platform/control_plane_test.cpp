#include "common/transport/control/piece_connection.h"
#include "common/transport/control/zmq_socket.h"
#include "tests/unit/platform/network_support.h"

namespace gabion {
namespace {

using namespace std::string_literals;

const std::string greeting = "gabion1";
const std::string first_counts(8, '\0');

class ControlPlane : public NetworkTest {
protected:
    ControlPlane() : NetworkTest(Plane::control) {}

    /// A DEALER that holds `key`, and sends whatever the test says.
    std::unique_ptr<ZmqSocket> bare_dealer(const SecretKey& key, const std::string& routing_id = {}) {
        auto dealer = std::make_unique<ZmqSocket>(loop, context, zmq::socket_type::dealer);
        if (!routing_id.empty()) dealer->raw().set(zmq::sockopt::routing_id, routing_id);
        dealer->raw().set(zmq::sockopt::curve_serverkey, key_option(server_key.public_key.control));
        dealer->raw().set(zmq::sockopt::curve_publickey, key_option(key.public_key.control));
        dealer->raw().set(zmq::sockopt::curve_secretkey, key_option(key.control));
        dealer->raw().connect("tcp://" + port.on());
        return dealer;
    }

    /// What the server's `receive` makes of this message from an admitted client.
    Result<Frame> server_reading(std::initializer_list<ByteView> parts) {
        const auto dealer = bare_dealer(client_key);
        must(dealer->send({bytes_of(greeting)}));
        must(dealer->send(parts));
        return receive(*loop.run(listener->accept()));
    }

    Result<Frame> server_reading(const std::string& message) { return server_reading({bytes_of(message)}); }

    zmq::context_t context;
};

TEST_F(ControlPlane, APieceIsTwoCountsAndThenFrames) {
    listen();
    EXPECT_EQ(must(server_reading(first_counts + "\1\4\0\0\0\0\0\0\0head"s)).head, "head");
}

TEST_F(ControlPlane, ABadPieceEndsItsConnectionWithTheReason) {
    listen();
    const Ends bystander = connect();
    EXPECT_TRUE(fails(server_reading("short"), Errc::malformed, "too short"));
    EXPECT_TRUE(fails(server_reading({bytes_of(first_counts), bytes_of(first_counts)}), Errc::malformed));
    EXPECT_TRUE(fails(server_reading("\1\0\0\0\0\0\0\0"s), Errc::unavailable, "was lost"));
    EXPECT_TRUE(fails(server_reading("\0\0\0\0\1\0\0\0"s), Errc::malformed, "flow control"));
    EXPECT_TRUE(fails(server_reading(first_counts + "\1\0\0\0\0\xff\xff\xff\xff"s), Errc::too_large));
    expect_round_trip(bystander);
}

TEST_F(ControlPlane, AMessageLargerThanAPieceNeverReachesTheServer) {
    listen_with({.idle = 200ms});
    const std::string whole_frame = first_counts + "\1\0\0\1\0\0\0\0\0"s + std::string(64 * KiB, 'h');
    EXPECT_TRUE(fails(server_reading(whole_frame), Errc::unavailable));
}

TEST_F(ControlPlane, APeerThatOverrunsItsWindowIsCutOff) {
    std::vector<std::size_t> sizes_sent;
    PieceConnection connection(loop, {}, [&](ByteView message) -> Result<> {
        sizes_sent.push_back(message.size());
        return {};
    });
    const Buffer piece = Buffer::copy_of(bytes_of(first_counts + "\1\0\0\0\0\0\0\0\0"s));
    for (std::uint32_t number = 0; number <= PieceConnection::window; ++number) {
        EXPECT_THAT(sizes_sent, testing::IsEmpty());
        store_little32(piece.span(), 0, number);
        connection.deliver(piece.span());
    }
    EXPECT_THAT(sizes_sent, testing::ElementsAre(0));
    for (std::uint32_t number = 0; number < PieceConnection::window; ++number) must(receive(connection));
    EXPECT_TRUE(fails(receive(connection), Errc::malformed, "flow control"));
}

TEST_F(ControlPlane, FramesDoNotPileUpForAPeerThatHasStoppedReading) {
    listen();
    const Ends ends = connect();
    const Buffer payload = noise(MiB);
    for (int number = 0; number < 100; ++number) {
        ends.server->send({std::to_string(number), payload});
        run_turns(1);
    }
    EXPECT_TRUE(fails(receive(*ends.server), Errc::unavailable, "unread"));
    int number = 0;
    for (Result<Frame> frame; (frame = receive(*ends.client));) EXPECT_EQ(frame->head, std::to_string(number++));
    EXPECT_LT(number, 100);
}

TEST_F(ControlPlane, ASilentPeerIsDroppedAndToldSo) {
    listen_with({.idle = 20ms});
    const Ends ends = connect();
    EXPECT_TRUE(fails(receive(*ends.server), Errc::unavailable, "silent"));
    EXPECT_TRUE(fails(receive(*ends.client), Errc::unavailable));
}

TEST_F(ControlPlane, PeersThatTalkOrAreHeldBackOutlastASilentOne) {
    listen_with({.idle = 1s});
    const Ends held_back = connect();
    held_back.client->send({"", noise(8 * MiB)});
    const Ends talkative = connect();
    for (int period = 0; period < 2; ++period) {
        const Ends silent = connect();
        TaskGroup receiver(loop.loop());
        receiver.spawn(discard(silent.server->receive()));
        EXPECT_TRUE(eventually([&] {
            expect_round_trip(talkative);
            return receiver.empty();
        }));
    }
    EXPECT_EQ(must(receive(*held_back.server)).payload.size(), 8 * MiB);
}

TEST_F(ControlPlane, APieceOfADroppedConversationIsAnsweredWithTheEnd) {
    listen();
    const auto dealer = bare_dealer(client_key);
    must(dealer->send({bytes_of(first_counts + "\1\0\0\0\0\0\0\0\0"s)}));
    EXPECT_TRUE(loop.run(dealer->receive()).front().empty());
}

TEST_F(ControlPlane, TakingOverARoutingIdDoesNotTakeOverAnIdentity) {
    listener = must(server_network->listen(plane, port.on(), [](const KeyBytes& /*key*/) { return true; }));
    auto dealer = bare_dealer(client_key, "shared");
    must(dealer->send({bytes_of(greeting)}));
    const auto server = loop.run(listener->accept());

    std::optional<Result<Frame>> outcome;
    const auto take = [&]() -> Task<> { outcome = co_await server->receive(); };
    TaskGroup receiver(loop.loop());
    receiver.spawn(take());
    const SecretKey other = generate_key(loop.random());
    // ZeroMQ ignores a newcomer for as long as it takes the id's first owner to be connected.
    for (const Deadline deadline = soon(); !outcome && loop.loop().now() < deadline;) {
        dealer = bare_dealer(other, "shared");
        must(dealer->send({bytes_of(first_counts + "\1\0\0\0\0\0\0\0\0"s)}));
        const Deadline retry = loop.loop().after(100ms);
        eventually([&] { return outcome || loop.loop().now() > retry; });
    }
    EXPECT_TRUE(fails(outcome.value_or(Frame{}), Errc::malformed));
}

}  // namespace
}  // namespace gabion
