#include <openssl/err.h>
#include <openssl/ssl.h>

#include "common/transport/data/tls_session.h"
#include "tests/unit/platform/network_support.h"

namespace gabion {
namespace {

using namespace std::string_view_literals;

class DataPlane : public NetworkTest {
protected:
    DataPlane() : NetworkTest(Plane::data) { listen_with({.handshake = 1h}); }

    /// A client on OpenSSL's own socket I/O, which owes nothing to ours.
    struct PlainClient {
        Descriptor socket;
        std::unique_ptr<SSL, decltype(&SSL_free)> ssl{nullptr, SSL_free};
    };

    PlainClient plain_client(const TlsContext& context) {
        SSL_CTX_set_cert_verify_callback(context.get(), [](X509_STORE_CTX*, void*) { return 1; }, nullptr);
        PlainClient client{Descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0))};
        const SocketAddress address = server_address();
        EXPECT_EQ(::connect(client.socket.get(), address.get(), address.size), 0);
        client.ssl.reset(SSL_new(context.get()));
        SSL_set_fd(client.ssl.get(), client.socket.get());
        SSL_set_connect_state(client.ssl.get());
        return client;
    }

    /// What the server's `receive` makes of these bytes from an admitted client.
    Result<Frame> server_reading(std::string_view bytes) {
        const PlainClient client = plain_client(make_tls_context(client_key.data));
        const int size = static_cast<int>(bytes.size());
        EXPECT_EQ(loop.run(loop.compute([&] { return SSL_write(client.ssl.get(), bytes.data(), size); })), size);
        shutdown(client.socket.get(), SHUT_WR);
        return receive(*loop.run(listener->accept()));
    }

    /// The reason that OpenSSL gives when a client with these settings tries to read.
    int refusal_of(const TlsContext& context) {
        const PlainClient client = plain_client(context);
        return loop.run(loop.compute([&] {
            char byte = 0;
            ERR_clear_error();
            SSL_read(client.ssl.get(), &byte, 1);
            return ERR_GET_REASON(ERR_get_error());
        }));
    }
};

TEST_F(DataPlane, AFrameIsAVersionTwoSizesAHeadAndAPayload) {
    const Frame frame = must(server_reading("\1\4\0\0\0\7\0\0\0headpayload"sv));
    EXPECT_EQ(frame.head, "head");
    EXPECT_EQ(text_of(frame.payload.span()), "payload");
}

TEST_F(DataPlane, ABadFrameHeaderIsRefusedByItself) {
    EXPECT_TRUE(fails(server_reading("\1\1\0\x80\0\0\0\0\0"sv), Errc::too_large, "8388609"));
    EXPECT_TRUE(fails(server_reading("\1\0\0\0\0\xff\xff\xff\xff"sv), Errc::too_large, "4294967295"));
    EXPECT_TRUE(fails(server_reading("\2\0\0\0\0\0\0\0\0"sv), Errc::unsupported, "format 2"));
}

TEST_F(DataPlane, AFrameThatIsCutOffIsNotDelivered) {
    EXPECT_TRUE(fails(server_reading("\1\4\0\0\0\7\0\0\0headpay"sv), Errc::unavailable, "closed"));
}

TEST_F(DataPlane, ASessionIsTls13WithAes128AndNoTicket) {
    const PlainClient client = plain_client(make_tls_context(client_key.data));
    ASSERT_EQ(loop.run(loop.compute([&] { return SSL_do_handshake(client.ssl.get()); })), 1);
    const auto server = loop.run(listener->accept());
    server->send({});
    char byte = 0;
    ASSERT_EQ(loop.run(loop.compute([&] { return SSL_read(client.ssl.get(), &byte, 1); })), 1);
    EXPECT_EQ(SSL_version(client.ssl.get()), TLS1_3_VERSION);
    EXPECT_STREQ(SSL_get_cipher_name(client.ssl.get()), "TLS_AES_128_GCM_SHA256");
    EXPECT_EQ(SSL_SESSION_has_ticket(SSL_get0_session(client.ssl.get())), 0);
}

TEST_F(DataPlane, OlderTlsAndClientsWithoutAKeyAreRefused) {
    const TlsContext keyless(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
    EXPECT_EQ(refusal_of(keyless), SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED);
    SSL_CTX_set_max_proto_version(keyless.get(), TLS1_2_VERSION);
    EXPECT_EQ(refusal_of(keyless), SSL_R_TLSV1_ALERT_PROTOCOL_VERSION);
    EXPECT_THAT(asked_about, testing::IsEmpty());
}

TEST_F(DataPlane, ACertificateForSomebodyElsesKeyProvesNothing) {
    const TlsContext impostor = make_tls_context(generate_key(loop.random()).data);
    const TlsContext admitted = make_tls_context(client_key.data);
    X509* certificate = SSL_CTX_get0_certificate(impostor.get());
    EVP_PKEY* claimed = SSL_CTX_get0_privatekey(admitted.get());
    ASSERT_EQ(X509_set_pubkey(certificate, claimed), 1);
    ASSERT_GT(X509_sign(certificate, claimed, nullptr), 0);
    EXPECT_EQ(refusal_of(impostor), SSL_R_TLSV1_ALERT_DECRYPT_ERROR);
    expect_round_trip(connect());
}

TEST_F(DataPlane, LongConversationsCarryOnAcrossKeyUpdates) {
    const Ends ends = connect();
    const Buffer payload = noise(MiB);
    for (int round = 0; round < 300; ++round) {
        ends.client->send({"", payload});
        ends.server->send({"", payload});
        ASSERT_TRUE(same(must(receive(*ends.server)).payload, payload));
        ASSERT_TRUE(same(must(receive(*ends.client)).payload, payload));
    }
}

TEST_F(DataPlane, FramesOfOneTurnShareARecord) {
    Wire wire(loop, server_address());
    const Ends ends = connect(wire.address());
    wire.seen.clear();
    for (int frame = 0; frame < 100; ++frame) ends.client->send({"x"});
    for (int frame = 0; frame < 100; ++frame) must(receive(*ends.server));
    constexpr std::size_t record_overhead = 22;
    EXPECT_EQ(wire.seen.size(), (100 * 10) + record_overhead);
}

TEST_F(DataPlane, ACrowdOfSilentStrangersLosesItsOldestAndKeepsNobodyOut) {
    std::vector<TcpStream> crowd;
    while (crowd.size() < 300) crowd.push_back(connect_bare());
    EXPECT_TRUE(is_hung_up_on(crowd.front()));
    expect_round_trip(connect());
}

}  // namespace
}  // namespace gabion
