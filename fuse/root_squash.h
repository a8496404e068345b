#pragma once

#include "libclient/core.h"

// The kernel lets root do anything. With `root_squash`, root counts as nobody, so what the kernel would check for that
// user is checked here.
namespace gabion::fuse::squash {

inline constexpr std::uint32_t nobody = 65534;  ///< The user, and its only group.

/// Fails with the error that the kernel would give.
using Check = Task<Result<>>;

struct Asking {
    client::Core& core;
    Deadline deadline;
};

/// `rights` are R_OK, W_OK and X_OK.
Check may_use(Asking asking, InodeId inode, unsigned rights);
Check may_open(Asking asking, InodeId inode, int flags);
Check may_add(Asking asking, InodeId directory, InodeKind kind);
Check may_link(Asking asking, InodeId inode, InodeId directory);
Check may_remove(Asking asking, InodeId directory, std::string name);
Check may_rename(Asking asking, InodeId directory, std::string name, client::Location to, Replace replace);
Check may_read_xattr(Asking asking, InodeId inode, std::string name);
Check may_change_xattr(Asking asking, InodeId inode, std::string name, XattrMode mode);

/// How a `setattr` came about.
struct Manner {
    bool through_descriptor = false;
    bool chooses_times = false;  ///< It sets a time to other than the present.
};

/// The changes as they come out for nobody, who loses setuid and setgid bits where root keeps them.
Task<Result<AttributeChanges>> limit(Asking asking, Attributes old, AttributeChanges changes, Manner manner);

}  // namespace gabion::fuse::squash
