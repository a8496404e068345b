#pragma once

#include <deque>
#include <memory>

#include "common/transport/address.h"
#include "common/transport/network.h"

namespace gabion {

/// How long a listener puts up with a peer that says nothing.
struct Patience {
    Duration handshake = 10s;
    Duration idle = 2min;  ///< On the control plane, where a listener does not hear of a disconnect.
};

/// One plane of the socket network, for one principal. Must outlive its listeners and connections.
class Transport {
public:
    virtual ~Transport() = default;

    virtual Result<std::unique_ptr<Listener>> listen(Descriptor socket, Network::Admit admit) = 0;
    virtual Task<Result<std::unique_ptr<Connection>>> connect(SocketAddress address, KeyBytes server_key,
                                                              Deadline deadline) = 0;
};

/// ZeroMQ with CURVE.
std::unique_ptr<Transport> make_control_transport(EventLoop& loop, const SecretKey& key, Patience patience = {});

/// TLS 1.3 on TCP.
std::unique_ptr<Transport> make_data_transport(EventLoop& loop, const SecretKey& key, Patience patience = {});

/// Connections that wait for Listener::accept.
class Arrivals {
public:
    void add(std::unique_ptr<Connection> connection) {
        waiting_.push_back(std::move(connection));
        added_.notify();
    }

    Task<std::unique_ptr<Connection>> next() {
        while (waiting_.empty()) co_await added_.wait();
        std::unique_ptr<Connection> connection = std::move(waiting_.front());
        waiting_.pop_front();
        co_return connection;
    }

private:
    std::deque<std::unique_ptr<Connection>> waiting_;
    Signal added_;
};

inline std::unexpected<Error> no_answer() { return fail(Errc::unavailable, "no answer in time"); }
inline std::unexpected<Error> closed_by_peer() { return fail(Errc::unavailable, "the peer closed the connection"); }
inline std::unexpected<Error> key_not_admitted() {
    return fail(Errc::permission_denied, "the server does not admit our key");
}

}  // namespace gabion
