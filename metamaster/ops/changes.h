#pragma once

#include "metamaster/ops/holds.h"

// The changes of a client's stream. One that fails or meets an obstacle is rolled back by its caller.
namespace gabion::master {

Result<Outcome> apply(State& state, ClientId client, const Make& change);
Result<Outcome> apply(State& state, ClientId client, const Remove& change);
Result<Outcome> apply(State& state, ClientId client, const Rename& change);
Result<Outcome> apply(State& state, ClientId client, const SetAttributes& change);
Result<Outcome> apply(State& state, ClientId client, const SetHold& change);
Result<Outcome> apply(State& state, ClientId client, const Touch& change);
Result<Outcome> apply(State& state, ClientId client, const ConfirmCuts& change);
Result<Outcome> apply(State& state, ClientId client, const SetCopies& change);

inline std::optional<Outcome> obstacle_to(const Inode& inode, ClientId client, Need need) {
    if (delegations_against(inode, client, need).empty()) return std::nullopt;
    return Outcome{.obstacle = Obstacle{inode.id(), need}};
}

/// Saves the inode, as the subject of a change that has gone through.
inline Outcome finish(State& state, Inode inode, ClientId client) {
    Outcome outcome{.inodes = {view_of(inode, client)}};
    state.save(std::move(inode));
    return outcome;
}

/// Turns the open extent into a sealed one of `length` bytes, or removes it if that is none.
void seal_open_extent(State& state, Inode& file, std::uint64_t length);

}  // namespace gabion::master
