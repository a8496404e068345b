#include "common/http/credentials.h"

#include <fmt/ranges.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <sstream>

#include "common/auth/secret_file.h"
#include "common/config/text_file.h"

namespace gabion::http {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t min_token_size = 16;
constexpr std::size_t max_token_size = 1024;

template <class T, auto Free>
using Owned = std::unique_ptr<T, decltype([](T* object) { Free(object); })>;
using Bio = Owned<BIO, BIO_free>;
using Key = Owned<EVP_PKEY, EVP_PKEY_free>;
using Certificate = Owned<X509, X509_free>;

const unsigned char* raw_bytes(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

/// Empty if `text` is not Base64.
std::string from_base64(std::string_view text) {
    std::string bytes(text.size(), '\0');
    const int size =
        EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()), raw_bytes(text), static_cast<int>(text.size()));
    // OpenSSL decodes the padding too.
    const int padding = (text.ends_with('=') ? 1 : 0) + (text.ends_with("==") ? 1 : 0);
    bytes.resize(static_cast<std::size_t>(std::max(size - padding, 0)));
    return bytes;
}

std::string offered_token(const Request& request) {
    std::istringstream words{std::string(request.header("Authorization").value_or(""))};
    std::string scheme;
    std::string value;
    words >> scheme >> value;
    if (equal_in_any_case(scheme, "Bearer")) return value;
    const std::string pair = equal_in_any_case(scheme, "Basic") ? from_base64(value) : "";
    return pair.contains(':') ? pair.substr(pair.find(':') + 1) : "";
}

std::unexpected<Error> unusable(const fs::path& file, std::string_view why) {
    const char* reason = ERR_reason_error_string(ERR_peek_last_error());
    ERR_clear_error();
    return fail(Errc::malformed, "{} {} (OpenSSL: {})", file.native(), why, reason == nullptr ? "no reason" : reason);
}

Bio reader_of(std::string_view text) { return Bio(BIO_new_mem_buf(text.data(), static_cast<int>(text.size()))); }

template <class Write>
std::string written_by(Write write) {
    const Bio output(BIO_new(BIO_s_mem()));
    GABION_ASSERT(output && write(output.get()) == 1);
    std::string text(BIO_ctrl_pending(output.get()), '\0');
    BIO_read(output.get(), text.data(), static_cast<int>(text.size()));
    return text;
}

/// Otherwise OpenSSL asks on the terminal.
int no_passphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*unused*/) { return -1; }

Result<Key> load_key(const fs::path& file) {
    const std::string text = TRY(read_secret_file(file, "certificate key"));
    Key key(PEM_read_bio_PrivateKey(reader_of(text).get(), nullptr, no_passphrase, nullptr));
    if (!key) return unusable(file, "holds no private key in PEM form without a passphrase");
    return key;
}

Result<> use_chain(SSL_CTX* settings, const fs::path& file) {
    const std::string bytes = TRY(config::read_text_file(file));
    const Bio input = reader_of(TRY(in_context(file.native(), as_utf8(bytes))));
    const auto next = [&] { return Certificate(PEM_read_bio_X509(input.get(), nullptr, no_passphrase, nullptr)); };
    const Certificate own = next();
    if (!own) return unusable(file, "holds no certificate in PEM form");
    if (SSL_CTX_use_certificate(settings, own.get()) != 1) return unusable(file, "is refused");
    while (const Certificate issuer = next()) {
        if (SSL_CTX_add1_chain_cert(settings, issuer.get()) != 1) return unusable(file, "is refused");
    }
    if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) return unusable(file, "is damaged");
    ERR_clear_error();
    return {};
}

void add_extension(X509* certificate, int kind, const std::string& value) {
    X509V3_CTX context{};
    X509V3_set_ctx(&context, certificate, certificate, nullptr, nullptr, 0);
    const Owned<X509_EXTENSION, X509_EXTENSION_free> made(X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str()));
    GABION_ASSERT(made && X509_add_ext(certificate, made.get(), -1) == 1);
}

Result<std::string> alternative_name(const std::string& host) {
    if (const Owned<ASN1_OCTET_STRING, ASN1_OCTET_STRING_free> address(a2i_IPADDRESS(host.c_str())); address) {
        return "IP:" + host;
    }
    const auto fits = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || std::string_view(".-_*").contains(static_cast<char>(letter));
    };
    if (host.empty() || !std::ranges::all_of(host, fits)) {
        return fail(Errc::invalid_argument, "\"{}\" is neither a host name nor an address without a port", host);
    }
    return "DNS:" + host;
}

template <std::size_t Size>
std::array<unsigned char, Size> random_bytes() {
    std::array<unsigned char, Size> bytes{};
    GABION_ASSERT(RAND_bytes(bytes.data(), Size) == 1);
    return bytes;
}

}  // namespace

Token::Token(std::string_view text) { SHA256(raw_bytes(text), text.size(), digest_.data()); }

Result<Token> Token::load(const fs::path& file) {
    std::istringstream words(TRY(read_secret_file(file, "token")));
    std::string text;
    std::string more;
    words >> text >> more;
    const bool visible = std::ranges::all_of(text, [](unsigned char letter) { return std::isgraph(letter) != 0; });
    if (!visible || !more.empty() || text.size() < min_token_size || text.size() > max_token_size) {
        return fail(Errc::malformed, "{} must hold one token of {} to {} visible ASCII characters, and nothing else",
                    file.native(), min_token_size, max_token_size);
    }
    return Token(text);
}

std::string Token::generate() { return fmt::format("{:02x}\n", fmt::join(random_bytes<32>(), "")); }

bool Token::is_shown_by(const Request& request) const {
    return CRYPTO_memcmp(Token(offered_token(request)).digest_.data(), digest_.data(), digest_.size()) == 0;
}

Result<TlsSettings> load_certificate(const fs::path& certificate_file, const fs::path& key_file) {
    TlsSettings settings(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
    SSL_CTX* raw = settings.get();
    GABION_ASSERT(raw != nullptr && SSL_CTX_set_min_proto_version(raw, TLS1_2_VERSION) == 1 &&
                  SSL_CTX_set_cipher_list(raw, "ECDHE+AESGCM:ECDHE+CHACHA20") == 1);
    SSL_CTX_set_options(raw, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_session_cache_mode(raw, SSL_SESS_CACHE_OFF);
    TRY(use_chain(raw, certificate_file));
    const Key key = TRY(load_key(key_file));
    if (SSL_CTX_use_PrivateKey(raw, key.get()) != 1 || SSL_CTX_check_private_key(raw) != 1) {
        return unusable(key_file,
                        fmt::format("is not the key of the first certificate in {}", certificate_file.native()));
    }
    return settings;
}

bool is_certified(const TlsSettings& settings, const std::string& host) {
    X509* own = SSL_CTX_get0_certificate(settings.get());
    return X509_check_ip_asc(own, host.c_str(), 0) == 1 ||
           X509_check_host(own, host.data(), host.size(), 0, nullptr) == 1;
}

std::string generate_certificate_key() {
    const Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
    return written_by([&](BIO* output) {
        return PEM_write_bio_PrivateKey(output, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
    });
}

Result<std::string> generate_certificate(const fs::path& key_file, const std::string& server,
                                         const std::vector<std::string>& hosts) {
    std::vector<std::string> names;
    names.reserve(hosts.size());
    for (const std::string& host : hosts) names.push_back(TRY(alternative_name(host)));
    const Key key = TRY(load_key(key_file));
    const Certificate certificate(X509_new());
    X509* raw = certificate.get();
    GABION_ASSERT(raw != nullptr);

    // Verifiers look a certificate up by its subject, so no two may share one.
    const auto serial = std::bit_cast<std::uint64_t>(random_bytes<8>());
    X509_NAME* subject = X509_get_subject_name(raw);
    for (const auto& [field, value] : {std::pair{"O", fmt::format("Gabion {:016x}", serial)}, {"CN", server}}) {
        GABION_ASSERT(X509_NAME_add_entry_by_txt(subject, field, MBSTRING_UTF8, raw_bytes(value), -1, -1, 0) == 1);
    }
    // It is valid from yesterday, for clocks that are behind, until the date that RFC 5280 gives for "never".
    GABION_ASSERT(X509_set_version(raw, X509_VERSION_3) == 1 && X509_set_issuer_name(raw, subject) == 1 &&
                  ASN1_INTEGER_set_uint64(X509_get_serialNumber(raw), serial | 1U) == 1 &&
                  X509_time_adj_ex(X509_getm_notBefore(raw), -1, 0, nullptr) != nullptr &&
                  ASN1_TIME_set_string_X509(X509_getm_notAfter(raw), "99991231235959Z") == 1 &&
                  X509_set_pubkey(raw, key.get()) == 1);
    add_extension(raw, NID_basic_constraints, "critical,CA:FALSE");
    add_extension(raw, NID_ext_key_usage, "serverAuth");
    add_extension(raw, NID_subject_key_identifier, "hash");
    add_extension(raw, NID_subject_alt_name, fmt::format("{}", fmt::join(names, ",")));
    if (X509_sign(raw, key.get(), nullptr) <= 0) return unusable(key_file, "cannot sign a certificate");
    return written_by([&](BIO* output) { return PEM_write_bio_X509(output, raw); });
}

}  // namespace gabion::http
