#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/base/ids.h"
#include "common/base/units.h"
#include "common/wire/fields.h"

// The namespace, as masters and clients both speak of it.
namespace gabion {

inline constexpr std::size_t max_name_size = 255;
inline constexpr std::size_t max_path_size = 4095;
inline constexpr std::uint64_t max_record_size = 16 * MiB;
inline constexpr std::uint64_t max_file_size = std::uint64_t{1} << 62U;

enum class InodeKind : std::uint8_t { file, directory, symlink };
constexpr InodeKind last_value(InodeKind /*tag*/) { return InodeKind::symlink; }

struct Attributes {
    InodeId inode{};
    InodeKind kind = InodeKind::file;
    std::uint32_t mode = 0;  ///< Permission bits only: 07777.
    std::uint32_t uid = 0;
    std::uint32_t gid = 0;
    std::uint32_t links = 0;
    std::uint64_t size = 0;
    WallTime accessed;
    WallTime modified;
    WallTime changed;

    GABION_FIELDS(inode, kind, mode, uid, gid, links, size, accessed, modified, changed)
};

/// What is left out stays as it is.
struct AttributeChanges {
    std::optional<std::uint32_t> mode;
    std::optional<std::uint32_t> uid;
    std::optional<std::uint32_t> gid;
    std::optional<std::uint64_t> size;
    std::optional<WallTime> accessed;
    std::optional<WallTime> modified;

    GABION_FIELDS(mode, uid, gid, size, accessed, modified)
};

struct NewInode {
    InodeKind kind = InodeKind::file;
    std::uint32_t mode = 0644;
    std::uint32_t uid = 0;
    std::uint32_t gid = 0;
    std::string target;  ///< Of a symbolic link.

    GABION_FIELDS(kind, mode, uid, gid, target)
};

struct NamedInode {
    std::string name;
    InodeId inode{};
    InodeKind kind = InodeKind::file;

    GABION_FIELDS(name, inode, kind)
};

/// Part of a directory, in the byte order of the names, without "." and "..".
struct DirectoryPage {
    InodeId parent{};
    std::vector<NamedInode> entries;
    bool more = false;

    GABION_FIELDS(parent, entries, more)
};

/// Room for file data, with the number of copies already divided out.
struct Usage {
    std::uint64_t total_bytes = 0;
    std::uint64_t free_bytes = 0;
    std::uint64_t inodes = 0;

    GABION_FIELDS(total_bytes, free_bytes, inodes)
};

}  // namespace gabion
