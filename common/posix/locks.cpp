#include "common/posix/locks.h"

#include <algorithm>

namespace gabion::posix {
namespace {

auto order_of(const Lock& lock) { return std::tuple(lock.family, lock.owner, lock.begin); }

}  // namespace

Result<> check_lock(const Lock& lock) {
    if (lock.begin >= lock.end) return fail(Errc::invalid_argument, "a lock must cover at least one byte");
    return {};
}

bool collide(const Lock& one, const Lock& other) {
    return one.family == other.family && one.begin < other.end && other.begin < one.end &&
           std::min(one.mode, other.mode) != LockMode::none && std::max(one.mode, other.mode) == LockMode::exclusive;
}

Locks with_lock(const Locks& locks, Lock wanted) {
    Locks after;
    for (const Lock& held : locks) {
        if (!have_same_owner(held, wanted) || held.end < wanted.begin || wanted.end < held.begin) {
            after.push_back(held);
        } else if (held.mode == wanted.mode) {
            wanted.begin = std::min(wanted.begin, held.begin);
            wanted.end = std::max(wanted.end, held.end);
        } else {
            if (held.begin < wanted.begin) after.emplace_back(held).end = wanted.begin;
            if (held.end > wanted.end) after.emplace_back(held).begin = wanted.end;
        }
    }
    if (wanted.mode != LockMode::none)
        after.insert(std::ranges::lower_bound(after, order_of(wanted), {}, order_of), wanted);
    return after;
}

Locks new_locks(const Locks& before, const Locks& after) {
    Locks added = after;
    std::erase_if(added, [&](const Lock& lock) {
        const auto found = std::ranges::lower_bound(before, order_of(lock), {}, order_of);
        return found != before.end() && *found == lock;
    });
    return added;
}

}  // namespace gabion::posix
