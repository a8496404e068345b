#include "libclient/names/changes.h"

#include "common/posix/rules.h"

namespace gabion::client {
namespace {

struct Subjects {
    std::vector<Location> names;
    std::vector<InodeId> inodes;

    void operator()(const Make& change) { names = {{change.directory, change.name}}; }
    void operator()(const Remove& change) { names = {{change.directory, change.name}}; }
    void operator()(const SetAttributes& change) { inodes = {change.inode}; }
    void operator()(const SetCopies& change) { inodes = {change.inode}; }

    void operator()(const AddName& change) {
        names = {{change.directory, change.name}};
        inodes = {change.inode};
    }

    void operator()(const Rename& change) {
        names = {{change.from_directory, change.from_name}, {change.to_directory, change.to_name}};
    }

    template <class Other>
    void operator()(const Other& /*change*/) {}
};

/// Nothing of the subjects is cached or claimed again for as long as the result is kept.
Task<Result<std::shared_ptr<void>>> step_aside(Workspace& space, const Subjects& subjects, Deadline deadline) {
    std::vector<InodeId> marked = subjects.inodes;
    for (const Location& name : subjects.names) marked.push_back(name.directory);
    std::shared_ptr<void> mark = space.names.freshness().mark_changing(marked);
    for (const InodeId id : marked) {
        CO_TRY(co_await space.claims.yield(id, deadline));
        CO_TRY(co_await uncover(space, id, deadline));
    }
    for (const Location& name : subjects.names) {
        // A file that is open must have its hold before it loses its name.
        const CachedDirectory& directory = space.names.record(name.directory);
        const std::optional<CachedEntry> entry = directory.entry(name.name);
        if (!entry) space.small_files.promote_in(name.directory);
        if (SmallFile* open = entry ? space.small_files.find(entry->inode) : nullptr) open->begin_promotion();
        if (!co_await space.small_files.await_none_in(name.directory, deadline)) co_return Session::unanswered();
    }
    for (const Location& name : subjects.names) {
        space.names.forget_name(name.directory, name.name);
        // What the caller has kept under the old name of a rename, it now has under the new.
        space.names.record(name.directory).used = space.context.env.loop.now();
    }
    for (const InodeId id : subjects.inodes) space.names.forget_inode(id);
    co_return mark;
}

Task<Result<Outcome>> attempt_once(Parts& parts, const Change& change, Subjects& subjects, const Attempt& attempt,
                                   Deadline deadline) {
    const std::shared_ptr<Workspace> space = CO_TRY(co_await parts.workspace(deadline));
    // So that a crash cannot keep this change, and undo one that came before it.
    CO_TRY(co_await space->stream.await_durable(space->stream.pushed(), deadline));
    const std::shared_ptr<void> mark = CO_TRY(co_await step_aside(*space, subjects, deadline));
    const Outcome outcome = CO_TRY(co_await (
        attempt ? attempt(space, mark) : space->session->submit(change, ChangeQueue::ordinary, deadline, mark)));
    if (!outcome.obstacle) co_return outcome;
    // It may be a directory that this client owns, behind one of the names.
    if (const CachedDirectory* own = space->names.find_record(outcome.obstacle->inode);
        own != nullptr && own->tenancy != Tenancy::shared) {
        subjects.inodes.push_back(outcome.obstacle->inode);
    } else {
        if (const auto file = parts.files.find(outcome.obstacle->inode); file && file->is_exclusive()) file->recall();
        CO_TRY(co_await parts.lease.make_way(*outcome.obstacle, deadline));
    }
    co_return outcome;
}

}  // namespace

Task<Result<std::shared_ptr<void>>> uncover(Workspace& space, InodeId inode, Deadline deadline) {
    std::shared_ptr<void> mark = space.names.freshness().mark_changing({inode});
    if (SmallFile* open = space.small_files.find(inode)) {
        const std::shared_ptr<SmallFile> kept = open->shared_from_this();
        CO_TRY(co_await kept->promote(deadline));
    }
    // Once it is marked, no further change to it runs ahead.
    const CachedFile* file = space.names.find_file(inode);
    CO_TRY(co_await space.stream.await_applied(std::max(space.names.barrier(), file == nullptr ? 0 : file->last_change),
                                               deadline));
    if (space.names.is_gone(inode)) co_return posix::no_such_name();
    space.names.evict_file(inode);
    co_return mark;
}

Task<Result<Outcome>> put_to_masters(Parts& parts, Change change, Deadline deadline, Attempt attempt) {
    Subjects subjects;
    std::visit(subjects, change);
    for (;;) {
        Result<Outcome> outcome = co_await attempt_once(parts, change, subjects, attempt, deadline);
        if (outcome ? !outcome->obstacle : outcome.error().code != Errc::lease_lost) co_return outcome;
    }
}

}  // namespace gabion::client
