#include "tests/sim/check/lapses.h"

namespace gabion::sim {

void Lapses::saw_sync(std::uint64_t client, const Call& call, const Result<>& outcome) {
    if (failed_with(outcome, Errc::timed_out) || failed_with(outcome, Errc::outcome_unknown)) return;
    clients_[client].syncs.push_back({call, !outcome});
}

Duration Lapses::next(std::uint64_t client, Duration time) const {
    const auto found = clients_.find(client);
    if (found == clients_.end()) return forever;
    const auto lapse = found->second.lapses.lower_bound(time);
    return lapse == found->second.lapses.end() ? forever : *lapse;
}

bool Lapses::may_undo(std::uint64_t client, const Call& call) const {
    if (next(client, call.start) == forever) return false;
    if (!call.happened()) return true;
    for (const Sync& sync : clients_.at(client).syncs) {
        // A loss is told only once, so a later sync that succeeds says nothing of what came before.
        if (sync.told_of_loss && sync.call.end > call.start) return true;
        if (!sync.told_of_loss && sync.call.start > call.end) return false;
    }
    return true;
}

}  // namespace gabion::sim
