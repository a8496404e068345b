#include "cli/local/daemon.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "common/config/text_file.h"

namespace gabion::cli {
namespace {

namespace fs = std::filesystem;

constexpr Duration exit_patience = 10s;

std::string last_line(std::string text) {
    if (text.ends_with('\n')) text.pop_back();
    text.erase(0, text.rfind('\n') + 1);
    constexpr std::string_view prefix = "gabion: ";
    return text.starts_with(prefix) ? text.substr(prefix.size()) : text;
}

}  // namespace

Result<> Daemon::keep_running() {
    if (child_) return check_child();
    if (const std::optional<pid_t> process = find_process(arguments_)) return record(*process);
    eventually(exit_patience, [process = recorded_pid()] { return !is_exiting(process); });
    return start();
}

bool Daemon::has_logged(std::string_view text) const { return !child_ || new_log().contains(text); }

Result<> Daemon::stop(std::span<const Daemon> daemons, Duration patience) {
    std::vector<pid_t> signalled;
    const auto send = [&](int signal) {
        for (const Daemon& daemon : daemons) {
            const std::optional<pid_t> process = find_process(daemon.arguments_);
            if (!process) continue;
            ::kill(*process, signal);
            ::kill(*process, SIGCONT);
            signalled.push_back(*process);
        }
    };
    const auto gone = [&] {
        return std::ranges::none_of(daemons, &Daemon::running) && std::ranges::none_of(signalled, is_exiting);
    };
    send(SIGTERM);
    if (!eventually(patience, gone)) send(SIGKILL);
    if (!eventually(exit_patience, gone)) {
        return fail(Errc::timed_out, "one of the processes {} is stuck in the kernel", fmt::join(signalled, ", "));
    }
    for (const Daemon& daemon : daemons) fs::remove(daemon.pid_file());
    return {};
}

pid_t Daemon::recorded_pid() const {
    return static_cast<pid_t>(std::strtol(config::read_text_file(pid_file()).value_or("").c_str(), nullptr, 10));
}

Result<> Daemon::record(pid_t process) const {
    if (recorded_pid() == process) return {};
    return config::write_text_file(pid_file(), fmt::format("{}\n", process));
}

std::string Daemon::new_log() const {
    std::ifstream log(log_file());
    log.seekg(static_cast<std::streamoff>(log_start_));
    std::ostringstream text;
    text << log.rdbuf();
    return text.str();
}

Result<> Daemon::start() {
    log_start_ = exists(log_file()) ? file_size(log_file()) : 0;
    Words command{fs::read_symlink("/proc/self/exe")};
    command.insert(command.end(), arguments_.begin(), arguments_.end());
    child_ = TRY(spawn_detached(command, log_file()));
    return record(*child_);
}

Result<> Daemon::check_child() {
    int status = 0;
    if (::waitpid(*child_, &status, WNOHANG) == 0) return {};
    fs::remove(pid_file());
    const std::string why =
        WIFSIGNALED(status) ? fmt::format("it died of signal {}", WTERMSIG(status)) : last_line(new_log());
    return fail(Errc::unavailable, "{} did not start: {} (see {})", folder_.filename().native(), why,
                log_file().native());
}

}  // namespace gabion::cli
