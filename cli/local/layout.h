#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "cli/local/daemon.h"
#include "cli/local/local.h"
#include "common/config/settings.h"
#include "common/runtime/real/descriptor.h"
#include "common/wire/status.h"

namespace gabion::cli {

class Admin;

/// The directory of a local cluster, locked against other `gabion local` commands for as long as this lives.
///
/// A marker file lists the servers. It has another name until every one of them is stamped, and no server is started
/// before then. So a directory with that other name holds no data, and can be made afresh.
class Layout {
public:
    /// Refuses a directory that holds something else, and a cluster that differs from `options` in more than
    /// having fewer chunk servers.
    static Result<Layout> open_or_create(const std::filesystem::path& directory, const LocalOptions& options);
    static Result<Layout> open(const std::filesystem::path& directory);

    [[nodiscard]] const std::filesystem::path& root() const { return root_; }
    [[nodiscard]] std::filesystem::path mountpoint() const { return root_ / "mnt"; }
    [[nodiscard]] std::filesystem::path env_file() const { return root_ / "env"; }
    [[nodiscard]] std::filesystem::path admin_settings() const;

    /// Of the first master's page. Empty if it serves none.
    [[nodiscard]] Result<std::string> status_url() const;

    [[nodiscard]] std::vector<Daemon> servers() const;
    [[nodiscard]] Daemon mount() const;
    [[nodiscard]] std::size_t chunk_server_count() const { return chunk_servers_.size(); }

    /// Adds a chunk server like the first, and returns its name. It is listed only once it is stamped, so one that is
    /// not listed has never run, and may be finished by a later try.
    Result<std::string> add_chunk_server(Admin& admin);

private:
    Layout(std::filesystem::path root, Descriptor lock) : root_(std::move(root)), lock_(std::move(lock)) {}

    static Result<Layout> lock(const std::filesystem::path& directory);
    Result<> read_names();
    [[nodiscard]] Result<DiskSettings> disk_of(const std::string& name) const;
    [[nodiscard]] Result<> create(const LocalOptions& options) const;
    [[nodiscard]] Result<> discard_unfinished() const;
    [[nodiscard]] Result<> check_matches(const LocalOptions& options) const;
    [[nodiscard]] Result<> write_extras() const;

    std::filesystem::path root_;
    Descriptor lock_;
    std::vector<std::string> masters_;
    std::vector<std::string> chunk_servers_;
};

/// If `settings` is a file of a local cluster, whose servers are no system services, gives its problems other next
/// steps.
void adapt_to_local(ClusterStatus& status, const std::filesystem::path& settings);

}  // namespace gabion::cli
