#pragma once

#include <filesystem>
#include <string>

namespace gabion {

/// A process's port for the status page, metrics and the health probe. An empty path means no token, or no TLS.
/// Settings that were loaded have all three unless `listen` is on loopback.
struct HttpSettings {
    std::string listen;  ///< HOST:PORT, or empty to serve nothing.
    std::filesystem::path token_file;
    std::filesystem::path certificate_file;
    std::filesystem::path certificate_key_file;

    bool operator==(const HttpSettings&) const = default;
};

}  // namespace gabion
