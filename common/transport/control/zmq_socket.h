#pragma once

#include <initializer_list>
#include <memory>
#include <vector>
#include <zmq.hpp>

#include "common/base/buffer.h"
#include "common/transport/transport.h"

namespace gabion {

inline ByteView bytes_of(const zmq::message_t& part) { return {part.data<std::byte>(), part.size()}; }

/// A key as ZeroMQ's options take it.
inline zmq::const_buffer key_option(const KeyBytes& key) { return {key.data(), key.size()}; }

/// A ZeroMQ socket on the loop. It never blocks, and drops what is unsent when it is destroyed.
/// Like cppzmq, the constructor throws if the process is out of descriptors.
class ZmqSocket {
public:
    using Message = std::vector<zmq::message_t>;

    ZmqSocket(EventLoop& loop, zmq::context_t& context, zmq::socket_type type);

    /// For options, `bind` and `connect`.
    zmq::socket_t& raw() { return socket_; }

    /// Sets the limits that suit a PieceConnection.
    void limit_for_pieces();

    /// Takes in news from ZeroMQ's thread, such as a new peer, which `send` does only now and then.
    void catch_up();

    /// Sends one message of these parts. It has not been sent if this fails.
    Result<> send(std::initializer_list<ByteView> parts);

    /// One caller at a time.
    Task<Message> receive();

private:
    zmq::socket_t socket_;
    ReadWatch watch_;
    unsigned received_ = 0;
};

}  // namespace gabion
