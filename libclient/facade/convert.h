#pragma once

#include <gabion/types.h>

#include <algorithm>
#include <array>
#include <utility>

#include "common/wire/files.h"

// The public types do not change with the wire format, so they are separate from its.
namespace gabion::facade {

/// In the order of FileType.
inline constexpr std::array kinds{InodeKind::file,        InodeKind::directory, InodeKind::symlink,
                                  InodeKind::fifo,        InodeKind::socket,    InodeKind::character_device,
                                  InodeKind::block_device};
static_assert(kinds.size() == std::to_underlying(last_value(InodeKind{})) + 1);

inline InodeKind kind_of(FileType type) { return kinds.at(std::to_underlying(type)); }
inline FileType type_of(InodeKind kind) {
    return static_cast<FileType>(std::ranges::find(kinds, kind) - kinds.begin());
}

inline FileInfo info_of(const Attributes& attributes) {
    return {.type = type_of(attributes.kind),
            .inode = raw(attributes.inode),
            .size = attributes.size,
            .mode = attributes.mode,
            .uid = attributes.uid,
            .gid = attributes.gid,
            .links = attributes.links,
            .accessed = attributes.accessed,
            .modified = attributes.modified,
            .changed = attributes.changed,
            .allocated = attributes.allocated,
            .device = attributes.device};
}

}  // namespace gabion::facade
