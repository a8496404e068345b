#pragma once

#include <filesystem>
#include <memory>

#include "common/runtime/disk.h"
#include "common/runtime/real/event_loop.h"
#include "common/store/store.h"

namespace gabion {

/// A Store on RocksDB, as described at Disk::open_store. For Opening::create, `folder` must exist.
Task<Result<std::unique_ptr<Store>>> open_rocks_store(EventLoop& loop, std::filesystem::path folder, Opening opening);

}  // namespace gabion
