#include "common/transport/control/zmq_socket.h"

#include "common/transport/control/piece_connection.h"

namespace gabion {
namespace {

/// Even a call that does not wait polls the socket's mailbox, where a signal can interrupt it.
template <class Call>
auto despite_signals(Call call) {
    for (;;) {
        try {
            return call();
        } catch (const zmq::error_t& error) {
            if (error.num() != EINTR) throw;
        }
    }
}

}  // namespace

ZmqSocket::ZmqSocket(EventLoop& loop, zmq::context_t& context, zmq::socket_type type)
    : socket_(context, type), watch_(loop, socket_.get(zmq::sockopt::fd)) {
    socket_.set(zmq::sockopt::linger, 0);
}

void ZmqSocket::limit_for_pieces() {
    constexpr std::int64_t curve_overhead = 64;
    socket_.set(zmq::sockopt::maxmsgsize, std::int64_t{PieceConnection::max_piece} + curve_overhead);
    socket_.set(zmq::sockopt::rcvhwm, int{2 * PieceConnection::window});
    // A sender hears of room in its queue only for each half of it, so a peer that keeps to the window never fills
    // this.
    socket_.set(zmq::sockopt::sndhwm, int{8 * PieceConnection::window});
}

void ZmqSocket::catch_up() {
    despite_signals([this] { return socket_.get(zmq::sockopt::events); });
    watch_.interrupt();
}

Result<> ZmqSocket::send(std::initializer_list<ByteView> parts) {
    // The descriptor signals edges, and sending may use up the one that announced a message.
    watch_.interrupt();
    try {
        for (std::size_t left = parts.size(); const ByteView part : parts) {
            const auto flags =
                zmq::send_flags::dontwait | (--left > 0 ? zmq::send_flags::sndmore : zmq::send_flags::none);
            if (!despite_signals([&] { return socket_.send(zmq::const_buffer(part.data(), part.size()), flags); })) {
                return fail(Errc::unavailable, "the peer is gone, or takes no more messages");
            }
        }
    } catch (const zmq::error_t& error) {
        GABION_ASSERT(error.num() == EHOSTUNREACH);
        return closed_by_peer();
    }
    return {};
}

Task<ZmqSocket::Message> ZmqSocket::receive() {
    constexpr unsigned messages_per_turn = 64;
    if (++received_ % messages_per_turn == 0) co_await next_turn();
    Message message;
    do {
        zmq::message_t part;
        // Only a first part can be missing, since messages arrive whole.
        while (!despite_signals([&] { return socket_.recv(part, zmq::recv_flags::dontwait); })) {
            received_ = 0;
            co_await watch_.readable();
        }
        message.push_back(std::move(part));
    } while (message.back().more());
    co_return message;
}

}  // namespace gabion
