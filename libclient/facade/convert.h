#pragma once

#include <gabion/types.h>

#include "common/wire/files.h"

// The public types do not change with the wire format, so they are separate from its.
namespace gabion::facade {

inline FileType type_of(InodeKind kind) {
    if (kind == InodeKind::directory) return FileType::directory;
    return kind == InodeKind::symlink ? FileType::symlink : FileType::file;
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
            .changed = attributes.changed};
}

}  // namespace gabion::facade
