#include "common/base/checksum.h"

#include <isa-l/crc.h>

#include <climits>

#include "common/base/result.h"

namespace gabion {

std::uint32_t crc32c(ByteView bytes, std::uint32_t before) {
    GABION_ASSERT(bytes.size() <= INT_MAX);
    // ISA-L only reads the bytes, though its signature does not say so.
    auto* data = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data()));
    return ~crc32_iscsi(data, static_cast<int>(bytes.size()), ~before);
}

}  // namespace gabion
