#pragma once

#include <sys/types.h>

#include <array>
#include <chrono>
#include <filesystem>
#include <functional>
#include <ostream>
#include <string>
#include <vector>

#include "common/base/units.h"

// Other programs, as tests run them. Where a test cannot go on, these throw, which GoogleTest reports as its failure.
namespace gabion::test {

using Words = std::vector<std::string>;

inline constexpr bool sanitized = __has_feature(address_sanitizer) || __has_feature(thread_sanitizer);

/// How long a test waits for something that should happen soon.
inline constexpr std::chrono::seconds patience = 60s;

struct Command {
    Words words;                   ///< The program, which is looked for in PATH, and its arguments.
    std::string input;             ///< All of its standard input.
    Words environment;             ///< NAME=VALUE, on top of the test's own, which is cleared of GABION_CONFIG.
    std::filesystem::path output;  ///< If given, standard output goes to this file and not to `Finished::out`.
};

struct Finished {
    int status = 0;  ///< As a shell gives it: the exit status, or 128 plus the signal.
    std::string out;
    std::string err;
    std::uint64_t peak_memory = 0;  ///< In bytes.

    /// So that `ASSERT_TRUE(finished) << finished` checks for status 0.
    explicit operator bool() const { return status == 0; }
};

std::ostream& operator<<(std::ostream& stream, const Finished& finished);

/// Starts the command in a process group of its own, with these as its standard input, output and error.
pid_t spawn(const Command& command, const std::array<int, 3>& streams);

/// A running program, in a process group of its own. Destroying it kills that group.
class Process {
public:
    explicit Process(const Command& command);
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process();

    [[nodiscard]] pid_t pid() const { return pid_; }
    void signal(int number) const;

    /// What it has written so far.
    [[nodiscard]] std::string out() const;
    [[nodiscard]] std::string err() const;

    /// Throws if the limit passes first. A sanitizer's report or a failed assertion in its output fails the test.
    Finished wait(std::chrono::seconds limit = patience);

private:
    std::string name_;
    int out_;
    int err_;
    pid_t pid_ = 0;
    bool reaped_ = false;
};

Finished run(const Command& command, std::chrono::seconds limit = patience);

/// Whether the condition came to hold within the limit.
[[nodiscard]] bool eventually(const std::function<bool()>& condition, std::chrono::seconds limit = patience);

/// A value from /proc/PID/status, or nothing if the process is gone.
std::string status_field(pid_t pid, const std::string& name);

/// False once every thread of the process has ended, even if nobody has reaped it.
[[nodiscard]] bool is_running(pid_t pid);

/// Whether the process or thread is in a call that a FUSE mount has yet to answer.
[[nodiscard]] bool is_waiting_for_mount(pid_t pid);

/// Fails the test if `text`, which `source` wrote, holds a sanitizer's report or a failed assertion.
void expect_no_crash(const std::string& source, const std::string& text);

}  // namespace gabion::test
