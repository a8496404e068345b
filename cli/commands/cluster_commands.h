#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/config/files.h"
#include "common/wire/status.h"

// The commands that create, run and watch a cluster.
namespace gabion::cli {

struct ServerPlan {
    std::string name;
    std::vector<std::string> addresses;  ///< One for a master, and one for each disk of a chunk server.
    std::string http;                    ///< HOST:PORT for its page and metrics, or empty for none.

    bool operator==(const ServerPlan&) const = default;
};

/// "NAME=HOST:PORT", with more addresses after commas.
Result<ServerPlan> parse_server_plan(std::string_view text);

struct ClusterPlan {
    std::vector<ServerPlan> masters;
    std::vector<ServerPlan> chunk_servers;
    std::vector<std::string> settings;  ///< Each NAME=VALUE.
    std::uint64_t capacity = 0;         ///< Of each disk, or 0 for all that fits.
};

Result<> check_plan(const ClusterPlan& plan);

/// The folders of the two keys that every new cluster has besides its servers'.
inline constexpr std::string_view admin_name = "admin";
inline constexpr std::string_view client_name = "client";

inline std::filesystem::path settings_file(const std::filesystem::path& directory, std::string_view name) {
    return directory / name / "settings.toml";
}

/// Writes a folder with a key and a settings file for each server, the admin and a client. A failure changes nothing.
Result<> write_cluster(const std::filesystem::path& directory, const ClusterPlan& plan);

/// The same for one more client or admin, whose key the cluster has yet to admit.
Result<> write_client(const std::filesystem::path& directory, const ClusterSettings& cluster, const std::string& name);

/// A server for a cluster that exists.
struct NewServer {
    ServerPlan plan;
    bool is_master = false;
    std::uint64_t capacity = 0;
    Tuning tuning;
};

/// As `write_cluster`, for one more server.
Result<> write_server(const std::filesystem::path& directory, ClusterSettings cluster, const NewServer& server);

/// Stamps the directories that a server's settings file names, and returns those it stamped.
Result<std::vector<std::filesystem::path>> stamp_server(const std::filesystem::path& file);

Result<> init_cluster(const std::filesystem::path& directory, const ClusterPlan& plan);

struct StampOptions {
    bool check = false;      ///< Only load the settings.
    bool if_needed = false;  ///< It is no failure that every directory is stamped already.
    bool json = false;
};
Result<> init_server(const std::filesystem::path& file, const StampOptions& options);

struct SeedOptions {
    std::string file;
    std::vector<std::string> names;
    bool create = false;
    bool secrets = false;
};
/// Prints the cluster id, the keys and the token that follow from a seed. Whoever has the seed can make any server's
/// key again, so a deployment has one secret to keep, and it never changes.
Result<> init_keys(const SeedOptions& options);

/// A server logs this once it has started.
inline constexpr std::string_view started_message = "ready to serve";

Result<> run_master(const std::filesystem::path& file);
Result<> run_chunk_server(const std::filesystem::path& file);

/// Asks until the health is ok or `patience` has run out, and returns the last answer. If no master leads, that is a
/// status which says so. Fails only if waiting cannot help, as with a wrong key.
Result<ClusterStatus> await_health(const ClientConfig& config, Duration patience);

struct StatusOptions {
    std::optional<Duration> wait;
    bool all = false;
    bool json = false;
};
Result<> show_status(const std::filesystem::path& config, const StatusOptions& options);

}  // namespace gabion::cli
