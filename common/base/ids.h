#pragma once

#include <cstdint>
#include <utility>

namespace gabion {

// Zero is never issued, so `Id{}` means "none". No id is ever reused.
enum class ClusterId : std::uint64_t {};
enum class InodeId : std::uint64_t {};
enum class ChunkId : std::uint64_t {};
enum class ClientId : std::uint64_t {};  ///< One client lease. A client that loses it comes back under a new id.
enum class DiskId : std::uint64_t {};

inline constexpr InodeId root_inode{1};

template <class Id>
constexpr std::uint64_t raw(Id id) {
    return std::to_underlying(id);
}

}  // namespace gabion
