#pragma once

#include <memory>

#include "common/base/buffer.h"
#include "common/transport/address.h"

namespace gabion {

/// A connected TCP socket, for one sender and one receiver at a time. Every error is Errc::unavailable.
class TcpStream {
public:
    /// The most that one system call moves: enough to make its cost small, and little enough to stay in the CPU's
    /// cache.
    static constexpr std::size_t batch_size = 256 * KiB;

    static Result<TcpStream> adopt(EventLoop& loop, Descriptor socket);
    static Task<Result<TcpStream>> connect(EventLoop& loop, SocketAddress address, Deadline deadline);

    TcpStream(TcpStream&& other) noexcept = default;
    ~TcpStream();

    /// At least one byte. Always lets the rest of the loop run first. If the caller is cancelled, the next one gets the
    /// bytes. It holds a large buffer while it waits only if many bytes are `expected`.
    Task<Result<Buffer>> receive(std::size_t expected, Deadline deadline);

    /// Returns once the kernel has taken all of `bytes`.
    Task<Result<>> send(Buffer bytes, Deadline deadline);

    /// Makes sends fail, and receives too once they have taken what has arrived.
    void shut_down();

private:
    struct State;
    explicit TcpStream(std::shared_ptr<State> state) : state_(std::move(state)) {}

    Task<Result<>> writable(Deadline deadline);
    Buffer with_whatever_follows(const Buffer& bytes);

    std::shared_ptr<State> state_;
};

}  // namespace gabion
