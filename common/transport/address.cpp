#include "common/transport/address.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <array>
#include <charconv>
#include <cstring>

namespace gabion {
namespace {

Result<std::vector<SocketAddress>> look_up(const HostPort& place, int flags) {
    const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* first = nullptr;
    if (const int error = getaddrinfo(place.host.c_str(), std::to_string(place.port).c_str(), &hints, &first)) {
        return fail(Errc::unavailable, "cannot look up {}: {}", place.host, gai_strerror(error));
    }
    std::vector<SocketAddress> addresses;
    for (const addrinfo* found = first; found != nullptr; found = found->ai_next) {
        std::memcpy(&addresses.emplace_back(SocketAddress{.size = found->ai_addrlen}).storage, found->ai_addr,
                    found->ai_addrlen);
    }
    freeaddrinfo(first);
    return addresses;
}

bool set_option(const Descriptor& socket, int level, int name, int value) {
    return ::setsockopt(socket.get(), level, name, &value, sizeof value) == 0;
}

Result<Descriptor> listen_on(const SocketAddress& address) {
    Descriptor socket = TRY(open_socket(address));
    if (set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1) && ::bind(socket.get(), address.get(), address.size) == 0 &&
        ::listen(socket.get(), SOMAXCONN) == 0) {
        return socket;
    }
    if (errno == EADDRINUSE)
        return fail(Errc::exists, "the port is already in use; stop what holds it or pick another");
    if (errno == EADDRNOTAVAIL) return fail(Errc::unavailable, "this machine has no such address");
    return socket_failure();
}

}  // namespace

Result<HostPort> parse_address(std::string_view address) {
    const auto refuse = [address](std::string_view why) {
        return fail(Errc::invalid_argument, "\"{}\" is not HOST:PORT: {}", printable(address), why);
    };
    const std::size_t colon = address.rfind(':');
    if (colon == std::string_view::npos || address.ends_with(']')) return refuse("it has no port");
    std::string_view host = address.substr(0, colon);
    if (host.starts_with('[') && host.ends_with(']')) {
        host = host.substr(1, host.size() - 2);
    } else if (host.contains(':') && !host.contains('/')) {
        return refuse("an IPv6 address needs brackets, as in [::1]:7000");
    }
    if (host.empty()) return refuse("it has no host");
    if (host.find_first_of("[] /") != std::string_view::npos || printable(host) != host) {
        return refuse("the host is neither a name nor a number");
    }
    HostPort place{std::string(host)};
    const char* end = address.data() + address.size();
    const auto parsed = std::from_chars(address.data() + colon + 1, end, place.port);
    if (parsed.ptr != end || place.port == 0) return refuse("the port must be a number from 1 to 65535");
    return place;
}

std::string SocketAddress::text() const {
    std::array<char, NI_MAXHOST> host{};
    std::array<char, NI_MAXSERV> port{};
    GABION_ASSERT(getnameinfo(get(), size, host.data(), host.size(), port.data(), port.size(),
                              NI_NUMERICHOST | NI_NUMERICSERV) == 0);
    if (storage.ss_family == AF_INET6) return fmt::format("[{}]:{}", host.data(), port.data());
    return fmt::format("{}:{}", host.data(), port.data());
}

Task<Result<std::vector<SocketAddress>>> resolve(EventLoop& loop, std::string address, Deadline deadline) {
    const HostPort place = CO_TRY(parse_address(address));
    if (auto numeric = look_up(place, AI_NUMERICHOST)) co_return numeric;
    auto named = co_await loop.compute([place] { return look_up(place, 0); }, deadline);
    if (!named) co_return fail(Errc::unavailable, "looking up {} took too long", place.host);
    co_return std::move(*named);
}

Result<Descriptor> open_socket(const SocketAddress& address) {
    Descriptor socket(::socket(address.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (socket && set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1) && set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1) &&
        set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, keepalive_idle_seconds) &&
        set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, keepalive_interval_seconds) &&
        set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, keepalive_probes)) {
        return socket;
    }
    return socket_failure();
}

Result<Descriptor> listen_on(std::string_view address) {
    const std::string context = fmt::format("cannot listen on {}", address);
    Result<Descriptor> socket;
    for (const SocketAddress& candidate : TRY(in_context(context, look_up(TRY(parse_address(address)), 0)))) {
        socket = listen_on(candidate);
        // With a port in use, another of the name's addresses would let two servers answer to one name.
        if (!failed_with(socket, Errc::unavailable)) break;
    }
    return in_context(context, std::move(socket));
}

std::unexpected<Error> socket_failure(int number) {
    return fail(Errc::unavailable, "{}", std::generic_category().message(number));
}

}  // namespace gabion
