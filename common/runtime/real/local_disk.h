#pragma once

#include <filesystem>
#include <memory>

#include "common/runtime/disk.h"
#include "common/runtime/real/event_loop.h"

namespace gabion {

/// A directory of this machine, with RocksDB as its Store. Nothing is created before the first Opening::create.
std::unique_ptr<Disk> make_local_disk(EventLoop& loop, std::filesystem::path directory);

}  // namespace gabion
