#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "common/base/ids.h"
#include "common/base/result.h"
#include "common/runtime/env.h"
#include "common/wire/fields.h"

namespace gabion {

using KeyBytes = std::array<std::byte, 32>;

/// How others know a principal. A CURVE key cannot sign, so TLS needs a second one.
struct PublicKey {
    KeyBytes control{};  ///< X25519, for CURVE.
    KeyBytes data{};     ///< Ed25519, for TLS.

    bool operator==(const PublicKey&) const = default;
    GABION_FIELDS(control, data)
};

/// The content of one key file.
struct SecretKey {
    KeyBytes control{};
    KeyBytes data{};
    PublicKey public_key;
};

enum class Role : std::uint8_t { client, server, admin };
constexpr Role last_value(Role /*tag*/) { return Role::admin; }

/// How far a client's key reaches.
struct Limits {
    InodeId root = root_inode;  ///< The directory that it sees as "/".
    bool read_only = false;

    [[nodiscard]] bool is_confined() const { return root != root_inode; }
    bool operator==(const Limits&) const = default;
    GABION_FIELDS(root, read_only)
};

/// A key that the cluster admits.
struct Principal {
    std::string name;
    Role role = Role::client;
    PublicKey key;
    Limits limits;

    GABION_FIELDS(name, role, key, limits)
};

SecretKey generate_key(Random& random);

/// One printable word, for settings files.
std::string to_text(const PublicKey& key);
Result<PublicKey> parse_public_key(std::string_view text);

/// What a key file holds, so a secret.
std::string key_file_text(const SecretKey& key);

/// Readable by its owner alone, and durable on return. Never replaces a file.
Result<> write_key_file(const std::filesystem::path& path, const SecretKey& key);

/// Refuses a file that every user of the machine may read.
Result<SecretKey> read_key_file(const std::filesystem::path& path);

}  // namespace gabion
