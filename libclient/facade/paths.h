#pragma once

#include <gabion/client.h>

#include "libclient/core.h"

namespace gabion::facade {

/// Operations on one path, made of the core's operations on inodes.
struct PathCall {
    client::Core& core;
    std::string path;
    Deadline deadline;

    [[nodiscard]] Task<Result<Attributes>> resolve(Symlink last) const;
    [[nodiscard]] Task<Result<>> change(AttributeChanges changes, Symlink last) const;

    /// Where the path would be made, for an inode of that kind.
    [[nodiscard]] Task<Result<client::Location>> locate_new(InodeKind kind) const;
    [[nodiscard]] Task<Result<>> make(NewInode inode) const;
    [[nodiscard]] Task<Result<>> make_directories(NewInode inode) const;
    [[nodiscard]] Task<Result<>> remove() const;
    [[nodiscard]] Task<Result<>> link(std::string to, Symlink last) const;
    [[nodiscard]] Task<Result<>> rename(std::string to, Replace replace) const;

    /// `inode` is for a file that the call creates.
    [[nodiscard]] Task<Result<std::unique_ptr<client::Handle>>> open(OpenMode mode, client::Access access,
                                                                     NewInode inode) const;
};

}  // namespace gabion::facade
