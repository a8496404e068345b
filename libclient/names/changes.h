#pragma once

#include "libclient/parts.h"

// Changes that are put to the masters, and waited for.
namespace gabion::client {

/// Takes a file out from under its directory's delegation, so that the masters know all that this client does of it.
/// It stays out for as long as the result is kept.
Task<Result<std::shared_ptr<void>>> uncover(Workspace& space, InodeId inode, Deadline deadline);

/// Sends the change once. It is given what must be kept until the outcome is known.
using Attempt = std::function<Task<Result<Outcome>>(const std::shared_ptr<Workspace>&, std::shared_ptr<void>)>;

/// Clears the cache of what `change` affects, and repeats `attempt` until it is neither in a lost session nor behind an
/// obstacle. Without an `attempt`, the change is simply submitted.
Task<Result<Outcome>> put_to_masters(Parts& parts, Change change, Deadline deadline, Attempt attempt = {});

}  // namespace gabion::client
