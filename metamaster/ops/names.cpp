// Changes to directories.
#include "common/posix/rules.h"
#include "metamaster/ops/changes.h"
#include "metamaster/ops/scope.h"

namespace gabion::master {
namespace {

Result<> check_first_hold(const Make& change) {
    if (change.hold.mode == HoldMode::none || change.inode.kind == InodeKind::file) return {};
    if (change.inode.kind == InodeKind::directory && change.hold == exclusive_hold) return {};
    return fail(Errc::invalid_argument, "only a file can be opened");
}

Result<InodeId> take_inode_number(State& state, InodeId granted) {
    const Counters counters = state.count([granted](Counters& counted) {
        counted.last_inode += granted == InodeId{} ? 1 : 0;
        ++counted.inodes;
    });
    if (granted == InodeId{}) return InodeId{counters.last_inode};
    if (raw(granted) > counters.last_inode || state.tables().get(inode_table, {granted}))
        return fail(Errc::invalid_argument, "inode number {} is not free", raw(granted));
    return granted;
}

/// Takes a name for good, and a directory's delegation with it.
Result<> remove(State& state, ClientId client, Inode& directory, const std::string& name, Inode& child) {
    if (child.is_directory()) {
        if (!state.tables().scan<1>(entry_table, {child.id(), ""}, 1).empty()) return posix::not_empty();
        if (!child.holds.empty()) set_hold(state, child, client, {});
    }
    state.unlink(directory, name, child);
    note_deletion(state, directory.id(), child);
    return {};
}

Result<> check_not_within(const State& state, InodeId directory, const Inode& moved) {
    for (; moved.is_directory() && directory != root_inode; directory = TRY(state.inode(directory)).parent) {
        if (directory == moved.id()) return fail(Errc::invalid_argument, "a directory cannot be moved into itself");
    }
    return {};
}

/// The entry of that name, if there is one.
Result<std::optional<Inode>> occupant(const State& state, InodeId directory, const std::string& name) {
    TRY(posix::check_name(name));
    const std::optional<DirectoryEntry> entry = state.tables().get(entry_table, {directory, name});
    if (!entry) return std::nullopt;
    return state.inode(entry->inode);
}

}  // namespace

Result<Outcome> apply(State& state, ClientId client, const Make& change) {
    Inode directory = TRY(state.directory(change.directory));
    TRY(posix::check_new_inode(change.inode));
    TRY(check_first_hold(change));
    GABION_YIELD_TO_DELEGATIONS(directory, Need::write);
    if (TRY(occupant(state, change.directory, change.name))) return posix::name_taken();

    Inode inode{posix::make_inode(directory, change.inode, TRY(take_inode_number(state, change.id)), state.now())};
    state.link(directory, change.name, inode);
    if (change.hold.mode != HoldMode::none) set_hold(state, inode, client, change.hold);
    state.save(std::move(directory));
    return finish(state, std::move(inode), client);
}

Result<Outcome> apply(State& state, ClientId client, const AddName& change) {
    Inode directory = TRY(state.directory(change.directory));
    Inode inode = TRY(state.inode(change.inode));
    GABION_YIELD_TO_DELEGATIONS(directory, Need::write);
    if (TRY(occupant(state, change.directory, change.name))) return posix::name_taken();
    if (inode.is_directory()) return fail(Errc::not_permitted, "a directory can have only one name");
    GABION_YIELD_TO_DELEGATIONS(inode, Need::write);
    if (inode.attributes.links == 0) return posix::no_such_name();
    state.link(directory, change.name, inode);
    state.save(std::move(directory));
    return finish(state, std::move(inode), client);
}

Result<Outcome> apply(State& state, ClientId client, const Remove& change) {
    Inode directory = TRY(state.directory(change.directory));
    GABION_YIELD_TO_DELEGATIONS(directory, Need::write);
    Inode inode = TRY(state.child(change.directory, change.name));
    TRY(posix::check_removable(inode.attributes.kind, change.is_directory));
    GABION_YIELD_TO_DELEGATIONS(inode, Need::write);
    TRY(remove(state, client, directory, change.name, inode));
    state.save(std::move(directory));
    return finish(state, std::move(inode), client);
}

Result<Outcome> apply(State& state, ClientId client, const Rename& change) {
    Inode source = TRY(state.directory(change.from_directory));
    Inode other = TRY(state.directory(change.to_directory));
    Inode& target = source.id() == other.id() ? source : other;
    GABION_YIELD_TO_DELEGATIONS(source, Need::write);
    GABION_YIELD_TO_DELEGATIONS(target, Need::write);
    Inode moved = TRY(state.child(source.id(), change.from_name));
    std::optional<Inode> displaced = TRY(occupant(state, target.id(), change.to_name));
    if (displaced && change.replace == Replace::refused) return posix::name_taken();
    if (!displaced && change.replace == Replace::exchange) return posix::no_such_name();
    if (displaced && displaced->id() == moved.id()) return Outcome{};
    TRY(check_not_within(state, target.id(), moved));
    GABION_YIELD_TO_DELEGATIONS(moved, Need::write);
    if (const auto held = delegation_leaving(state, moved, source.id(), target.id())) return Outcome{.obstacle = held};

    if (displaced) {
        GABION_YIELD_TO_DELEGATIONS(*displaced, Need::write);
        if (change.replace == Replace::exchange) {
            TRY(check_not_within(state, source.id(), *displaced));
            if (const auto held = delegation_leaving(state, *displaced, target.id(), source.id()))
                return Outcome{.obstacle = held};
            state.unlink(target, change.to_name, *displaced);
        } else {
            TRY(posix::check_removable(displaced->attributes.kind, moved.is_directory()));
            TRY(remove(state, client, target, change.to_name, *displaced));
        }
    }
    state.unlink(source, change.from_name, moved);
    state.link(target, change.to_name, moved);
    if (displaced && change.replace == Replace::exchange) state.link(source, change.from_name, *displaced);

    Outcome outcome = finish(state, std::move(moved), client);
    if (displaced) outcome.inodes.push_back(finish(state, std::move(*displaced), client).inodes.front());
    if (&target != &source) state.save(std::move(target));
    state.save(std::move(source));
    return outcome;
}

// Only the first directory is worth a recall. The others are asked for ahead of need.
Result<Outcome> apply(State& state, ClientId client, const Claim& change) {
    if (change.inodes > Claim::max_inodes) return fail(Errc::too_large, "too many inode numbers are asked for");
    Outcome outcome;
    for (const InodeId id : change.directories) {
        Result<Inode> directory = state.directory(id);
        if (!directory) continue;
        if (const auto obstacle = obstacle_to(state, *directory, client, Need::read)) {
            if (id == change.directories.front()) return Outcome{.obstacle = obstacle};
            continue;
        }
        set_hold(state, *directory, client, exclusive_hold);
        outcome.inodes.push_back(finish(state, std::move(*directory), client).inodes.front());
    }
    const auto grant = [&](Counters& counters) {
        outcome.issued = std::exchange(counters.last_inode, counters.last_inode + change.inodes) + 1;
    };
    if (change.inodes > 0) state.count(grant);
    return outcome;
}

Result<Outcome> apply(State& state, ClientId client, const Release& change) {
    for (const InodeId id : change.directories) {
        Result<Inode> directory = state.directory(id);
        if (!directory) continue;
        set_hold(state, *directory, client, {});
        state.save(std::move(*directory));
    }
    return Outcome{};
}

}  // namespace gabion::master
