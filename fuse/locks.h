#pragma once

#include <fcntl.h>

#include "fuse/calls.h"
#include "fuse/lends.h"
#include "libclient/core.h"

namespace gabion::fuse {

/// The lock that `fcntl` or `flock` asks for. The kernel names the owner: a process, or an open file description.
Lock to_lock(const struct flock& range, std::uint64_t owner);
Lock to_lock(int operation, std::uint64_t owner);

/// The requests about advisory locks.
class Locks {
public:
    Locks(Loop& loop, Lends& lends) : loop_(loop), lends_(lends) {}

    static Answer find(Call call, client::Handle& handle, Lock wanted);
    Answer set(Call call, client::Handle& handle, Lock wanted, client::Blocking blocking);

private:
    Loop& loop_;
    Lends& lends_;
};

}  // namespace gabion::fuse
