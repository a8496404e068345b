#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "common/auth/keys.h"
#include "common/base/buffer.h"
#include "common/base/result.h"
#include "common/runtime/task.h"

namespace gabion {

/// Control is everything to or between masters (ZeroMQ with CURVE). Data is everything else (TLS 1.3 on TCP).
enum class Plane : std::uint8_t { control, data };

/// Where a server listens, as "HOST:PORT", and the key it must prove to hold on that plane.
struct Endpoint {
    std::string address;
    KeyBytes key{};

    auto operator<=>(const Endpoint&) const = default;
    GABION_FIELDS(address, key)
};

/// One message. File data travels as the payload, which is never copied into the head, and arrives in a buffer of
/// its own from Buffer::allocate.
struct Frame {
    static constexpr std::size_t max_head = 8 * MiB;
    static constexpr std::size_t max_payload = 17 * MiB;

    std::string head;
    Buffer payload;
};

/// An authenticated, encrypted link. Frames arrive whole and in order, and none arrives after one that was lost.
/// Destroying it closes it, and may drop what is still queued. Cancel its tasks first.
class Connection {
public:
    virtual ~Connection() = default;

    /// Queues the frame. A failure shows in `receive`.
    virtual void send(Frame frame) = 0;

    /// Returns once little enough is queued to take on more work, or the connection has failed.
    virtual Task<> drain() = 0;

    /// One caller at a time. An error is final. A peer that has vanished may go unnoticed for long.
    virtual Task<Result<Frame>> receive() = 0;

    /// The key that the other side proved to hold.
    [[nodiscard]] virtual const KeyBytes& peer() const = 0;
};

/// Must outlive the connections it accepted.
class Listener {
public:
    virtual ~Listener() = default;

    /// The next peer that completed the handshake and was admitted.
    virtual Task<std::unique_ptr<Connection>> accept() = 0;
};

/// The network as one principal sees it. Must outlive its listeners and connections.
class Network {
public:
    using Admit = std::function<bool(const KeyBytes& peer)>;

    virtual ~Network() = default;

    /// `admit` is called on the loop, once for each handshake. The error for a port in use names the address.
    virtual Result<std::unique_ptr<Listener>> listen(Plane plane, const std::string& address, Admit admit) = 0;

    /// Fails with Errc::unavailable, at once where the port is closed, or with Errc::permission_denied if either side
    /// rejects the other's key. (On the data plane, the server's rejection may show only in `receive`.)
    virtual Task<Result<std::unique_ptr<Connection>>> connect(Plane plane, Endpoint server, Deadline deadline) = 0;
};

}  // namespace gabion
