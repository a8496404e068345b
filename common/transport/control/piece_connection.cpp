#include "common/transport/control/piece_connection.h"

#include <algorithm>
#include <array>

#include "common/transport/transport.h"

namespace gabion {
namespace {

constexpr std::size_t sent_at = 0;
constexpr std::size_t read_at = 4;
constexpr std::size_t counts_size = 8;

/// Shorter than any piece.
constexpr std::string_view greeting = "gabion1";

/// Senders are meant to `drain`, but notices go out unasked, and must not pile up for a peer that has stopped.
constexpr std::size_t max_backlog = 64 * MiB;

}  // namespace

PieceConnection::PieceConnection(EventLoop& loop, const KeyBytes& peer, Transmit transmit)
    : loop_(loop), peer_(peer), transmit_(std::move(transmit)), tasks_(loop.loop()) {
    tasks_.spawn(keep_sending());
}

void PieceConnection::send(Frame frame) {
    if (outbox_.size() > max_backlog) {
        close({Errc::unavailable, fmt::format("the peer has left more than {} MiB unread", max_backlog / MiB)});
    } else if (const Result<> queued = outbox_.push(std::move(frame)); !queued) {
        close(queued.error());
    }
    sendable_.notify();
}

Task<Result<Frame>> PieceConnection::receive() {
    for (;;) {
        auto frame = assemble();
        if (owes_report()) sendable_.notify();
        if (!frame) {
            unread_.clear();
            close(frame.error());
        } else if (*frame) {
            co_return std::move(**frame);
        }
        if (failure_) co_return std::unexpected(*failure_);
        co_await receivable_.wait();
    }
}

void PieceConnection::greet() {
    if (const Result<> sent = transmit_(bytes_of(greeting)); !sent) close(sent.error());
}

bool PieceConnection::is_greeting(ByteView message) { return text_of(message) == greeting; }

void PieceConnection::deliver(ByteView message) {
    if (failure_) return;
    if (const Result<> taken = take_in(message); !taken) close(taken.error());
}

void PieceConnection::close(const Error& error) {
    if (failure_) return;
    failure_ = error;
    outbox_.close();
    receivable_.notify();
    std::ignore = transmit_({});
}

Result<> PieceConnection::take_in(ByteView message) {
    if (message.empty()) return closed_by_peer();
    if (message.size() < counts_size) return fail(Errc::malformed, "the peer sent a message that is too short");
    if (load_little32(message, sent_at) != static_cast<std::uint32_t>(read_ + unread_.size())) {
        return fail(Errc::unavailable, "a message from the peer was lost");
    }
    const std::uint32_t read_by_peer = load_little32(message, read_at);
    const ByteView content = message.subspan(counts_size);
    if (sent_ - read_by_peer > sent_ - read_by_peer_ || (!content.empty() && unread_.size() == window)) {
        return fail(Errc::malformed, "the peer does not keep to the flow control");
    }
    read_by_peer_ = read_by_peer;
    if (may_send()) sendable_.notify();
    if (content.empty()) return {};
    unread_.push_back(Buffer::copy_of(content));
    receivable_.notify();
    return {};
}

Result<std::optional<Frame>> PieceConnection::assemble() {
    while (!unread_.empty()) {
        Buffer& piece = unread_.front();
        const std::span<std::byte> space = assembler_.space();
        const std::size_t size = std::min(space.size(), piece.size());
        std::copy_n(piece.data(), size, space.data());
        piece = piece.from(size);
        if (piece.empty()) {
            unread_.pop_front();
            ++read_;
        }
        if (std::optional<Frame> frame = TRY(assembler_.advance(size))) return frame;
    }
    return std::nullopt;
}

void PieceConnection::send_piece() {
    std::array<std::byte, max_piece> piece;
    store_little32(piece, sent_at, sent_);
    store_little32(piece, read_at, read_);
    reported_ = read_;
    std::size_t size = counts_size;
    if (may_send()) {
        size += outbox_.take(std::span(piece).subspan(counts_size)).size();
        ++sent_;
    }
    if (const Result<> sent = transmit_(std::span(piece).first(size)); !sent) close(sent.error());
}

Task<> PieceConnection::keep_sending() {
    for (;;) {
        while (!may_send() && !owes_report()) co_await sendable_.wait();
        co_await loop_.end_of_turn();
        while (may_send() || owes_report()) send_piece();
    }
}

}  // namespace gabion
