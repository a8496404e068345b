#pragma once

#include <openssl/types.h>

#include <memory>

#include "common/transport/network.h"

namespace gabion {

/// Our certificate, and the settings that all our TLS sessions share.
using TlsContext = std::shared_ptr<SSL_CTX>;
TlsContext make_tls_context(const KeyBytes& secret);

/// One end of a TLS link, between buffers in memory. It does no I/O, so its owner can move many records with each
/// system call. Both ends prove an Ed25519 key, and nothing else about their certificates counts.
class TlsSession {
public:
    enum class Side : std::uint8_t { client, server };
    static constexpr std::size_t record_size = 16 * KiB;

    /// `admit` is asked about the key that the peer claims, which it has proved once the handshake is complete.
    TlsSession(const TlsContext& context, Side side, Network::Admit admit);
    TlsSession(const TlsSession&) = delete;
    TlsSession& operator=(const TlsSession&) = delete;
    ~TlsSession();

    /// Goes as far as the input allows, and yields whether the handshake is complete. A failure may leave output that
    /// tells the peer why.
    Result<bool> handshake();
    [[nodiscard]] const KeyBytes& peer() const { return peer_; }

    /// Bytes from the peer. Only once the last ones are used up, which `handshake` and `decrypt` show.
    void feed(Buffer input);

    /// Yields how much of `target` it filled, which is nothing if the input is used up.
    Result<std::size_t> decrypt(std::span<std::byte> target);

    /// Adds one record, of at most `record_size` bytes, to the output.
    Result<> encrypt(ByteView plaintext);

    /// Whether the output has grown to what one system call should send.
    [[nodiscard]] bool output_full() const;
    Buffer take_output();

private:
    friend struct TlsCallbacks;

    /// Why the last call to OpenSSL failed, unless it only ran out of input.
    Result<> check_failure();
    std::unexpected<Error> failure();

    SSL* ssl_;
    Network::Admit admit_;
    KeyBytes peer_{};

    Buffer input_;
    std::size_t input_used_ = 0;
    bool starved_ = false;
    Buffer output_;
    std::size_t output_size_ = 0;
    std::uint64_t records_ = 0;
};

}  // namespace gabion
