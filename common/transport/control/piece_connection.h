#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>

#include "common/runtime/real/event_loop.h"
#include "common/transport/framing.h"

namespace gabion {

/// A Connection over a link that carries messages of bounded size, and that may drop one and go on, as ZeroMQ does.
///
/// The stream of frames is cut into *pieces*, one for each message. ZeroMQ bounds its queues in messages, and this
/// makes that a bound in bytes. Each piece starts with two counts: the pieces with content sent before it, and those of
/// the peer's that have been read. The first shows a loss. The second opens a window, which is how one slow reader
/// holds back its own peer on a socket that many share. An empty message says that the connection is closed.
class PieceConnection : public Connection {
public:
    static constexpr std::size_t max_piece = 32 * KiB;
    static constexpr std::uint32_t window = 128;

    /// Hands one message to the link, without waiting.
    using Transmit = std::function<Result<>(ByteView message)>;

    PieceConnection(EventLoop& loop, const KeyBytes& peer, Transmit transmit);

    void send(Frame frame) final;
    Task<> drain() final { return outbox_.drain(); }
    Task<Result<Frame>> receive() final;
    [[nodiscard]] const KeyBytes& peer() const final { return peer_; }

    /// Sends the message that opens a connection. No later one is like it.
    void greet();
    static bool is_greeting(ByteView message);

    /// Takes a message from the link.
    void deliver(ByteView message);

    /// Whether the peer cannot send until we have read more.
    [[nodiscard]] bool holds_peer_back() const { return read_ - reported_ + unread_.size() >= window; }

    /// Ends the connection, and tells the peer if it can. What has been delivered can still be received.
    void close(const Error& error);

private:
    Result<> take_in(ByteView message);
    Result<std::optional<Frame>> assemble();
    [[nodiscard]] bool may_send() const { return !outbox_.empty() && sent_ - read_by_peer_ < window; }
    [[nodiscard]] bool owes_report() const { return !failure_ && read_ - reported_ >= window / 2; }
    void send_piece();
    Task<> keep_sending();

    EventLoop& loop_;
    KeyBytes peer_;
    Transmit transmit_;
    std::optional<Error> failure_;

    // Counts of pieces wrap around, so only their differences are compared.
    Outbox outbox_;
    std::uint32_t sent_ = 0;
    std::uint32_t read_by_peer_ = 0;
    Signal sendable_;

    std::deque<Buffer> unread_;
    FrameAssembler assembler_;
    std::uint32_t read_ = 0;
    std::uint32_t reported_ = 0;
    Signal receivable_;

    TaskGroup tasks_;
};

}  // namespace gabion
