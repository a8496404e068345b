#pragma once

#include <fuse_lowlevel.h>
#include <sys/stat.h>

#include "common/wire/files.h"

// Between the kernel's view of an inode and ours. The kernel's node ids are our inode ids, so it may forget them
// freely.
namespace gabion::fuse {

static_assert(raw(root_inode) == FUSE_ROOT_ID);

mode_t type_bits(InodeKind kind);
struct stat to_stat(const Attributes& attributes);

/// Lets the kernel keep neither the name nor the attributes. No delegation covers a name, and an invalidation that
/// overtakes this reply finds no inode to act on, so only `getattr` may give attributes a lifetime.
fuse_entry_param to_entry(const Attributes& attributes);

/// The changes of a `setattr`, whose `fields` say which of `values` count.
AttributeChanges to_changes(const struct stat& values, int fields, WallTime now);

/// What an inode gets from the process that makes it.
NewInode new_inode(InodeKind kind, mode_t mode, const fuse_ctx& caller);

/// `mode` as it must be once somebody without privilege has written to the file.
std::uint32_t without_privileges(std::uint32_t mode);

}  // namespace gabion::fuse
