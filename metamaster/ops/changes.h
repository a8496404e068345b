#pragma once

#include "metamaster/ops/holds.h"

/// Ends a change if another client's delegation is in its way.
#define GABION_YIELD_TO_DELEGATIONS(inode, need)                                        \
    if (const auto obstacle = obstacle_to(state, inode, client, need)) return Outcome { \
            .obstacle = obstacle                                                        \
        }

// The changes that clients ask for. One that fails or meets an obstacle is rolled back by its caller.
namespace gabion::master {

Result<Outcome> apply(State& state, ClientId client, const Make& change);
Result<Outcome> apply(State& state, ClientId client, const AddName& change);
Result<Outcome> apply(State& state, ClientId client, const Remove& change);
Result<Outcome> apply(State& state, ClientId client, const Rename& change);
Result<Outcome> apply(State& state, ClientId client, const Claim& change);
Result<Outcome> apply(State& state, ClientId client, const Release& change);
Result<Outcome> apply(State& state, ClientId client, const SetAttributes& change);
Result<Outcome> apply(State& state, ClientId client, const SetHold& change);
Result<Outcome> apply(State& state, ClientId client, const Touch& change);
Result<Outcome> apply(State& state, ClientId client, const ConfirmCuts& change);
Result<Outcome> apply(State& state, ClientId client, const SetCopies& change);
Result<Outcome> apply(State& state, ClientId client, const SetLocks& change);
Result<Outcome> apply(State& state, ClientId client, const Rewrite& change);
Result<Outcome> apply(State& state, ClientId client, const SwitchPack& change);

/// Saves the inode, as the subject of a change that has gone through.
inline Outcome finish(State& state, Inode inode, ClientId client) {
    Outcome outcome{.inodes = {view_of(inode, client)}};
    state.save(std::move(inode));
    return outcome;
}

Result<> check_copies(std::uint32_t copies);

/// Turns the open extent into a sealed one of `length` bytes, or removes it if that is none.
void seal_open_extent(State& state, Inode& file, std::uint64_t length);

/// Lets go of the client's pack, if it has one. The caller saves the client.
void unpin_pack(State& state, Client& client, std::uint64_t length);

}  // namespace gabion::master
