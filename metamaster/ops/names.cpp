// Changes to directories.
#include <sys/stat.h>

#include "metamaster/ops/changes.h"

namespace gabion::master {
namespace {

Result<> check_new_inode(const NewInode& inode, const HoldWish& hold) {
    if (inode.target.size() > max_path_size)
        return fail(Errc::name_too_long, "a link's target may have at most {} bytes", max_path_size);
    if ((inode.kind == InodeKind::symlink) == inode.target.empty() || inode.target.contains('\0')) {
        return fail(Errc::invalid_argument,
                    "a symbolic link, and nothing else, needs a target, which may not hold a NUL");
    }
    if (hold.mode != HoldMode::none && inode.kind != InodeKind::file)
        return fail(Errc::invalid_argument, "only a file can be opened");
    return {};
}

Result<> check_removable(const State& state, const Inode& inode, bool as_directory) {
    if (inode.is_directory() && !as_directory) return fail(Errc::is_directory, "is a directory");
    if (!inode.is_directory() && as_directory) return fail(Errc::not_directory, "not a directory");
    if (as_directory && !state.tables().scan<1>(entry_table, {inode.id(), ""}, 1).empty())
        return fail(Errc::not_empty, "the directory is not empty");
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
    Result<Inode> child = state.child(directory, name);
    if (failed_with(child, Errc::not_found)) return std::nullopt;
    return child;
}

}  // namespace

Result<Outcome> apply(State& state, ClientId client, const Make& change) {
    Inode directory = TRY(state.directory(change.directory));
    TRY(check_new_inode(change.inode, change.hold));
    if (TRY(occupant(state, change.directory, change.name))) return fail(Errc::exists, "the name is taken");

    const Counters counters = state.count([](Counters& counted) {
        ++counted.last_inode;
        ++counted.inodes;
    });
    const NewInode& wanted = change.inode;
    Inode inode{.attributes = {InodeId{counters.last_inode}, wanted.kind, wanted.mode & ALLPERMS, wanted.uid,
                               wanted.gid, 0, wanted.target.size(), state.now(), state.now()},
                .target = wanted.target,
                .copies = directory.copies};
    if ((directory.attributes.mode & S_ISGID) != 0) {
        inode.attributes.gid = directory.attributes.gid;
        if (inode.is_directory()) inode.attributes.mode |= S_ISGID;
    }
    state.link(directory, change.name, inode);
    if (change.hold.mode != HoldMode::none) set_hold(state, inode, client, change.hold);
    state.save(std::move(directory));
    return finish(state, std::move(inode), client);
}

Result<Outcome> apply(State& state, ClientId client, const Remove& change) {
    Inode directory = TRY(state.directory(change.directory));
    Inode inode = TRY(state.child(change.directory, change.name));
    TRY(check_removable(state, inode, change.is_directory));
    if (auto obstacle = obstacle_to(inode, client, Need::write)) return *obstacle;
    state.unlink(directory, inode);
    state.save(std::move(directory));
    return finish(state, std::move(inode), client);
}

Result<Outcome> apply(State& state, ClientId client, const Rename& change) {
    Inode source = TRY(state.directory(change.from_directory));
    Inode other = TRY(state.directory(change.to_directory));
    Inode& target = source.id() == other.id() ? source : other;
    Inode moved = TRY(state.child(source.id(), change.from_name));
    std::optional<Inode> replaced = TRY(occupant(state, target.id(), change.to_name));
    if (replaced && !change.replace) return fail(Errc::exists, "the name is taken");
    if (replaced && replaced->id() == moved.id()) return Outcome{};
    TRY(check_not_within(state, target.id(), moved));
    if (replaced) TRY(check_removable(state, *replaced, moved.is_directory()));
    if (auto obstacle = obstacle_to(moved, client, Need::write)) return *obstacle;
    if (auto obstacle = replaced ? obstacle_to(*replaced, client, Need::write) : std::nullopt) return *obstacle;

    if (replaced) state.unlink(target, *replaced);
    state.unlink(source, moved);
    state.link(target, change.to_name, moved);
    Outcome outcome = finish(state, std::move(moved), client);
    if (replaced) outcome.inodes.push_back(finish(state, std::move(*replaced), client).inodes.front());
    if (&target != &source) state.save(std::move(target));
    state.save(std::move(source));
    return outcome;
}

}  // namespace gabion::master
