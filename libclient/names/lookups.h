#pragma once

#include "common/wire/client_messages.h"
#include "libclient/core.h"

// Reading names and inodes: from the cache if it has them, and otherwise from the leader.
namespace gabion::client {

struct Workspace;

/// An inode, complete with what only its delegation or its open chunk can tell.
struct Description {
    Stat stat;
    InodeView view;
    TailLength tail;
};

/// These ask once, and cache what they may of the answer.
Task<Result<InodeAnswer>> ask_about(Workspace& space, GetInode request, Deadline deadline);
Task<Result<ListAnswer>> ask_for_listing(Workspace& space, ListDirectory request, Deadline deadline);

/// Nothing if the master must be asked.
std::optional<Stat> cached_stat(Parts& parts, InodeId inode);
std::optional<Result<Stat>> cached_lookup(Parts& parts, InodeId directory, const std::string& name);

/// The inode itself, or with a name, that entry of it.
Task<Result<Description>> describe(Parts& parts, InodeId inode, std::string name, Deadline deadline);

/// Completes a view that the master has given. Nothing if it is out of date, and the master must be asked again.
Task<Result<std::optional<Description>>> complete(Parts& parts, InodeView view, std::uint64_t delegations_ended,
                                                  Deadline deadline);

Task<Result<DirectoryPage>> list(Parts& parts, InodeId directory, std::string after_name, Deadline deadline);

}  // namespace gabion::client
