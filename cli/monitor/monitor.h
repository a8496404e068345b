#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cli/monitor/board.h"
#include "cli/monitor/cluster_view.h"
#include "common/http/server.h"

namespace gabion::cli {

/// What a server's process shows its operator: the health probe, metrics and, on a master, the status page.
/// It has a loop to itself, apart from those that serve the cluster.
class Monitor {
public:
    struct Subject {
        std::string name;
        bool is_master = false;
        ClusterSettings cluster;
        std::filesystem::path settings_file;
    };

    Monitor(const Env& env, Subject subject, Board& board);

    /// Does nothing if the settings name no port.
    Result<> listen(EventLoop& events, const HttpSettings& settings);

private:
    Task<http::Response> answer(const http::Request& request, http::Standing standing);
    Task<http::Response> health(http::Standing standing);
    Task<http::Response> metrics();
    Task<http::Response> page(std::string path, bool shows_files);

    Env env_;
    Subject subject_;
    Board& board_;
    WallTime started_;
    std::optional<ClusterView> cluster_;
    std::unique_ptr<http::Server> server_;
};

}  // namespace gabion::cli
