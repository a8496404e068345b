#pragma once

#include <set>

#include "metamaster/state/state.h"

namespace gabion::master {

/// What a key may reach, in one moment of the state. For a key without limits, no question costs a read.
///
/// An inode is *inside* if it has a name in or below the key's directory. As under chroot, a file that is open stays in
/// reach, with the rights that it was opened with, when it loses that name. Directories do not: none is moved outside
/// while the client has a delegation on it. Whatever is out of reach gets the answer of an inode that does not exist.
class Scope {
public:
    Scope(const State& state, const Limits& limits, ClientId client = {})
        : state_(state), limits_(limits), client_(client) {}

    /// Whether it is the key's directory or lies below it. The cost is its depth.
    bool contains(InodeId directory);

    /// As those of State, for what is in reach.
    Result<Inode> inode(InodeId id);
    Result<Inode> directory(InodeId id);

    /// Fails unless the key may ask for that change. It may fail for other reasons yet.
    Result<> check(const Change& change);

    /// Takes out a name that lies outside. The key's directory becomes its own parent, as the root is.
    void hide(InodeView& view);

    /// What the client may be told of it: of a directory that is outside, only that it must forget all of it.
    Invalidate narrow(const Invalidate& request);

private:
    class Reach;

    bool is_inside(const Inode& inode);

    const State& state_;
    Limits limits_;
    ClientId client_;
    std::set<InodeId> inside_;
};

Result<> check_writable(const Limits& limits);

/// A change that touches nothing, and that the same key is refused with the same error.
Change stand_in_for(const Error& refusal);

/// The delegation of a limited client that moving `moved` from one directory to the other would take outside.
/// Until that has been recalled, the client may have changes there that only its log holds.
std::optional<Obstacle> delegation_leaving(const State& state, const Inode& moved, InodeId from, InodeId to);

/// To be called when a file has lost a name in that directory. The caller saves the file.
void note_deletion(const State& state, InodeId directory, Inode& file);

/// Keeps track of the inode numbers of a client that is limited to a directory. It must use its own, in rising order:
/// any other may be promised to another client, or be that of the deleted directory of another key.
Result<> account_for_numbers(State& state, ClientId client, const Change& change, const Outcome& outcome);

}  // namespace gabion::master
