#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/commands/cluster_commands.h"
#include "cli/support/admin.h"

// The commands that look after a running cluster.
namespace gabion::cli {

struct NodeOptions {
    std::string name;                ///< For `drain` and `remove`.
    std::vector<std::string> names;  ///< For `ok-to-stop`.
    bool undo = false;
    bool no_wait = false;
    bool json = false;
};
Result<> list_nodes(Admin& admin, const NodeOptions& options);
Result<> drain_node(Admin& admin, const NodeOptions& options);
Result<> remove_node(Admin& admin, const NodeOptions& options);
Result<> ok_to_stop(Admin& admin, const NodeOptions& options);

struct AddOptions {
    std::string directory;
    std::optional<PublicKey> key;  ///< In place of `directory`.
    NewServer server;
    std::vector<std::string> settings;  ///< Each NAME=VALUE.
    bool json = false;
};
Result<> add_node(Admin& admin, const AddOptions& options);

/// Writes the server's folder in `directory`, and has the cluster admit its key. A refusal leaves no new folder.
/// A folder that an earlier try left is used as it is, since the cluster may have admitted that key.
Result<> admit_server(Admin& admin, const std::filesystem::path& directory, const NewServer& server);

/// Removes the folder of a key that was not admitted, if it is new and the cluster has surely refused it.
std::unexpected<Error> abandon_admission(const std::filesystem::path& folder, bool is_new, const Error& error);

struct ClientsOptions {
    std::optional<std::uint64_t> id;
    bool all = false;
    bool json = false;
};
Result<> list_clients(Admin& admin, const ClientsOptions& options);

struct StatOptions {
    std::string path;
    std::uint64_t from = 0;
    std::uint64_t limit = 20;
    bool json = false;
};
struct FileReport;
/// Shows `file` and where its bytes lie. A client's key will do for this one.
Result<> show_stat(Admin& admin, const FileReport& file, const StatOptions& options);

struct FsckOptions {
    std::string path = "/";
    bool json = false;
};
Result<> fsck(Admin& admin, const FsckOptions& options);

}  // namespace gabion::cli
