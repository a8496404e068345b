#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>

#include "cli/support/host.h"
#include "common/config/files.h"
#include "common/rpc/master_link.h"

namespace gabion::cli {

/// An administrator's line to the leading master.
class Admin {
public:
    /// `timeout` is for each request.
    static Result<std::unique_ptr<Admin>> connect(const std::filesystem::path& file, Duration timeout,
                                                  Duration connect_timeout) {
        auto admin = std::make_unique<Admin>(TRY(load_client_config(file)), timeout);
        const Deadline deadline = admin->env().loop.after(std::min(timeout, connect_timeout));
        admin->settings_.cluster.masters = TRY(admin->run(admin->link_.call(Hello{}, deadline))).masters;
        return admin;
    }

    Admin(const ClientConfig& config, Duration timeout)
        : settings_(config.settings), timeout_(timeout), host_(config.key), link_(host_.env(), settings_.cluster) {}

    /// With the masters as the leader lists them, which the settings file may not.
    [[nodiscard]] const ClientSettings& settings() const { return settings_; }
    [[nodiscard]] Duration timeout() const { return timeout_; }
    Deadline deadline() { return env().loop.after(timeout_); }
    Env env() { return host_.env(); }

    template <class T>
    T run(Task<T> task) {
        return host_.events().run(std::move(task));
    }

    template <class Request>
    Task<Result<typename Request::Reply>> call(Request request) {
        auto reply = co_await link_.call(std::move(request), deadline());
        if (failed_with(reply, Errc::permission_denied)) reply.error().message += "; use the admin's settings file";
        co_return reply;
    }

    /// `call`, for a caller that is no coroutine.
    template <class Request>
    Result<typename Request::Reply> ask(Request request) {
        return run(call(std::move(request)));
    }

private:
    ClientSettings settings_;
    Duration timeout_;
    Host host_;
    MasterLink link_;
};

}  // namespace gabion::cli
