#include "libclient/names/ahead.h"

#include "common/posix/rules.h"
#include "libclient/names/lookups.h"
#include "libclient/workspace.h"

namespace gabion::client::ahead {
namespace {

/// Each step of the preparation may be undone by a recall while the next one waits.
constexpr int max_steps = 12;

/// What a change needs to have in the cache.
struct Needs {
    std::vector<Location> names;
    bool may_claim = false;
    bool inode_number = false;
    bool directory_behind_name = false;  ///< Owned as well, and listed.
};

enum class Readiness : std::uint8_t { ready, closer, hopeless };

Task<Result<Readiness>> approach_directory(Workspace& space, InodeId directory, bool may_claim, Deadline deadline) {
    if (space.claims.active(directory) != nullptr) co_return Readiness::ready;
    co_return CO_TRY(co_await space.claims.approach(directory, may_claim, deadline)) ? Readiness::closer
                                                                                     : Readiness::hopeless;
}

Task<Result<Readiness>> approach_name(Workspace& space, const Location& name, const Needs& needs, Deadline deadline) {
    const Readiness owned = CO_TRY(co_await approach_directory(space, name.directory, needs.may_claim, deadline));
    if (owned != Readiness::ready) co_return owned;
    const std::optional<CachedEntry> entry = space.names.record(name.directory).entry(name.name);
    if (entry && (entry->inode == InodeId{} || needs.inode_number)) co_return Readiness::ready;
    if (entry && entry->kind == InodeKind::directory) {
        if (!needs.directory_behind_name) co_return Readiness::hopeless;
        const Readiness inner = CO_TRY(co_await approach_directory(space, entry->inode, needs.may_claim, deadline));
        co_return inner == Readiness::ready && !space.names.record(entry->inode).complete ? Readiness::hopeless : inner;
    }
    if (entry && (space.names.freshness().is_changing(entry->inode) || space.files.find(entry->inode)))
        co_return Readiness::hopeless;
    if (entry && space.names.file(entry->inode) != nullptr) co_return Readiness::ready;
    if (entry && space.small_files.find(entry->inode) != nullptr) co_return Readiness::hopeless;

    const GetInode request =
        entry ? GetInode{.inode = entry->inode} : GetInode{.inode = name.directory, .name = name.name};
    const Result<InodeAnswer> answer = co_await ask_about(space, request, deadline);
    if (failed_with(answer, Errc::timed_out)) co_return std::unexpected(answer.error());
    const bool is_cacheable = answer && !answer->obstacle && (!answer->inode || answer->inode->delegated);
    co_return is_cacheable ? Readiness::closer : Readiness::hopeless;
}

/// Gives `ready` only if it has not waited.
Task<Result<Readiness>> approach(Workspace& space, const Needs& needs, Deadline deadline) {
    if (!space.stream.has_room()) {
        CO_TRY(co_await space.stream.await_room(deadline));
        co_return Readiness::closer;
    }
    space.names.trim();
    for (const Location& name : needs.names) {
        const Readiness readiness = CO_TRY(co_await approach_name(space, name, needs, deadline));
        if (readiness != Readiness::ready) co_return readiness;
    }
    if (!needs.inode_number || space.claims.has_inode_number()) co_return Readiness::ready;
    CO_TRY(co_await space.claims.await_inode_numbers(deadline));
    co_return Readiness::closer;
}

/// If it gives true, all that is needed is there until the caller next suspends.
Task<Result<bool>> prepare(Workspace& space, Needs needs, Deadline deadline) {
    for (int step = 0; step < max_steps; ++step) {
        const Readiness readiness = CO_TRY(co_await approach(space, needs, deadline));
        if (readiness != Readiness::closer) co_return readiness == Readiness::ready;
    }
    co_return false;
}

std::uint64_t push(Workspace& space, InodeId directory, Change change, WallTime now) {
    space.claims.note_change(directory);
    space.context.env.log.probe("change ran ahead");
    return space.stream.push({now, std::move(change)}, space.names.record(directory).view->copies);
}

/// Takes the name out of the cache, and gives the inode that it led to.
InodeView take_name(Workspace& space, CachedDirectory& directory, const std::string& name, std::uint64_t number,
                    WallTime now) {
    InodeView child = std::move(space.names.known_view(directory.entries.at(name).inode));
    posix::note_name_removed(directory.view->attributes, child.attributes, now);
    space.names.remove_name(directory, name, number);
    return child;
}

void give_name(Workspace& space, CachedDirectory& directory, const std::string& name, InodeView child,
               std::uint64_t number, WallTime now) {
    posix::note_name_added(directory.view->attributes, child.attributes, now);
    child.parent = directory.view->id();
    child.name = name;
    space.names.add(directory, std::move(child), number);
}

}  // namespace

Task<Result<Number>> make(Workspace& space, Make& change, Purpose purpose, Deadline deadline) {
    const Needs needs{{{change.directory, change.name}}, space.claims.is_worthwhile(purpose), true};
    if (!CO_TRY(co_await prepare(space, needs, deadline))) co_return std::nullopt;
    CachedDirectory& directory = space.names.record(change.directory);
    if (directory.entry(change.name)->inode != InodeId{}) co_return posix::name_taken();

    const WallTime now = space.context.env.loop.wall_time();
    change.id = space.claims.take_inode_number();
    InodeView view{posix::make_inode(*directory.view, change.inode, change.id, now)};
    view.hold = change.hold = view.is_directory() ? exclusive_hold : HoldWish{};
    if (change.inode.kind == InodeKind::file) view.packed.emplace();
    const std::uint64_t number = push(space, change.directory, change, now);
    give_name(space, directory, change.name, std::move(view), number, now);
    if (change.inode.kind == InodeKind::directory) space.claims.note_change(change.id);
    co_return number;
}

Task<Result<Number>> remove(Workspace& space, Remove change, Deadline deadline) {
    const bool may_claim =
        space.claims.is_worthwhile(change.is_directory ? Purpose::remove_directory : Purpose::unlink);
    const Needs needs{{{change.directory, change.name}}, may_claim, false, change.is_directory};
    if (!CO_TRY(co_await prepare(space, needs, deadline))) co_return std::nullopt;
    CachedDirectory& directory = space.names.record(change.directory);
    const CachedEntry entry = directory.entry(change.name).value();
    if (entry.inode == InodeId{}) co_return posix::no_such_name();
    CO_TRY(posix::check_removable(entry.kind, change.is_directory));
    if (change.is_directory && !space.names.record(entry.inode).entries.empty()) co_return posix::not_empty();
    if (space.small_files.find(entry.inode) != nullptr) co_return std::nullopt;

    const WallTime now = space.context.env.loop.wall_time();
    const std::uint64_t number = push(space, change.directory, change, now);
    space.names.note_gone(take_name(space, directory, change.name, number, now).id(), number);
    if (change.is_directory) space.claims.look_ahead(change.directory);
    co_return number;
}

// A directory is not moved here: only the masters know all its new ancestors.
Task<Result<Number>> rename(Workspace& space, Rename change, Deadline deadline) {
    const Needs needs{{{change.from_directory, change.from_name}, {change.to_directory, change.to_name}},
                      space.claims.is_worthwhile(Purpose::rename)};
    if (change.replace == Replace::exchange || !CO_TRY(co_await prepare(space, needs, deadline)))
        co_return std::nullopt;
    CachedDirectory& source = space.names.record(change.from_directory);
    CachedDirectory& target = space.names.record(change.to_directory);
    const InodeId moved = source.entry(change.from_name)->inode;
    const InodeId replaced = target.entry(change.to_name)->inode;
    if (moved == InodeId{}) co_return posix::no_such_name();
    if (replaced != InodeId{} && change.replace == Replace::refused) co_return posix::name_taken();
    SmallFile* open = space.small_files.find(moved);
    if (moved == replaced || space.small_files.find(replaced) != nullptr || (open != nullptr && !open->is_usable()))
        co_return std::nullopt;

    // So that a crash cannot leave the new name with less than had been written.
    if (open != nullptr) open->store();
    if (open != nullptr) open->move_to(change.to_directory);
    const WallTime now = space.context.env.loop.wall_time();
    const std::uint64_t number = push(space, change.to_directory, change, now);
    space.claims.note_change(change.from_directory);
    if (replaced != InodeId{})
        space.names.note_gone(take_name(space, target, change.to_name, number, now).id(), number);
    give_name(space, target, change.to_name, take_name(space, source, change.from_name, number, now), number, now);
    co_return number;
}

Task<Result<Number>> set_attributes(Workspace& space, InodeId inode, AttributeChanges changes, Deadline deadline) {
    if (!space.stream.has_room()) CO_TRY(co_await space.stream.await_room(deadline));
    space.names.trim();
    SmallFile* open = space.small_files.find(inode);
    const bool may_return_early = open != nullptr && open->has_writer();
    if (may_return_early && !changes.xattr) {
        const std::shared_ptr<SmallFile> kept = open->shared_from_this();
        co_return CO_TRY(co_await kept->set_attributes(changes, deadline)) ? Number(0) : std::nullopt;
    }
    InodeView* view = space.names.view(inode);
    if (view == nullptr || changes.size || (open != nullptr && !open->is_usable()) ||
        space.names.freshness().is_changing(inode))
        co_return std::nullopt;
    const InodeId unit = view->is_directory() ? inode : view->parent;
    CachedDirectory* directory = space.claims.active(unit);
    if (directory == nullptr) co_return std::nullopt;

    const WallTime now = space.context.env.loop.wall_time();
    CO_TRY(posix::change_attributes(*view, changes, now));
    if (changes.xattr) space.names.note_growth(*view);
    directory->last_change = push(space, unit, SetAttributes{inode, std::move(changes)}, now);
    if (CachedFile* file = space.names.find_file(inode)) file->last_change = directory->last_change;
    co_return may_return_early ? 0 : directory->last_change;
}

Task<Result<>> prepare_to_write(Workspace& space, InodeId inode, Deadline deadline) {
    const CachedFile* file = space.names.file(inode);
    if (file == nullptr || !file->view.packed) co_return {};
    CO_TRY(co_await prepare(
        space, {{{file->view.parent, file->view.name}}, space.claims.is_worthwhile(Purpose::write_file)}, deadline));
    co_return {};
}

}  // namespace gabion::client::ahead
