#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace gabion {

/// How long a call may wait for the cluster.
using Timeout = std::chrono::nanoseconds;
inline constexpr Timeout no_timeout = Timeout::max();

using FileTime = std::chrono::sys_time<std::chrono::nanoseconds>;

enum class FileType : std::uint8_t { file, directory, symlink, fifo, socket, character_device, block_device };

struct FileInfo {
    FileType type = FileType::file;
    std::uint64_t inode = 0;  ///< Stays the same through renames, and is never reused.
    std::uint64_t size = 0;   ///< In bytes.
    std::uint32_t mode = 0;   ///< Permission bits only: 07777.
    std::uint32_t uid = 0;
    std::uint32_t gid = 0;
    std::uint32_t links = 0;
    FileTime accessed;
    FileTime modified;
    FileTime changed;
    std::uint64_t allocated = 0;  ///< The bytes that are not holes, in one copy.
    std::uint64_t device = 0;     ///< Of a device file, as `makedev` gives it.
};

/// What is left out stays as it is.
struct FileChanges {
    std::optional<std::uint32_t> mode;
    std::optional<std::uint32_t> uid;
    std::optional<std::uint32_t> gid;
    std::optional<FileTime> accessed;
    std::optional<FileTime> modified;
};

struct DirectoryEntry {
    std::string name;  ///< Any bytes but '/' and NUL, so not always UTF-8.
    FileType type = FileType::file;
    std::uint64_t inode = 0;
};

/// Room for file data, with the number of copies already divided out.
struct ClusterUsage {
    std::uint64_t total_bytes = 0;
    std::uint64_t free_bytes = 0;
    std::uint64_t inodes = 0;
};

}  // namespace gabion
