#pragma once

#include <memory>
#include <vector>

#include "common/config/settings.h"
#include "common/runtime/disk.h"
#include "common/runtime/env.h"
#include "common/runtime/server.h"

namespace gabion::master {

/// Stamps an empty directory as one of a new cluster's masters. Every master must be given the same masters and
/// `principals` (the keys of chunk servers and clients). Fails with Errc::exists if it is stamped already.
Task<Result<>> format(Env env, Disk& disk, MasterSettings settings, std::vector<Principal> principals);

/// Refuses a directory that is not stamped, or is stamped for another cluster or master. `disk` must outlive it.
Task<Result<std::unique_ptr<Server>>> start(Env env, Disk& disk, MasterSettings settings);

}  // namespace gabion::master
