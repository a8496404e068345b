#include "common/transport/data/tcp_stream.h"

#include <asio/generic/stream_protocol.hpp>
#include <asio/io_context.hpp>

#include "common/transport/transport.h"

namespace gabion {
namespace {

/// What an idle connection waits with. It takes a request with a small record in one piece.
constexpr std::size_t idle_buffer_size = 2 * KiB;

}  // namespace

/// Shared with Asio's handlers, which may run after the stream is gone.
struct TcpStream::State {
    asio::generic::stream_protocol::socket socket;

    Buffer incoming;  ///< Held from the start of a read until its bytes are taken.
    std::optional<Result<std::size_t>> arrived;
    Signal read_ended;
};

TcpStream::~TcpStream() {
    std::error_code ignored;
    if (state_) std::ignore = state_->socket.close(ignored);
}

Result<TcpStream> TcpStream::adopt(EventLoop& loop, Descriptor socket) {
    auto state = std::make_shared<State>(asio::generic::stream_protocol::socket(loop.io()));
    std::error_code error;
    if (state->socket.assign({AF_UNSPEC, IPPROTO_TCP}, socket.get(), error)) return socket_failure(error.value());
    socket.release();
    return TcpStream(std::move(state));
}

Task<Result<TcpStream>> TcpStream::connect(EventLoop& loop, SocketAddress address, Deadline deadline) {
    TcpStream stream = CO_TRY(adopt(loop, CO_TRY(open_socket(address))));
    // Asking again tells how the attempt ended, or that it has not.
    while (::connect(stream.state_->socket.native_handle(), address.get(), address.size) != 0) {
        if (errno != EINPROGRESS && errno != EALREADY) co_return socket_failure();
        CO_TRY(co_await stream.writable(deadline));
    }
    co_return stream;
}

Task<Result<Buffer>> TcpStream::receive(std::size_t expected, Deadline deadline) {
    State& state = *state_;
    if (state.incoming.empty()) {
        state.incoming = Buffer::allocate(expected > idle_buffer_size ? batch_size : idle_buffer_size);
        state.socket.async_read_some(asio::buffer(state.incoming.data(), state.incoming.size()),
                                     [state = state_](std::error_code error, std::size_t size) {
                                         state->arrived = size;
                                         if (error) state->arrived = socket_failure(error.value());
                                         if (error == asio::error::eof) state->arrived = closed_by_peer();
                                         state->read_ended.notify();
                                     });
    }
    if (!state.arrived && !co_await state.read_ended.wait(deadline)) co_return no_answer();
    const Buffer buffer = std::exchange(state.incoming, {});
    const std::size_t size = CO_TRY(*std::exchange(state.arrived, std::nullopt));
    co_return size == buffer.size() && size < batch_size ? with_whatever_follows(buffer) : buffer.slice(0, size);
}

/// A burst that overflows the idle buffer is still taken in one turn, so that its frames are handled together.
Buffer TcpStream::with_whatever_follows(const Buffer& bytes) {
    const Buffer all = Buffer::allocate(batch_size);
    all.fill(0, bytes.span());
    // A socket that fails here fails the next read too.
    const ssize_t more =
        ::recv(state_->socket.native_handle(), all.data() + bytes.size(), all.size() - bytes.size(), 0);
    return all.slice(0, bytes.size() + static_cast<std::size_t>(std::max<ssize_t>(more, 0)));
}

Task<Result<>> TcpStream::send(Buffer bytes, Deadline deadline) {
    for (ByteView rest = bytes.span();;) {
        const ssize_t sent = ::send(state_->socket.native_handle(), rest.data(), rest.size(), MSG_NOSIGNAL);
        if (sent < 0 && errno != EAGAIN) co_return socket_failure();
        if (sent > 0) rest = rest.subspan(static_cast<std::size_t>(sent));
        if (rest.empty()) co_return {};
        CO_TRY(co_await writable(deadline));
    }
}

Task<Result<>> TcpStream::writable(Deadline deadline) {
    const Later<bool> ready;
    state_->socket.async_wait(asio::socket_base::wait_write, [ready](std::error_code) { ready.set(true); });
    if (!co_await ready.get(deadline)) co_return no_answer();
    co_return {};
}

void TcpStream::shut_down() { ::shutdown(state_->socket.native_handle(), SHUT_RDWR); }

}  // namespace gabion
