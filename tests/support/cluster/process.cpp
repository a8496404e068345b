#include "tests/support/cluster/process.h"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <thread>

#include "tests/support/cluster/files.h"

namespace gabion::test {
namespace {

std::vector<char*> pointers_to(Words& words) {
    std::vector<char*> pointers;
    for (std::string& word : words) pointers.push_back(word.data());
    pointers.push_back(nullptr);
    return pointers;
}

Words environment_with(const Words& extra) {
    Words all = extra;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string_view text = *entry;
        const std::string_view name = text.substr(0, text.find('=') + 1);
        const auto overrides = [&](const std::string& other) { return other.starts_with(name); };
        if (name != "GABION_CONFIG=" && std::ranges::none_of(extra, overrides)) all.emplace_back(text);
    }
    return all;
}

/// Files and not pipes, so that neither side waits for the other, and a daemon that keeps one open holds nobody up.
int memory_file() {
    const int descriptor = memfd_create("stream", MFD_CLOEXEC);
    if (descriptor < 0) throw_errno("memfd_create");
    return descriptor;
}

std::filesystem::path path_of(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

}  // namespace

std::ostream& operator<<(std::ostream& stream, const Finished& finished) {
    constexpr std::size_t shown = 4 * KiB;
    return stream << "status " << finished.status << "\nout: " << finished.out.substr(0, shown)
                  << "\nerr: " << finished.err.substr(0, shown);
}

pid_t spawn(const Command& command, const std::array<int, 3>& streams) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int stream = 0; stream < 3; ++stream) posix_spawn_file_actions_adddup2(&actions, streams.at(stream), stream);
    if (!command.output.empty()) {
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, command.output.c_str(), O_WRONLY | O_CREAT | O_TRUNC,
                                         0644);
    }
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

    Words words = command.words;
    Words environment = environment_with(command.environment);
    pid_t pid = 0;
    const int error = posix_spawnp(&pid, words.at(0).c_str(), &actions, &attributes, pointers_to(words).data(),
                                   pointers_to(environment).data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start " + words.front());
    return pid;
}

Process::Process(const Command& command)
    : name_(fmt::format("`{}`", fmt::join(command.words, " "))), out_(memory_file()), err_(memory_file()) {
    const int input = memory_file();
    write_file(path_of(input), command.input);
    pid_ = spawn(command, {input, out_, err_});
    close(input);
}

Process::~Process() {
    if (!reaped_) {
        ::kill(-pid_, SIGKILL);
        waitpid(pid_, nullptr, 0);
    }
    close(out_);
    close(err_);
}

void Process::signal(int number) const {
    if (!reaped_) ::kill(pid_, number);
}

std::string Process::out() const { return read_file(path_of(out_)); }
std::string Process::err() const { return read_file(path_of(err_)); }

Finished Process::wait(std::chrono::seconds limit) {
    int status = 0;
    rusage usage{};
    reaped_ = eventually([&] { return wait4(pid_, &status, WNOHANG, &usage) == pid_; }, limit);
    if (!reaped_) throw std::runtime_error(fmt::format("{} did not end within {} s\n{}", name_, limit.count(), err()));
    Finished finished{WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), out(), err(),
                      usage.ru_maxrss * KiB};
    expect_no_crash(name_, finished.err);
    return finished;
}

Finished run(const Command& command, std::chrono::seconds limit) { return Process(command).wait(limit); }

bool eventually(const std::function<bool()>& condition, std::chrono::seconds limit) {
    const auto deadline = std::chrono::steady_clock::now() + limit;
    for (auto pause = 1ms; !condition(); pause = std::min(pause * 2, 20ms)) {
        if (std::chrono::steady_clock::now() > deadline) return false;
        std::this_thread::sleep_for(pause);
    }
    return true;
}

std::string status_field(pid_t pid, const std::string& name) {
    std::ifstream status(fmt::format("/proc/{}/status", pid));
    for (std::string line; std::getline(status, line);) {
        if (line.starts_with(name + ":")) return line.substr(line.find_first_not_of(" \t", name.size() + 1));
    }
    return {};
}

bool is_running(pid_t pid) {
    const std::string state = status_field(pid, "State");
    if (!state.starts_with('Z') && !state.starts_with('X')) return !state.empty();
    return std::strtol(status_field(pid, "Threads").c_str(), nullptr, 10) > 1;
}

bool is_waiting_for_mount(pid_t pid) {
    std::string function;
    std::ifstream(fmt::format("/proc/{}/wchan", pid)) >> function;
    return function.contains("request_wait_answer");
}

void expect_no_crash(const std::string& source, const std::string& text) {
    for (const char* mark : {"Sanitizer:", "runtime error:", "gabion: bug at", "terminate called", "Assertion `"}) {
        if (const std::size_t at = text.find(mark); at != std::string::npos) {
            ADD_FAILURE() << source << " crashed:\n" << text.substr(text.rfind('\n', at) + 1, 16 * KiB);
            return;
        }
    }
}

}  // namespace gabion::test
