#include "common/transport/control/router.h"

#include <array>
#include <cstring>
#include <map>

#include "common/transport/control/piece_connection.h"
#include "common/transport/control/zmq_socket.h"

namespace gabion {
namespace {

/// ZeroMQ passes a user's id on as a C string, so it is the key in Z85.
std::string user_id_of(const KeyBytes& key) {
    std::array<char, (sizeof(KeyBytes) * 5 / 4) + 1> text{};
    return zmq_z85_encode(text.data(), reinterpret_cast<const std::uint8_t*>(key.data()), key.size());
}

std::optional<KeyBytes> key_of_sender(zmq::message_t& part) {
    const char* user_id = zmq_msg_gets(part.handle(), "User-Id");
    KeyBytes key{};
    if (user_id == nullptr || std::strlen(user_id) != key.size() * 5 / 4 ||
        zmq_z85_decode(reinterpret_cast<std::uint8_t*>(key.data()), user_id) == nullptr) {
        return std::nullopt;
    }
    return key;
}

class Router final : public Listener {
public:
    Router(EventLoop& loop, const SecretKey& key, Descriptor socket, Network::Admit admit, Patience patience)
        : loop_(loop),
          admit_(std::move(admit)),
          idle_limit_(patience.idle),
          gate_(loop, context_, zmq::socket_type::rep),
          socket_(loop, context_, zmq::socket_type::router),
          tasks_(loop.loop()) {
        // Without a handler at this address, ZeroMQ lets everybody in.
        gate_.raw().bind("inproc://zeromq.zap.01");

        socket_.limit_for_pieces();
        zmq::socket_t& router = socket_.raw();
        router.set(zmq::sockopt::router_mandatory, true);
        router.set(zmq::sockopt::curve_server, true);
        router.set(zmq::sockopt::curve_secretkey, key_option(key.control));
        router.set(zmq::sockopt::handshake_ivl, static_cast<int>(patience.handshake / 1ms));
        router.set(zmq::sockopt::use_fd, socket.get());
        router.bind("tcp://*:*");  // The descriptor stands in for the address, and is now ZeroMQ's to close.
        socket.release();

        tasks_.spawn(keep_gate());
        tasks_.spawn(keep_receiving());
        tasks_.spawn(drop_idle_peers());
    }

    Task<std::unique_ptr<Connection>> accept() override { return arrivals_.next(); }

private:
    /// One peer's share of the socket. It is listed under its routing id from its greeting until it is destroyed.
    class Peer final : public PieceConnection {
    public:
        Peer(Router& router, const std::string& id, const KeyBytes& key)
            : PieceConnection(router.loop_, key, [&router, id](ByteView message) { return router.send(id, message); }),
              router_(router),
              place_(router.peers_.emplace(id, this).first) {}

        ~Peer() override {
            close(closed_by_peer().error());
            router_.peers_.erase(place_);
        }

        bool heard = true;  ///< Since the last search for idle peers.

    private:
        Router& router_;
        std::map<std::string, Peer*, std::less<>>::iterator place_;
    };

    Result<> send(std::string_view id, ByteView message) { return socket_.send({bytes_of(id), message}); }

    /// Answers ZeroMQ's question about each handshake (ZAP, RFC 27).
    Task<> keep_gate() {
        constexpr std::size_t request_id_at = 1;
        constexpr std::size_t key_at = 6;
        for (;;) {
            const ZmqSocket::Message request = co_await gate_.receive();
            KeyBytes key{};
            GABION_ASSERT(request.size() == key_at + 1 && request[key_at].size() == key.size());
            std::ranges::copy(bytes_of(request[key_at]), key.begin());
            const std::string_view status = admit_(key) ? "200" : "400";
            const std::string user_id = user_id_of(key);
            std::ignore = gate_.send({bytes_of(request.front()), bytes_of(request[request_id_at]), bytes_of(status),
                                      ByteView(), bytes_of(std::string_view(user_id)), ByteView()});
        }
    }

    Task<> keep_receiving() {
        for (;;) {
            ZmqSocket::Message message = co_await socket_.receive();
            dispatch(message);
        }
    }

    void dispatch(ZmqSocket::Message& message) {
        const std::string_view id = message.front().to_string_view();
        const ByteView content = bytes_of(message.back());
        // A peer chooses its routing id, so that says where to answer but not who is asking.
        const std::optional<KeyBytes> key = key_of_sender(message.back());
        const bool well_formed = key && message.size() == 2;
        if (const auto known = peers_.find(id); known != peers_.end()) {
            Peer& peer = *known->second;
            if (!well_formed || *key != peer.peer()) peer.close({Errc::malformed, "the peer sent a malformed message"});
            peer.heard = true;
            peer.deliver(content);
        } else if (well_formed && PieceConnection::is_greeting(content)) {
            arrivals_.add(std::make_unique<Peer>(*this, std::string(id), *key));
            joined_.notify();
        } else if (!content.empty()) {
            // Going on with a peer that we have dropped would hide from both sides what was lost.
            std::ignore = send(id, {});
        }
    }

    Task<> drop_idle_peers() {
        for (;;) {
            while (peers_.empty()) co_await joined_.wait();
            co_await sleep_until(loop_.loop().after(idle_limit_));
            for (const auto& [id, peer] : peers_) {
                if (peer->holds_peer_back() || std::exchange(peer->heard, false)) continue;
                peer->close({Errc::unavailable, "the peer has been silent for too long"});
            }
        }
    }

    EventLoop& loop_;
    Network::Admit admit_;
    Duration idle_limit_;

    /// Its own, since a context has only one gate. Ending it also waits until the port is free again.
    zmq::context_t context_;
    ZmqSocket gate_;
    ZmqSocket socket_;

    std::map<std::string, Peer*, std::less<>> peers_;
    Signal joined_;
    Arrivals arrivals_;
    TaskGroup tasks_;
};

}  // namespace

std::unique_ptr<Listener> make_router(EventLoop& loop, const SecretKey& key, Descriptor socket, Network::Admit admit,
                                      Patience patience) {
    return std::make_unique<Router>(loop, key, std::move(socket), std::move(admit), patience);
}

}  // namespace gabion
