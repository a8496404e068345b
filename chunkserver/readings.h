#pragma once

#include <vector>

#include "common/runtime/server.h"
#include "common/wire/disk_messages.h"

namespace gabion::chunk {

/// What a disk tells the masters of its space and its work, as metrics.
std::vector<Reading> readings_of(const DiskLoad& load);

}  // namespace gabion::chunk
