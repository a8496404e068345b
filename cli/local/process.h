#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "common/base/result.h"
#include "common/base/units.h"

namespace gabion::cli {

using Words = std::vector<std::string>;

/// Starts a program in a session of its own, with no input, its output appended to `log`, and nothing else open.
Result<pid_t> spawn_detached(const Words& command, const std::filesystem::path& log);

/// A live process of this user whose arguments, after the program's name, are exactly these.
std::optional<pid_t> find_process(const Words& arguments);

/// Whether the process has begun to exit, but may still hold its ports and locks.
bool is_exiting(pid_t process);

/// Other people's processes and mounts give no notice of a change, so they are looked at again and again.
template <class Condition>
bool eventually(Duration patience, Condition condition) {
    const Instant deadline = std::chrono::steady_clock::now() + patience;
    while (!condition()) {
        if (std::chrono::steady_clock::now() >= deadline) return false;
        std::this_thread::sleep_for(10ms);
    }
    return true;
}

/// Ports that are free now, and that the kernel will not hand to outgoing connections while a server is down.
/// Each call of one user goes on where the last stopped, in whatever process that was. So no port is chosen that
/// another cluster has yet to bind, or has let go of for a restart, until all the others have been.
Result<std::vector<std::uint16_t>> free_loopback_ports(std::size_t count);

}  // namespace gabion::cli
