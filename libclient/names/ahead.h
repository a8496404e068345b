#pragma once

#include "libclient/core.h"
#include "libclient/names/claims.h"

// Changes that run ahead of the masters: they are made in the cache, under exclusive delegations, and put in the
// stream. Each gives its number there, or nothing if it cannot run ahead and must be put to the masters.
namespace gabion::client::ahead {

using Number = std::optional<std::uint64_t>;

/// Sets `change.id`.
Task<Result<Number>> make(Workspace& space, Make& change, Purpose purpose, Deadline deadline);
Task<Result<Number>> remove(Workspace& space, Remove change, Deadline deadline);
Task<Result<Number>> rename(Workspace& space, Rename change, Deadline deadline);

/// Zero if the change is buffered in a file that is open for writing.
Task<Result<Number>> set_attributes(Workspace& space, InodeId inode, AttributeChanges changes, Deadline deadline);

/// Takes the delegation that lets a small file be written with no hold, if it can be had.
Task<Result<>> prepare_to_write(Workspace& space, InodeId inode, Deadline deadline);

}  // namespace gabion::client::ahead
