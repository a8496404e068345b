#pragma once

#include <memory>

#include "common/config/settings.h"
#include "common/runtime/disk.h"
#include "common/runtime/env.h"
#include "common/runtime/server.h"

namespace gabion::chunk {

/// Stamps an empty directory as a new disk of the cluster. Fails with Errc::exists if it is stamped already.
Task<Result<>> format(Env env, Disk& disk, DiskSettings settings);

/// Serves one disk. Refuses a directory that is not stamped, or is stamped for another cluster.
/// It needs no master to start. `disk` must outlive it.
Task<Result<std::unique_ptr<Server>>> start(Env env, Disk& disk, DiskSettings settings);

}  // namespace gabion::chunk
