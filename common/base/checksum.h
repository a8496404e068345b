#pragma once

#include <cstdint>

#include "common/base/buffer.h"

namespace gabion {

/// CRC32C. To continue over more bytes, pass the result so far as `before`.
std::uint32_t crc32c(ByteView bytes, std::uint32_t before = 0);

}  // namespace gabion
