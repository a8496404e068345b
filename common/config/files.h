#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/result.h"
#include "common/config/http_settings.h"
#include "common/config/settings.h"

// Settings files, as docs/settings.md describes them. Loading one also reads the key file that it names, and makes its
// paths absolute. A misspelt, missing or ill-typed setting is an error that names the file, the line and the setting.
namespace gabion {

struct ClientConfig {
    ClientSettings settings;
    SecretKey key;
};

struct MasterConfig {
    MasterSettings settings;
    SecretKey key;
    std::filesystem::path directory;
    std::vector<Principal> principals;  ///< The keys that a new cluster admits. Only stamping uses them.
    HttpSettings http;
};

struct DiskConfig {
    DiskSettings settings;
    std::filesystem::path directory;
};

struct ChunkServerConfig {
    std::vector<DiskConfig> disks;  ///< At least one.
    SecretKey key;
    HttpSettings http;
};

Result<ClientConfig> load_client_config(const std::filesystem::path& file);
Result<MasterConfig> load_master_config(const std::filesystem::path& file);
Result<ChunkServerConfig> load_chunk_server_config(const std::filesystem::path& file);

/// Settings that were loaded always list the master itself.
const MasterAddress& own_entry(const MasterSettings& settings);

/// What a certificate for a server's HTTP port needs to know.
struct HttpConfig {
    HttpSettings http;
    std::string server;
    std::vector<std::string> addresses;  ///< Where others reach the server.
};

/// From a master's or a chunk server's file, without reading its key.
Result<HttpConfig> load_http_config(const std::filesystem::path& file);

enum class ConfigKind : std::uint8_t { client, master, chunk_server };

/// Which of the three a file says it is.
Result<ConfigKind> read_config_kind(const std::filesystem::path& file);

/// The text of a file that loads as `config`, given that its key is stored in `key_file`. Defaults are left out.
std::string to_toml(const ClientConfig& config, std::string_view key_file);
std::string to_toml(const MasterConfig& config, std::string_view key_file);
std::string to_toml(const ChunkServerConfig& config, std::string_view key_file);

/// This machine's name.
std::string host_name();

}  // namespace gabion
