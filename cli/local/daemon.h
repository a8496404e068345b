#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "cli/local/process.h"

namespace gabion::cli {

/// One background process of a local cluster, with `pid` and `log` in its folder. It is known by its arguments, which
/// name that cluster's files, so a pid file that is stale, wrong or missing misleads nobody.
class Daemon {
public:
    Daemon(std::filesystem::path folder, Words arguments)
        : folder_(std::move(folder)), arguments_(std::move(arguments)) {}

    /// Starts it unless it runs. Fails, with its last words, if it was started through this object and has died.
    Result<> keep_running();

    [[nodiscard]] bool running() const { return find_process(arguments_).has_value(); }

    /// Whether it has logged `text` since it was started through this object. True if it ran already.
    [[nodiscard]] bool has_logged(std::string_view text) const;

    /// Asks them to stop, kills those that have not after `patience`, and waits until they have let go of everything.
    static Result<> stop(std::span<const Daemon> daemons, Duration patience);

    [[nodiscard]] std::filesystem::path log_file() const { return folder_ / "log"; }

private:
    [[nodiscard]] std::filesystem::path pid_file() const { return folder_ / "pid"; }
    [[nodiscard]] pid_t recorded_pid() const;
    [[nodiscard]] Result<> record(pid_t process) const;
    [[nodiscard]] std::string new_log() const;
    Result<> start();
    Result<> check_child();

    std::filesystem::path folder_;
    Words arguments_;
    std::optional<pid_t> child_;
    std::uintmax_t log_start_ = 0;
};

}  // namespace gabion::cli
