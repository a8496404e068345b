#pragma once

#include <filesystem>
#include <functional>

#include "common/base/result.h"

namespace gabion::fuse {

/// Work that calls `started` once it no longer needs to be waited for, and then goes on.
using Service = std::function<Result<>(const std::function<void()>& started)>;

/// Runs `service` in a forked process, and returns once it has started, or with its error. From then on its output
/// goes to the end of `log_file`, or nowhere if that is empty. The calling process must have only one thread.
Result<> run_in_background(const Service& service, const std::filesystem::path& log_file);

}  // namespace gabion::fuse
