#pragma once

#include "common/base/result.h"
#include "common/wire/files.h"

namespace gabion::posix {

/// One client's locks on one file, in the order of family, owner and place. Those of one owner do not overlap.
using Locks = std::vector<Lock>;

Result<> check_lock(const Lock& lock);

inline bool have_same_owner(const Lock& one, const Lock& other) {
    return one.family == other.family && one.owner == other.owner;
}

/// Whether the two could not be held by different owners.
bool collide(const Lock& one, const Lock& other);

/// What is left once the owner of `wanted` has those bytes in that mode. Its other locks are split and merged.
Locks with_lock(const Locks& locks, Lock wanted);

/// Those of `after` that are not, as they stand, among `before`.
Locks new_locks(const Locks& before, const Locks& after);

}  // namespace gabion::posix
