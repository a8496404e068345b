#pragma once

#include <fuse_lowlevel.h>
#include <sys/stat.h>

#include "common/wire/files.h"
#include "fuse/calls.h"

// Between the kernel's view of an inode and ours.
namespace gabion::fuse {

inline constexpr std::string_view capability_name = "security.capability";

mode_t type_bits(InodeKind kind);
InodeKind kind_of(mode_t mode);
struct stat to_stat(const Attributes& attributes);

/// The changes of a `setattr`, whose `fields` say which of `values` count.
AttributeChanges to_changes(const struct stat& values, int fields, WallTime now);

/// What an inode gets from the process that makes it.
NewInode new_inode(InodeKind kind, mode_t mode, const Call& call);

/// `mode` as it must be once somebody without privilege has written to the file.
std::uint32_t without_privileges(std::uint32_t mode);

}  // namespace gabion::fuse
