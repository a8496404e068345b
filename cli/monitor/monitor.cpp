#include "cli/monitor/monitor.h"

#include "cli/local/layout.h"
#include "cli/support/reports.h"
#include "common/metrics/metrics.h"
#include "metamaster/status/page/assets.h"

namespace gabion::cli {
namespace {

using http::Response;
using http::Standing;
using http::Status;

Response json(std::string text) { return {.body = std::move(text), .content_type = "application/json"}; }

template <class Report>
Response json_or_error(const Result<Report>& report) {
    if (!report) return {Status::unavailable, report.error().message + '\n'};
    return json(to_json(*report));
}

void remove_file_names(ClientPage& page) {
    for (ClientReport& client : page.clients) {
        for (HoldReport& hold : client.holds) hold.path.clear();
    }
}

}  // namespace

Monitor::Monitor(const Env& env, Subject subject, Board& board)
    : env_(env), subject_(std::move(subject)), board_(board), started_(env.loop.wall_time()) {
    if (subject_.is_master) cluster_.emplace(env, subject_.cluster, board);
}

Result<> Monitor::listen(EventLoop& events, const HttpSettings& settings) {
    if (settings.listen.empty()) return {};
    auto server = http::Server::listen(events, settings, std::bind_front(&Monitor::answer, this));
    if (failed_with(server, Errc::not_found))
        server.error().message += "; `gabion init http SETTINGS` makes what is missing";
    server_ = TRY(std::move(server));
    return {};
}

Task<Response> Monitor::answer(const http::Request& request, Standing standing) {
    if (request.method != "GET" && request.method != "HEAD") {
        co_return Response{.status = Status::method_not_allowed,
                           .body = "Nothing can be changed here.\n",
                           .headers = {{"Allow", "GET, HEAD"}}};
    }
    if (request.path == "/health") co_return co_await health(standing);
    if (standing == Standing::stranger) co_return http::ask_for_token();
    if (request.path == "/metrics") co_return co_await metrics();
    if (cluster_) co_return co_await page(request.path, standing == Standing::trusted);
    co_return Response{Status::not_found,
                       "A chunk server has /metrics and /health. The status page is on the masters.\n"};
}

Task<Response> Monitor::health(Standing standing) {
    if (!board_.troubles().empty()) co_await board_.await_news();
    const std::string troubles = board_.troubles();
    if (troubles.empty()) co_return Response{Status::ok, "ok\n"};
    co_return Response{Status::unavailable, standing == Standing::stranger ? "not ok\n" : "not ok\n" + troubles};
}

Task<Response> Monitor::metrics() {
    co_await board_.await_news();
    std::vector<Reading> readings = metrics::read_process();
    const auto add = [&](const std::vector<Reading>& more) {
        readings.insert(readings.end(), more.begin(), more.end());
    };
    add({Reading::gauge("process_start_time_seconds", "When the process started, in Unix time.",
                        started_.time_since_epoch() / 1s),
         Reading::gauge("gabion_server_info", "Always 1. Its labels tell which server this is.", 1,
                        {{"name", subject_.name},
                         {"role", subject_.is_master ? "metamaster" : "chunkserver"},
                         {"cluster_id", fmt::format("{:016x}", raw(subject_.cluster.id))},
                         {"version", std::string(env_.version)}})});
    add(board_.readings());
    // Only the leader speaks for the cluster, so that nothing is counted twice.
    if (board_.leading()) {
        const ClusterStatus status = co_await cluster_->status();
        if (status.leader == subject_.name) add(readings_of(status));
    }
    co_return Response{.body = metrics::to_text(readings), .content_type = std::string(metrics::content_type)};
}

Task<Response> Monitor::page(std::string path, bool shows_files) {
    if (path == "/status.json") {
        ClusterStatus status = co_await cluster_->status();
        adapt_to_local(status, subject_.settings_file);
        co_return json(to_json(status));
    }
    if (path == "/history.json") co_return json_or_error(co_await cluster_->history(false));
    if (path == "/history-day.json") co_return json_or_error(co_await cluster_->history(true));
    if (path == "/clients.json") {
        Result<ClientPage> clients = co_await cluster_->clients();
        if (clients && !shows_files) remove_file_names(*clients);
        co_return json_or_error(clients);
    }
    if (path == "/server.json") {
        // A server's name and a version hold nothing that JSON would have to escape.
        co_return json(fmt::format(R"({{"name":"{}","version":"{}","cluster_id":"{:016x}","shows_files":{}}})",
                                   subject_.name, env_.version, raw(subject_.cluster.id), shows_files));
    }
    for (const master::Asset& asset : master::page_assets()) {
        if (path == asset.path) co_return Response{Status::ok, std::string(asset.bytes), std::string(asset.type)};
    }
    co_return Response{Status::not_found, "There is no such page. Try /, /status.json, /metrics or /health.\n"};
}

}  // namespace gabion::cli
