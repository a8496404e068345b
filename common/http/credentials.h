#pragma once

#include <openssl/types.h>

#include <array>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "common/base/result.h"
#include "common/http/message.h"

// What a port for outside clients asks of them, and what it shows them.
namespace gabion::http {

/// Only its digest is kept, so a comparison's time tells nothing of its bytes or its length.
class Token {
public:
    /// The file holds one line of at least 16 visible ASCII characters.
    static Result<Token> load(const std::filesystem::path& file);

    /// The text of a new token file.
    static std::string generate();

    /// As a bearer token, or as the password of any user in Basic authentication.
    [[nodiscard]] bool is_shown_by(const Request& request) const;

private:
    using Digest = std::array<unsigned char, 32>;

    explicit Token(std::string_view text);

    Digest digest_{};
};

using TlsSettings = std::shared_ptr<SSL_CTX>;

/// From PEM files: a certificate, with any intermediate ones after it, and its key without a passphrase.
Result<TlsSettings> load_certificate(const std::filesystem::path& certificate_file,
                                     const std::filesystem::path& key_file);

/// Whether the certificate is good for that name or address.
bool is_certified(const TlsSettings& settings, const std::string& host);

/// The text of a new P-256 key file. Browsers do not accept the Ed25519 keys that servers have already.
std::string generate_certificate_key();

/// The text of a self-signed certificate for `hosts`, which are names or addresses. It never expires and can sign no
/// other, so trusting it trusts this one server.
Result<std::string> generate_certificate(const std::filesystem::path& key_file, const std::string& server,
                                         const std::vector<std::string>& hosts);

}  // namespace gabion::http
