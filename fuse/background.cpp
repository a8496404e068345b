#include "fuse/background.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "common/base/log.h"
#include "common/wire/codec.h"

namespace gabion::fuse {
namespace {

/// The child sends one of these through a pipe: no error once the service has started.
using Report = std::optional<Error>;

/// The only descriptor that the child keeps, besides the standard three.
constexpr int report_descriptor = 3;

void send_report(const Report& report) {
    const std::string bytes = encode(report);
    // If this fails, nobody is waiting any more.
    std::ignore = write(report_descriptor, bytes.data(), bytes.size());
    close(report_descriptor);
}

Result<> receive_report(int pipe) {
    std::string bytes;
    std::array<char, PIPE_BUF> piece{};
    while (const ssize_t size = TEMP_FAILURE_RETRY(read(pipe, piece.data(), piece.size()))) {
        if (size < 0) return fail_errno(errno, "cannot hear from the mount's process");
        bytes.append(piece.data(), size);
    }
    if (bytes.empty()) return fail(Errc::io_error, "the mount's process died while it was starting");
    if (const Report report = TRY(decode<Report>(bytes))) return std::unexpected(*report);
    return {};
}

Result<int> open_file(const std::filesystem::path& path, int flags) {
    const int descriptor = open(path.c_str(), flags | O_CLOEXEC, 0600);
    if (descriptor < 0) return fail_errno(errno, fmt::format("cannot open {}", path.string()));
    return descriptor;
}

Result<> serve_detached(const Service& service, const std::filesystem::path& log_file, bool& started) {
    const int input = TRY(open_file("/dev/null", O_RDONLY));
    const int output = TRY(open_file(log_file.empty() ? "/dev/null" : log_file, O_WRONLY | O_CREAT | O_APPEND));
    // Until it has started, whoever started it should see what goes wrong, and be able to interrupt it.
    return service([&] {
        setsid();
        std::ignore = chdir("/");
        dup2(input, STDIN_FILENO);
        dup2(output, STDOUT_FILENO);
        dup2(output, STDERR_FILENO);
        close(input);
        close(output);
        started = true;
        send_report(std::nullopt);
    });
}

[[noreturn]] void be_child(const Service& service, const std::filesystem::path& log_file, int pipe) {
    // The parent's pipes and locks must not live as long as the mount.
    dup2(pipe, report_descriptor);
    closefrom(report_descriptor + 1);
    fcntl(report_descriptor, F_SETFD, FD_CLOEXEC);
    std::ignore = std::signal(SIGPIPE, SIG_IGN);

    bool started = false;
    const Result<> result = serve_detached(service, log_file, started);
    if (!result && started) Log::to_stderr().error("{}", result.error().message);
    if (!result && !started) send_report(result.error());
    std::exit(result ? EXIT_SUCCESS : EXIT_FAILURE);
}

}  // namespace

Result<> run_in_background(const Service& service, const std::filesystem::path& log_file) {
    std::array<int, 2> pipe{};
    if (pipe2(pipe.data(), O_CLOEXEC) != 0) return fail_errno(errno, "cannot make a pipe");
    std::ignore = std::fflush(nullptr);
    const pid_t child = fork();
    if (child == 0) be_child(service, log_file, pipe[1]);
    const int fork_error = errno;
    close(pipe[1]);
    const Result<> result = child < 0 ? fail_errno(fork_error, "cannot start a process") : receive_report(pipe[0]);
    close(pipe[0]);
    if (child > 0 && !result) waitpid(child, nullptr, 0);
    return result;
}

}  // namespace gabion::fuse
