#pragma once

#include <filesystem>

#include "common/base/result.h"

namespace gabion::fuse {

/// The absolute path of a directory to mount on. A Gabion mount there whose process has died is detached first.
Result<std::filesystem::path> clear_mountpoint(const std::filesystem::path& path);

}  // namespace gabion::fuse
