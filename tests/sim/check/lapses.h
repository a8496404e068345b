#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "tests/sim/check/call.h"

namespace gabion::sim {

/// When clients crashed or found their lease gone, and so which of the calls that returned early may have been undone.
/// Clients are told apart by numbers; one that restarts takes a new one.
class Lapses {
public:
    void saw_lapse(std::uint64_t client, Duration time) { clients_[client].lapses.insert(time); }
    void saw_sync(std::uint64_t client, const Call& call, const Result<>& outcome);

    /// The first lapse at or after `time`, or `forever`.
    [[nodiscard]] Duration next(std::uint64_t client, Duration time) const;

    /// Whether a lapse came after the call began, and no sync has vouched for it.
    [[nodiscard]] bool may_undo(std::uint64_t client, const Call& call) const;

private:
    struct Sync {
        Call call;
        bool told_of_loss = false;
    };

    struct Client {
        std::set<Duration> lapses;
        std::vector<Sync> syncs;  ///< In the order they ended.
    };

    std::map<std::uint64_t, Client> clients_;
};

}  // namespace gabion::sim
