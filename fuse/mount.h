#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "common/base/result.h"

namespace gabion::fuse {

struct MountOptions {
    std::filesystem::path config;
    std::filesystem::path mountpoint;
    bool foreground = false;
    /// The words after -o, such as "ro" or "timeout=30". Several may be joined by commas.
    std::vector<std::string> options;
    /// Where a mount in the background appends its log. Without one, the log is discarded.
    std::filesystem::path log_file;
    /// If given, receives the id of the serving process before `mount` returns.
    std::filesystem::path pid_file;
};

/// Mounts the cluster, and leaves a process in the background to serve it. That needs a fork, so call it before the
/// program starts any thread. With `foreground` it serves from this process, and returns once the mount has ended.
///
/// A mount ends when it is unmounted, or on SIGINT or SIGTERM. It first writes out what it has buffered.
Result<> mount(const MountOptions& options);

}  // namespace gabion::fuse
