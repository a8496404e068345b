#include "common/transport/data/tls_session.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <cstring>

#include "common/transport/data/tcp_stream.h"
#include "common/transport/transport.h"

namespace gabion {
namespace {

/// AES-GCM is safe for about 2^24 records under one key (RFC 8446, 5.5), and OpenSSL does not count them.
constexpr std::uint64_t records_per_key = 8192;

/// Room for a record's header and tag, and for a key update ahead of it.
constexpr std::size_t record_overhead = 128;

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

Owned<X509> self_signed(EVP_PKEY* key) {
    Owned<X509> certificate(X509_new(), X509_free);
    X509* raw = certificate.get();
    GABION_ASSERT(raw != nullptr && ASN1_TIME_set(X509_getm_notBefore(raw), 0) != nullptr &&
                  ASN1_TIME_set(X509_getm_notAfter(raw), 0) != nullptr && X509_set_pubkey(raw, key) == 1 &&
                  X509_sign(raw, key, nullptr) > 0);
    return certificate;
}

}  // namespace

struct TlsCallbacks {
    static TlsSession& session_of(BIO* bio) { return *static_cast<TlsSession*>(BIO_get_data(bio)); }

    static int read(BIO* bio, char* target, std::size_t size, std::size_t* done) {
        TlsSession& session = session_of(bio);
        *done = std::min(size, session.input_.size() - session.input_used_);
        if (*done == 0) {
            session.starved_ = true;
            BIO_set_retry_read(bio);
            return 0;
        }
        std::memcpy(target, session.input_.data() + session.input_used_, *done);
        session.input_used_ += *done;
        if (session.input_used_ == session.input_.size()) session.feed({});
        return 1;
    }

    static int write(BIO* bio, const char* source, std::size_t size, std::size_t* done) {
        TlsSession& session = session_of(bio);
        if (session.output_size_ + size > session.output_.size()) {
            const Buffer larger = Buffer::allocate(std::max(TcpStream::batch_size, session.output_size_ + size));
            larger.fill(0, session.output_.span().first(session.output_size_));
            session.output_ = larger;
        }
        session.output_.fill(session.output_size_, bytes_of({source, size}));
        session.output_size_ += size;
        *done = size;
        return 1;
    }

    static long control(BIO* /*bio*/, int command, long /*number*/, void* /*pointer*/) {
        return command == BIO_CTRL_FLUSH ? 1 : 0;
    }

    static const BIO_METHOD* method() {
        static const BIO_METHOD* const instance = [] {
            BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "gabion buffers");
            GABION_ASSERT(made != nullptr && BIO_meth_set_read_ex(made, read) == 1 &&
                          BIO_meth_set_write_ex(made, write) == 1 && BIO_meth_set_ctrl(made, control) == 1);
            return made;
        }();
        return instance;
    }

    /// Stands in for all of OpenSSL's checks of a certificate. OpenSSL still checks the handshake's signature with it.
    static int verify(X509_STORE_CTX* store, void* /*unused*/) {
        const auto* ssl = static_cast<SSL*>(X509_STORE_CTX_get_ex_data(store, SSL_get_ex_data_X509_STORE_CTX_idx()));
        auto& session = *static_cast<TlsSession*>(SSL_get_app_data(ssl));
        const EVP_PKEY* key = X509_get0_pubkey(X509_STORE_CTX_get0_cert(store));
        std::size_t size = session.peer_.size();
        if (key != nullptr && EVP_PKEY_get_id(key) == EVP_PKEY_ED25519 &&
            EVP_PKEY_get_raw_public_key(key, reinterpret_cast<unsigned char*>(session.peer_.data()), &size) == 1 &&
            session.admit_(session.peer_)) {
            return 1;
        }
        X509_STORE_CTX_set_error(store, X509_V_ERR_CERT_REJECTED);
        return 0;
    }
};

TlsContext make_tls_context(const KeyBytes& secret) {
    const Owned<EVP_PKEY> key(
        EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, reinterpret_cast<const unsigned char*>(secret.data()),
                                     secret.size()),
        EVP_PKEY_free);
    TlsContext context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
    SSL_CTX* raw = context.get();
    GABION_ASSERT(key && context);
    GABION_ASSERT(SSL_CTX_use_certificate(raw, self_signed(key.get()).get()) == 1);
    GABION_ASSERT(SSL_CTX_use_PrivateKey(raw, key.get()) == 1);
    GABION_ASSERT(SSL_CTX_set_min_proto_version(raw, TLS1_3_VERSION) == 1);
    GABION_ASSERT(SSL_CTX_set_ciphersuites(raw, "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384") == 1);
    GABION_ASSERT(SSL_CTX_set1_groups_list(raw, "X25519") == 1);
    GABION_ASSERT(SSL_CTX_set1_sigalgs_list(raw, "ed25519") == 1);

    // With no tickets there is no resumption, and so no early data.
    SSL_CTX_set_num_tickets(raw, 0);
    SSL_CTX_set_session_cache_mode(raw, SSL_SESS_CACHE_OFF);
    SSL_CTX_clear_options(raw, SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
    SSL_CTX_set_mode(raw, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    SSL_CTX_set_max_cert_list(raw, 4 * KiB);
    SSL_CTX_set_verify(raw, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
    SSL_CTX_set_cert_verify_callback(raw, TlsCallbacks::verify, nullptr);
    return context;
}

TlsSession::TlsSession(const TlsContext& context, Side side, Network::Admit admit)
    : ssl_(SSL_new(context.get())), admit_(std::move(admit)) {
    BIO* bio = BIO_new(TlsCallbacks::method());
    GABION_ASSERT(ssl_ != nullptr && bio != nullptr && SSL_set_app_data(ssl_, this) == 1);
    BIO_set_data(bio, this);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl_, bio, bio);
    if (side == Side::client) {
        SSL_set_connect_state(ssl_);
    } else {
        SSL_set_accept_state(ssl_);
    }
}

TlsSession::~TlsSession() { SSL_free(ssl_); }

Result<bool> TlsSession::handshake() {
    if (SSL_do_handshake(ssl_) == 1) return true;
    TRY(check_failure());
    return false;
}

void TlsSession::feed(Buffer input) {
    input_ = std::move(input);
    input_used_ = 0;
}

Result<std::size_t> TlsSession::decrypt(std::span<std::byte> target) {
    std::size_t size = 0;
    if (input_.empty() && SSL_has_pending(ssl_) == 0) return size;
    if (SSL_read_ex(ssl_, target.data(), target.size(), &size) == 1) return size;
    TRY(check_failure());
    return 0;
}

Result<> TlsSession::encrypt(ByteView plaintext) {
    if (++records_ % records_per_key == 0 && SSL_key_update(ssl_, SSL_KEY_UPDATE_NOT_REQUESTED) != 1) {
        return failure();
    }
    if (SSL_write(ssl_, plaintext.data(), static_cast<int>(plaintext.size())) <= 0) return failure();
    return {};
}

bool TlsSession::output_full() const { return output_size_ + record_size + record_overhead > TcpStream::batch_size; }

Buffer TlsSession::take_output() { return std::exchange(output_, {}).slice(0, std::exchange(output_size_, 0)); }

Result<> TlsSession::check_failure() {
    // SSL_get_error would need the thread's error queue cleared before every call.
    if (std::exchange(starved_, false)) return {};
    return failure();
}

std::unexpected<Error> TlsSession::failure() {
    const unsigned long code = ERR_peek_last_error();
    ERR_clear_error();
    if (SSL_get_verify_result(ssl_) != X509_V_OK) {
        return fail(Errc::permission_denied, "the peer holds another key than the one expected");
    }
    if (ERR_GET_REASON(code) == SSL_R_SSLV3_ALERT_BAD_CERTIFICATE) return key_not_admitted();
    const char* reason = ERR_reason_error_string(code);
    if (reason == nullptr) return closed_by_peer();
    return fail(Errc::unavailable, "TLS failed: {}", reason);
}

}  // namespace gabion
