#pragma once

#include "libclient/core.h"

// Core::resolve and Core::locate, in terms of its calls on single names.
namespace gabion::client {

Task<Result<Stat>> walk_path(Core& core, std::string path, LastLink last, Deadline deadline);
Task<Result<Location>> walk_to_parent(Core& core, std::string path, Deadline deadline);

}  // namespace gabion::client
