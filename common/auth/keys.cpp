#include "common/auth/keys.h"

#include <fmt/ranges.h>
#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/evp.h>

#include <memory>
#include <sstream>

#include "common/auth/secret_file.h"
#include "common/runtime/real/descriptor.h"

namespace gabion {
namespace {

constexpr std::string_view public_prefix = "gabion1-";
constexpr std::string_view file_magic = "gabion-secret-key";
constexpr std::string_view file_version = "1";
constexpr std::size_t hex_size = 2 * sizeof(KeyBytes);

KeyBytes public_half(int algorithm, const KeyBytes& secret) {
    const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
        EVP_PKEY_new_raw_private_key(algorithm, nullptr, reinterpret_cast<const unsigned char*>(secret.data()),
                                     secret.size()),
        EVP_PKEY_free);
    KeyBytes result{};
    std::size_t size = result.size();
    GABION_ASSERT(key &&
                  EVP_PKEY_get_raw_public_key(key.get(), reinterpret_cast<unsigned char*>(result.data()), &size) == 1);
    return result;
}

PublicKey public_key_of(const SecretKey& key) {
    return {public_half(EVP_PKEY_X25519, key.control), public_half(EVP_PKEY_ED25519, key.data)};
}

std::string to_hex(const KeyBytes& control, const KeyBytes& data) {
    return fmt::format("{:02x}{:02x}", fmt::join(control, ""), fmt::join(data, ""));
}

bool from_hex(std::string_view text, KeyBytes& bytes) {
    std::size_t size = 0;
    const int parsed = OPENSSL_hexstr2buf_ex(reinterpret_cast<unsigned char*>(bytes.data()), bytes.size(), &size,
                                             std::string(text).c_str(), '\0');
    ERR_clear_error();
    return parsed == 1 && size == bytes.size();
}

bool from_hex(std::string_view text, KeyBytes& control, KeyBytes& data) {
    return text.size() == 2 * hex_size && from_hex(text.substr(0, hex_size), control) &&
           from_hex(text.substr(hex_size), data);
}

Result<SecretKey> parse_key_file(const std::string& text) {
    std::istringstream words(text);
    const auto value_of = [&words](std::string_view expected_label) {
        std::string label;
        std::string value;
        words >> label >> value;
        return label == expected_label ? value : std::string();
    };
    const std::string version = value_of(file_magic);
    if (version.empty()) return fail(Errc::malformed, "not a Gabion key file");
    if (version != file_version) {
        return fail(Errc::unsupported, "key file format {} is unknown to this build, which reads format {}",
                    printable(version), file_version);
    }
    SecretKey key;
    if (!from_hex(value_of("secret"), key.control, key.data)) {
        return fail(Errc::malformed, "the key file's secret line is damaged");
    }
    key.public_key = public_key_of(key);
    if (value_of("public") != to_text(key.public_key)) {
        return fail(Errc::malformed, "the key file is damaged: its public key does not belong to its secret");
    }
    return key;
}

Result<> write_durably(const Descriptor& file, const std::filesystem::path& path, std::string_view text) {
    while (!text.empty()) {
        const ssize_t written = ::write(file.get(), text.data(), text.size());
        if (written < 0) return cannot("write", path);
        text.remove_prefix(static_cast<std::size_t>(written));
    }
    if (::fsync(file.get()) != 0) return cannot("sync", path);
    return sync_name(path);
}

}  // namespace

SecretKey generate_key(Random& random) {
    SecretKey key;
    random.fill(key.control);
    random.fill(key.data);
    key.public_key = public_key_of(key);
    return key;
}

std::string to_text(const PublicKey& key) { return fmt::format("{}{}", public_prefix, to_hex(key.control, key.data)); }

Result<PublicKey> parse_public_key(std::string_view text) {
    PublicKey key;
    // The text stays out of the message: it may be a secret that was pasted in the wrong place.
    if (!text.starts_with(public_prefix) || !from_hex(text.substr(public_prefix.size()), key.control, key.data)) {
        return fail(Errc::malformed, "not a public key: expected \"{}\" and then {} hexadecimal digits", public_prefix,
                    2 * hex_size);
    }
    return key;
}

/// The public line is there for people to copy, and shows damage to the secret one.
std::string key_file_text(const SecretKey& key) {
    return fmt::format("{} {}\nsecret {}\npublic {}\n", file_magic, file_version, to_hex(key.control, key.data),
                       to_text(key.public_key));
}

Result<> write_key_file(const std::filesystem::path& path, const SecretKey& key) {
    const Descriptor file = TRY(open_path(path, O_WRONLY | O_CREAT | O_EXCL));
    Result<> written = write_durably(file, path, key_file_text(key));
    if (!written) ::unlink(path.c_str());
    return written;
}

Result<SecretKey> read_key_file(const std::filesystem::path& path) {
    return in_context(path.native(), parse_key_file(TRY(read_secret_file(path, "key"))));
}

}  // namespace gabion
