#include "fuse/attributes.h"

#include <algorithm>

namespace gabion::fuse {
namespace {

/// Programs size their buffers by it.
constexpr blksize_t preferred_io_size = 128 * KiB;

timespec to_timespec(WallTime time) {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
    return {.tv_sec = seconds.time_since_epoch().count(), .tv_nsec = (time - seconds).count()};
}

/// Like a local file system, it stores the nearest time that it can.
WallTime to_time(const timespec& time) {
    constexpr time_t limit = std::chrono::floor<std::chrono::seconds>(Duration::max()).count() - 1;
    return WallTime(std::chrono::seconds(std::clamp(time.tv_sec, -limit, limit)) + Duration(time.tv_nsec));
}

}  // namespace

mode_t type_bits(InodeKind kind) {
    switch (kind) {
        case InodeKind::file:
            return S_IFREG;
        case InodeKind::directory:
            return S_IFDIR;
        case InodeKind::symlink:
            return S_IFLNK;
        case InodeKind::fifo:
            return S_IFIFO;
        case InodeKind::socket:
            return S_IFSOCK;
        case InodeKind::character_device:
            return S_IFCHR;
        case InodeKind::block_device:
            return S_IFBLK;
    }
    std::unreachable();
}

InodeKind kind_of(mode_t mode) {
    using enum InodeKind;
    for (const InodeKind kind : {directory, symlink, fifo, socket, character_device, block_device}) {
        if (type_bits(kind) == (mode & S_IFMT)) return kind;
    }
    return file;
}

struct stat to_stat(const Attributes& attributes) {
    struct stat values{};
    values.st_ino = raw(attributes.inode);
    values.st_mode = type_bits(attributes.kind) | attributes.mode;
    values.st_nlink = attributes.links;
    values.st_uid = attributes.uid;
    values.st_gid = attributes.gid;
    values.st_rdev = attributes.device;
    values.st_size = static_cast<off_t>(attributes.size);
    values.st_blksize = preferred_io_size;
    values.st_blocks = static_cast<blkcnt_t>(round_up(attributes.allocated, S_BLKSIZE) / S_BLKSIZE);
    values.st_atim = to_timespec(attributes.accessed);
    values.st_mtim = to_timespec(attributes.modified);
    values.st_ctim = to_timespec(attributes.changed);
    return values;
}

AttributeChanges to_changes(const struct stat& values, int fields, WallTime now) {
    const auto has = [fields](int field) { return (fields & field) != 0; };
    AttributeChanges changes;
    if (has(FUSE_SET_ATTR_MODE)) changes.mode = values.st_mode & ALLPERMS;
    if (has(FUSE_SET_ATTR_UID)) changes.uid = values.st_uid;
    if (has(FUSE_SET_ATTR_GID)) changes.gid = values.st_gid;
    if (has(FUSE_SET_ATTR_SIZE)) changes.size = values.st_size;
    if (has(FUSE_SET_ATTR_ATIME)) changes.accessed = has(FUSE_SET_ATTR_ATIME_NOW) ? now : to_time(values.st_atim);
    if (has(FUSE_SET_ATTR_MTIME)) changes.modified = has(FUSE_SET_ATTR_MTIME_NOW) ? now : to_time(values.st_mtim);
    return changes;
}

NewInode new_inode(InodeKind kind, mode_t mode, const Call& call) {
    // In a setgid directory the file gets a group that a squashed root is not in, and the kernel leaves root the bit.
    const mode_t allowed = call.squashed ? ALLPERMS & ~S_ISGID : ALLPERMS;
    const fuse_ctx& caller = call.caller;
    return {.kind = kind, .mode = mode & allowed, .uid = caller.uid, .gid = caller.gid, .umask = caller.umask};
}

std::uint32_t without_privileges(std::uint32_t mode) {
    return mode & ~static_cast<std::uint32_t>((mode & S_IXGRP) != 0 ? S_ISUID | S_ISGID : S_ISUID);
}

}  // namespace gabion::fuse
