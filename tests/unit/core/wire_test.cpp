#include <gmock/gmock.h>

#include <numeric>

#include "common/base/checksum.h"
#include "common/rpc/service.h"
#include "common/wire/client_messages.h"
#include "tests/support/sim/world.h"

namespace gabion {
namespace {

using testing::HasSubstr;

template <class T>
void expect_failure(const Result<T>& result, Errc code, const std::string& words) {
    ASSERT_FALSE(result) << words;
    EXPECT_EQ(result.error().code, code) << result.error().message;
    EXPECT_THAT(result.error().message, HasSubstr(words));
}

TEST(Buffer, ASliceSharesItsBytesAndOutlivesTheWhole) {
    Buffer whole = Buffer::copy_of(bytes_of("abcdef"));
    const Buffer part = whole.from(1).slice(1, 3);
    whole.fill(3, bytes_of("XY"));
    whole = {};
    EXPECT_EQ(text_of(part.span()), "cXY");
    EXPECT_TRUE(part.from(3).empty());
}

TEST(Buffer, ZerosAreAlignedAndCleanEvenInReusedMemory) {
    for (const std::size_t size : {block_size, block_size + 1, 128 * KiB, MiB + 1}) {
        std::ranges::fill(Buffer::allocate(size).span(), std::byte{1});
        const Buffer zeros = Buffer::zeros(size);
        EXPECT_TRUE(zeros.is_aligned()) << size;
        EXPECT_EQ(std::ranges::count(zeros.span(), std::byte{0}), size);
    }
}

// The check value of CRC-32C, and the examples in RFC 3720, appendix B.4.
TEST(Crc32c, GivesThePublishedValues) {
    std::string ascending(32, '\0');
    std::iota(ascending.begin(), ascending.end(), '\0');
    EXPECT_EQ(crc32c(bytes_of("123456789")), 0xe3069283);
    EXPECT_EQ(crc32c(bytes_of(std::string(32, '\0'))), 0x8a9136aa);
    EXPECT_EQ(crc32c(bytes_of(std::string(32, '\xff'))), 0x62a8ab43);
    EXPECT_EQ(crc32c(bytes_of(ascending)), 0x46dd794e);
}

TEST(Crc32c, ContinuesFromAnEarlierResult) {
    EXPECT_EQ(crc32c(bytes_of("56789"), crc32c(bytes_of("1234"))), 0xe3069283);
    EXPECT_EQ(crc32c({}, 7), 7);
}

TEST(Codec, RefusesACountThatTheInputCannotHold) {
    EXPECT_EQ(decode<std::string>(encode(3U) + "abc").value(), "abc");
    expect_failure(decode<std::string>(encode(4U) + "abc"), Errc::malformed, "count");
    expect_failure(decode<Buffer>(encode(0xffffffffU)), Errc::malformed, "count");
}

TEST(Codec, RefusesACountThatWouldTakeFarMoreMemoryThanTheInput) {
    using Large = std::vector<std::optional<std::array<std::byte, 1000>>>;
    EXPECT_EQ(decode<Large>(encode(Large(2))).value().size(), 2);
    expect_failure(decode<Large>(encode(Large(100))), Errc::malformed, "count");
}

TEST(Codec, RefusesValuesThatTheirTypesDoNotHave) {
    EXPECT_EQ(decode<InodeKind>("\x02").value(), InodeKind::symlink);
    expect_failure(decode<InodeKind>("\x07"), Errc::malformed, "enumeration");
    expect_failure(decode<bool>("\x02"), Errc::malformed, "flag");
    expect_failure(decode<std::variant<bool, char>>(encode(2, true)), Errc::malformed, "variant");
    expect_failure(decode<std::variant<bool, char>>(encode(-1, true)), Errc::malformed, "variant");
}

TEST(Codec, RefusesTooFewBytesAndTooMany) {
    expect_failure(decode<std::uint32_t>("abc"), Errc::malformed, "cut short");
    expect_failure(decode<std::uint32_t>("abcdef"), Errc::malformed, "2 bytes are left over");
}

TEST(Codec, NamesAFormatVersionThatItDoesNotKnow) {
    EXPECT_EQ(decode_stored<int>("an inode", encode_stored(5)).value(), 5);
    expect_failure(decode_stored<int>("an inode", encode(std::uint8_t{200}, 5)), Errc::unsupported,
                   "an inode has format version 200");
    expect_failure(decode_stored<int>("an inode", ""), Errc::malformed, "an inode is empty");
}

/// The server answers RenewLease after as many seconds as the client's id, and refuses id zero.
class Rpc : public testing::Test {
protected:
    Rpc() {
        service->on(*this, &Rpc::renew);
        acceptor = Acceptor::listen(
                       server.env(), Plane::data, endpoint.address, [](const KeyBytes&) { return true; },
                       std::bind_front(&Rpc::dispatch, this))
                       .value();
    }

    Task<> dispatch(Incoming incoming) {
        service->dispatch(std::move(incoming));
        co_return;
    }

    Task<Result<LeaseTerms>> renew(RenewLease request) {
        if (request.client == ClientId{}) co_return fail(Errc::lease_lost, "no such client");
        co_await sleep_until(server.loop().after(std::chrono::seconds(raw(request.client))));
        co_return LeaseTerms{request.client};
    }

    template <class Request>
    auto call(Request request, Duration limit = 1min) {
        return world.run(client, channel->call(std::move(request), client.loop().after(limit)));
    }

    /// The error that the server sends back for these bytes.
    Result<> refusal_of(std::string head) {
        connection = world.run(client, client.network().connect(Plane::data, endpoint, never)).value();
        connection->send({std::move(head)});
        return std::unexpected(unpack<Error>(world.run(client, connection->receive()).value()).value());
    }

    sim::World world{1};
    sim::Process& client = world.add_process("client");
    sim::Process& server = world.add_process("server");
    Endpoint endpoint{"server:1", server.key().data};
    std::unique_ptr<Acceptor> acceptor;
    std::optional<Service> service{std::in_place, server.loop()};
    std::shared_ptr<Channel> channel = Channel::dial(client.env(), Plane::data, endpoint);
    std::unique_ptr<Connection> connection;
};

TEST_F(Rpc, AnswersFindTheirCallsInAnyOrder) {
    Call slow(channel, RenewLease{ClientId{5}});
    EXPECT_EQ(call(RenewLease{ClientId{1}}).value().client, ClientId{1});
    EXPECT_FALSE(slow.result());
    EXPECT_TRUE(world.run(client, slow.wait(never)));
    EXPECT_EQ(slow.result().value().client, ClientId{5});
}

TEST_F(Rpc, RefusalsReachTheCallerAndLeaveTheChannelUsable) {
    expect_failure(call(RenewLease{}), Errc::lease_lost, "no such client");
    expect_failure(call(GetUsage{}), Errc::unsupported, "is not served here");
    EXPECT_TRUE(call(RenewLease{ClientId{1}}));
}

TEST_F(Rpc, AnAnswerAfterTheDeadlineIsNotTakenForTheNextCalls) {
    expect_failure(call(RenewLease{ClientId{2}}, 1s), Errc::unavailable, "server:1 does not answer");
    EXPECT_EQ(call(RenewLease{ClientId{5}}).value().client, ClientId{5});
}

TEST_F(Rpc, ARequestThatTheServerDropsIsAnswered) {
    world.after(1s, [this] { service.reset(); });
    expect_failure(call(RenewLease{ClientId{5}}), Errc::unavailable, "gave the request up");
}

TEST_F(Rpc, ClosingFailsTheCallsUnderWayAndAllLaterOnes) {
    world.after(1s, [this] { channel->close(); });
    expect_failure(call(RenewLease{ClientId{5}}), Errc::unavailable, "was closed");
    expect_failure(call(RenewLease{ClientId{1}}), Errc::unavailable, "was closed");
}

TEST_F(Rpc, AMalformedRequestIsRefused) {
    expect_failure(refusal_of(encode(Envelope{.method = Method::renew_lease, .id = 1}, 'x')), Errc::malformed,
                   "cut short");
}

TEST_F(Rpc, AMalformedEnvelopeIsExplainedAndEndsOnlyItsOwnConnection) {
    expect_failure(refusal_of(encode(wire_version)), Errc::malformed, "cut short");
    EXPECT_FALSE(world.run(client, connection->receive()));
    EXPECT_TRUE(call(RenewLease{ClientId{1}}));
}

TEST_F(Rpc, AnUnknownWireVersionIsNamed) {
    expect_failure(refusal_of(encode(Envelope{.version = 200})), Errc::unsupported, "wire version 200");
}

}  // namespace
}  // namespace gabion
