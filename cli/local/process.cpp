#include "cli/local/process.h"

#include <netinet/in.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <random>
#include <sstream>

#include "common/base/scope_exit.h"
#include "common/config/text_file.h"
#include "common/runtime/real/descriptor.h"

namespace gabion::cli {
namespace {

constexpr unsigned lowest_port = 10000;
constexpr unsigned port_numbers = 65536;

/// Empty once the process has gone.
std::string about_process(pid_t process, std::string_view topic) {
    return config::read_text_file(fmt::format("/proc/{}/{}", process, topic)).value_or("");
}

bool can_bind(std::uint16_t port) {
    const Descriptor probe(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    return ::bind(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

}  // namespace

Result<pid_t> spawn_detached(const Words& command, const std::filesystem::path& log) {
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    const ScopeExit release([&] {
        posix_spawn_file_actions_destroy(&files);
        posix_spawnattr_destroy(&attributes);
    });
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0644);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    posix_spawn_file_actions_addchdir_np(&files, "/");

    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    Words words = command;
    std::vector<char*> arguments;
    for (std::string& word : words) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    pid_t child = 0;
    const int problem = posix_spawnp(&child, arguments.front(), &files, &attributes, arguments.data(), environ);
    if (problem != 0)
        return fail_errno(problem, fmt::format("cannot run {} with its log in {}", words[0], log.native()));
    return child;
}

std::optional<pid_t> find_process(const Words& arguments) {
    std::string wanted;
    for (const std::string& argument : arguments) wanted += argument + '\0';
    for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
        const auto process = static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
        if (process == 0) continue;
        const std::string line = about_process(process, "cmdline");
        if (line.substr(line.find('\0') + 1) == wanted && ::kill(process, 0) == 0) return process;
    }
    return std::nullopt;
}

bool is_exiting(pid_t process) {
    const std::string status = about_process(process, "status");
    const bool dead = status.empty() || (status.contains("\nState:\tZ") && status.contains("\nThreads:\t1\n"));
    // A process gives up its memory, and so its command line, before its descriptors.
    return !dead && about_process(process, "cmdline").empty();
}

Result<std::vector<std::uint16_t>> free_loopback_ports(std::size_t count) {
    unsigned first_ephemeral = 0;
    unsigned last_ephemeral = 0;
    std::istringstream(TRY(config::read_text_file("/proc/sys/net/ipv4/ip_local_port_range"))) >> first_ephemeral >>
        last_ephemeral;

    // It is only a hint. Without it, the search starts anywhere.
    const Descriptor bookmark(::shm_open(fmt::format("/gabion-ports-{}", ::geteuid()).c_str(), O_RDWR | O_CREAT, 0600));
    auto port = static_cast<std::uint16_t>(std::random_device()());
    if (::flock(bookmark.get(), LOCK_EX) == 0) std::ignore = ::pread(bookmark.get(), &port, sizeof port, 0);

    std::vector<std::uint16_t> ports;
    for (unsigned tried = 0; tried < 2 * port_numbers; ++tried) {
        ++port;
        const bool is_ephemeral = port >= first_ephemeral && port <= last_ephemeral;
        if (port < lowest_port || is_ephemeral != (tried >= port_numbers) || !can_bind(port)) continue;
        ports.push_back(port);
        std::ignore = ::pwrite(bookmark.get(), &port, sizeof port, 0);
        if (ports.size() == count) return ports;
    }
    return fail(Errc::unavailable, "cannot find {} free ports on 127.0.0.1", count);
}

}  // namespace gabion::cli
