#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/runtime/real/descriptor.h"
#include "common/runtime/real/event_loop.h"

namespace gabion {

struct HostPort {
    std::string host;  ///< A name or a number, without brackets.
    std::uint16_t port = 0;
};

/// Takes "HOST:PORT" apart. An IPv6 host stands in brackets.
Result<HostPort> parse_address(std::string_view address);

struct SocketAddress {
    sockaddr_storage storage{};
    socklen_t size = 0;

    [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }

    /// HOST:PORT, with the host as a number.
    [[nodiscard]] std::string text() const;
};

/// All that "HOST:PORT" stands for, best first, and at least one. A name is looked up on a worker.
Task<Result<std::vector<SocketAddress>>> resolve(EventLoop& loop, std::string address, Deadline deadline);

/// How long a silent TCP peer is left alone, and how it is then probed before it counts as gone.
inline constexpr int keepalive_idle_seconds = 30;
inline constexpr int keepalive_interval_seconds = 10;
inline constexpr int keepalive_probes = 3;

/// A non-blocking TCP socket of the right family, with keepalive and without Nagle's delay.
Result<Descriptor> open_socket(const SocketAddress& address);

/// A listening socket, whose options pass to those it accepts. Blocks while it looks up a name.
Result<Descriptor> listen_on(std::string_view address);

/// Errc::unavailable, in the system's words.
std::unexpected<Error> socket_failure(int number = errno);

}  // namespace gabion
