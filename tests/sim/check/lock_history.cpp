#include "tests/sim/check/lock_history.h"

#include <algorithm>
#include <array>

namespace gabion::sim {
namespace {

bool clash(const Lock& one, const Lock& other) {
    return one.family == other.family && one.owner != other.owner && one.begin < other.end && other.begin < one.end &&
           (one.mode == LockMode::exclusive || other.mode == LockMode::exclusive);
}

/// From when to when the lock was certainly held. The span may be empty.
Call tenure(const LockHistory::Claim& claim, const Lapses& lapses) {
    if (!claim.call.happened()) return {forever, {}};
    const bool lapsed = lapses.next(claim.client, claim.call.start) != forever;
    return {claim.call.end, lapsed ? std::min(claim.proved, claim.kept) : claim.kept};
}

}  // namespace

std::string to_text(const Lock& lock) {
    constexpr std::array modes{"no", "shared", "exclusive"};
    const std::string range =
        lock.family == LockFamily::flock ? "the whole file" : fmt::format("{} to {}", lock.begin, lock.end);
    return fmt::format("{} lock on {} for owner {}", modes.at(std::to_underlying(lock.mode)), range, lock.owner);
}

Result<> LockHistory::check_test(const Test& test, const Lapses& lapses) const {
    bool explained = false;
    for (const Claim& claim : claims_) {
        if (!clash(claim.lock, test.wanted) || claim.call.effect == Effect::none) continue;
        explained = explained || (claim.call.start < test.call.end && test.call.start < claim.gone_by);
        const Call held = tenure(claim, lapses);
        if (!test.in_the_way && held.start < test.call.start && test.call.end < held.end) {
            return violation("{} was found free during {}, while the {} was held during {}", to_text(test.wanted),
                             to_text(test.call), to_text(claim.lock), to_text(held));
        }
    }
    if (!test.in_the_way || explained) return {};
    return violation("nothing was in the way of the {} during {}", to_text(test.wanted), to_text(test.call));
}

Result<> LockHistory::check(const Lapses& lapses) const {
    for (const Test& test : tests_) TRY(check_test(test, lapses));
    for (const Claim& claim : claims_) {
        const Call held = tenure(claim, lapses);
        if (claim.call.happened()) TRY(check_test({claim.call, claim.lock, false}, lapses));
        for (const Claim& other : claims_) {
            const Call also = tenure(other, lapses);
            if (clash(claim.lock, other.lock) && std::max(held.start, also.start) < std::min(held.end, also.end)) {
                return violation("the {} was held during {}, and the {} during {}", to_text(claim.lock), to_text(held),
                                 to_text(other.lock), to_text(also));
            }
        }
    }
    return {};
}

}  // namespace gabion::sim
