#include "libclient/core.h"

#include "common/posix/rules.h"
#include "libclient/names/ahead.h"
#include "libclient/names/changes.h"
#include "libclient/names/lookups.h"
#include "libclient/names/paths.h"

namespace gabion::client {
namespace {

enum class Return : std::uint8_t { at_once, when_durable };

/// Has `run(workspace)` try to make a change ahead of the masters. Says whether it has.
template <class Run>
Task<Result<bool>> try_ahead(Parts& parts, Return when, Deadline deadline, Run run) {
    const std::shared_ptr<Workspace> space = CO_TRY(co_await parts.workspace(deadline));
    const Result<ahead::Number> number = co_await run(*space);
    if (failed_with(number, Errc::lease_lost) || !CO_TRY(number)) co_return false;
    if (when == Return::at_once) co_return true;
    if (const Result<> durable = co_await space->stream.await_durable(**number, deadline); !durable)
        co_return fail(Errc::outcome_unknown, "{}; the change may still take effect", durable.error().message);
    co_return true;
}

std::unique_ptr<Opening> new_opening(Parts& parts, const Workspace& space, InodeId inode, Access access) {
    return std::make_unique<Opening>(parts, inode, access, space.session, parts.files.lock_losses);
}

/// Nothing if the file needs a hold. A reader has the bytes from the start, since nothing else would keep them.
Task<Result<std::unique_ptr<Opening>>> open_small(Parts& parts, Workspace& space, InodeId inode, Access access,
                                                  Deadline deadline) {
    if (access == Access::write) CO_TRY(co_await ahead::prepare_to_write(space, inode, deadline));
    const std::shared_ptr<SmallFile> small = space.small_files.open(inode, access);
    if (!small) co_return nullptr;
    std::unique_ptr<Opening> opening = new_opening(parts, space, inode, access);
    small->join(*opening);
    if (access == Access::read && !CO_TRY(co_await small->load(deadline))) co_return nullptr;
    co_return opening;
}

/// Whether the caller may have kept the file's attributes under an exclusive delegation on its directory.
bool may_be_in_owned_directory(Workspace& space, InodeId inode) {
    if (const CachedFile* file = space.names.find_file(inode))
        return space.names.record(file->view.parent).is_exclusive();
    const bool changes_were_evicted = space.names.barrier() > 0;
    return changes_were_evicted && !space.files.find(inode);
}

Task<Result<std::unique_ptr<Opening>>> open_once(Parts& parts, InodeId inode, Access access, Deadline deadline) {
    const std::shared_ptr<Workspace> space = CO_TRY(co_await parts.workspace(deadline));
    if (std::unique_ptr<Opening> small = CO_TRY(co_await open_small(parts, *space, inode, access, deadline)))
        co_return small;
    const bool was_owned = may_be_in_owned_directory(*space, inode);
    const std::shared_ptr<void> uncovered = CO_TRY(co_await uncover(*space, inode, deadline));
    // Once it has a hold, others can write it without recalling the directory, and nobody would tell the caller.
    if (was_owned && parts.files.drop_caches) co_await parts.files.drop_caches({.inode = inode});
    std::unique_ptr<Opening> opening = new_opening(parts, *space, inode, access);
    opening->held = std::make_unique<HeldFile>(parts.files.get(inode), access, opening->lock_losses_seen);
    CO_TRY(co_await opening->held->file().ready(access, deadline));
    co_return opening;
}

/// The hold comes with the outcome, so that must be seen even if the caller has gone.
Task<Result<Outcome>> make_and_hold(Parts& parts, std::shared_ptr<Workspace> space, std::shared_ptr<void> /*kept*/,
                                    Make wanted, Access access, std::shared_ptr<std::unique_ptr<Opening>> opening) {
    const Outcome outcome = CO_TRY(co_await space->session->submit(wanted, ChangeQueue::ordinary, never));
    if (outcome.obstacle) co_return outcome;
    const InodeView& view = outcome.inodes.at(0);
    const std::shared_ptr<OpenFile> file = parts.files.get(view.id());
    file->adopt(space->session, view);
    *opening = new_opening(parts, *space, view.id(), access);
    (*opening)->held = std::make_unique<HeldFile>(file, access, parts.files.lock_losses);
    co_return outcome;
}

Task<Result<Outcome>> set_attributes_once(std::shared_ptr<OpenFile> file, std::shared_ptr<Session> session,
                                          std::shared_ptr<void> /*kept*/, SetAttributes wanted, Deadline deadline) {
    co_return co_await file->set_attributes(std::move(session), std::move(wanted), deadline);
}

/// The attributes after a change. That is made, so no failure from here on may say otherwise.
Task<Stat> stat_after(Parts& parts, InodeView view, std::uint64_t delegations_ended, Deadline deadline) {
    if (const auto found = co_await complete(parts, view, delegations_ended, deadline); found && *found)
        co_return (*found)->stat;
    const Result<Description> found = co_await describe(parts, view.id(), "", deadline);
    co_return found ? found->stat : Stat{view.attributes};
}

Task<Result<>> remove(Parts& parts, Remove wanted, Deadline deadline) {
    CO_TRY(posix::check_name(wanted.name));
    const auto run = [&](Workspace& space) { return ahead::remove(space, wanted, deadline); };
    if (!CO_TRY(co_await try_ahead(parts, wanted.is_directory ? Return::when_durable : Return::at_once, deadline, run)))
        CO_TRY(co_await put_to_masters(parts, std::move(wanted), deadline));
    co_return {};
}

Result<> check_make(const Make& wanted) {
    TRY(posix::check_name(wanted.name));
    return posix::check_new_inode(wanted.inode);
}

/// Makes the inode ahead of the masters, and gives its attributes as they were then.
Task<Result<std::optional<Stat>>> make_ahead(Parts& parts, Make wanted, Purpose purpose, Return when,
                                             Deadline deadline) {
    std::optional<Stat> made;
    const auto run = [&](Workspace& space) -> Task<Result<ahead::Number>> {
        const ahead::Number number = CO_TRY(co_await ahead::make(space, wanted, purpose, deadline));
        if (number) made = Stat{space.names.known_view(wanted.id).attributes};
        co_return number;
    };
    CO_TRY(co_await try_ahead(parts, when, deadline, run));
    co_return made;
}

}  // namespace

Core::Core(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Core::~Core() = default;

Task<Result<std::unique_ptr<Core>>> Core::connect(Env env, ClientSettings settings, Deadline deadline) {
    auto parts = std::make_unique<Parts>(env, settings);
    CO_TRY(co_await parts->lease.start(deadline));
    co_return std::make_unique<Core>(std::move(parts));
}

Task<Result<ClusterStatus>> Core::status(Env env, ClusterSettings cluster, Deadline deadline) {
    MasterLink masters(env, cluster);
    co_return co_await masters.call(GetStatus{}, deadline);
}

Task<Result<>> Core::disconnect(Deadline deadline) {
    const Result<> synced = co_await sync(deadline);
    if (failed_with(synced, Errc::timed_out)) co_return synced;
    if (const std::shared_ptr<Workspace> space = parts_->current; space && !space->session->is_lost()) {
        Result<> closed = co_await space->claims.yield_all(deadline);
        if (closed) closed = co_await space->stream.close(deadline);
        if (failed_with(closed, Errc::timed_out)) co_return closed;
    }
    if (!co_await parts_->files.await_empty(deadline)) co_return fail(Errc::timed_out, "files are still being written");
    CO_TRY(co_await parts_->lease.stop(deadline));
    co_return synced;
}

const Limits& Core::limits() const { return parts_->lease.limits(); }

void Core::on_recall(std::function<Task<>(Recalled)> drop) { parts_->files.drop_caches = std::move(drop); }

Task<Result<>> Core::sync(Deadline deadline) {
    if (const std::shared_ptr<Workspace> space = parts_->current; space && !space->session->is_lost()) {
        space->small_files.store_all();
        const Result<> durable = co_await space->stream.await_durable(space->stream.pushed(), deadline);
        if (!failed_with(durable, Errc::lease_lost)) CO_TRY(durable);
    }
    if (!std::exchange(parts_->lost_changes, false)) co_return {};
    co_return fail(Errc::lease_lost, "{}, and its last changes may have been undone", Session::lost().error().message);
}

std::optional<Stat> Core::peek(InodeId directory, const std::string& name) {
    const std::optional<Result<Stat>> found = cached_lookup(*parts_, directory, name);
    return found && *found ? std::optional(**found) : std::nullopt;
}

Task<Result<Stat>> Core::lookup(InodeId directory, std::string name, Deadline deadline) {
    CO_TRY(posix::check_name(name));
    if (std::optional<Result<Stat>> found = cached_lookup(*parts_, directory, name)) co_return std::move(*found);
    co_return CO_TRY(co_await describe(*parts_, directory, std::move(name), deadline)).stat;
}

Task<Result<Stat>> Core::stat(InodeId inode, Deadline deadline) {
    if (const auto stat = cached_stat(*parts_, inode)) co_return *stat;
    co_return CO_TRY(co_await describe(*parts_, inode, "", deadline)).stat;
}

Task<Result<std::string>> Core::read_link(InodeId inode, Deadline deadline) {
    InodeView view = CO_TRY(co_await describe(*parts_, inode, "", deadline)).view;
    if (view.attributes.kind != InodeKind::symlink) co_return fail(Errc::invalid_argument, "not a symbolic link");
    co_return std::move(view.target);
}

Task<Result<Xattrs>> Core::xattrs(InodeId inode, Deadline deadline) {
    if (const InodeView* view = parts_->current ? parts_->current->names.view(inode) : nullptr) co_return view->xattrs;
    co_return CO_TRY(co_await describe(*parts_, inode, "", deadline)).view.xattrs;
}

Task<Result<DirectoryPage>> Core::list(InodeId directory, std::string after_name, Deadline deadline) {
    return client::list(*parts_, directory, std::move(after_name), deadline);
}

Task<Result<Usage>> Core::usage(Deadline deadline) { return parts_->lease.call(GetUsage{}, deadline); }

Task<Result<Stat>> Core::resolve(std::string path, LastLink last, Deadline deadline) {
    return walk_path(*this, std::move(path), last, deadline);
}

Task<Result<Location>> Core::locate(std::string path, Deadline deadline) {
    return walk_to_parent(*this, std::move(path), deadline);
}

Task<Result<Stat>> Core::make(InodeId directory, std::string name, NewInode inode, Deadline deadline) {
    const Make wanted{directory, std::move(name), std::move(inode)};
    CO_TRY(check_make(wanted));
    if (const auto made = CO_TRY(co_await make_ahead(*parts_, wanted, Purpose::make, Return::when_durable, deadline)))
        co_return *made;
    co_return Stat{CO_TRY(co_await put_to_masters(*parts_, wanted, deadline)).inodes.at(0).attributes};
}

Task<Result<Created>> Core::create(InodeId directory, std::string name, NewInode inode, Access access,
                                   Deadline deadline) {
    const Make wanted{directory, std::move(name), std::move(inode), hold_for(access)};
    CO_TRY(check_make(wanted));
    if (wanted.inode.kind != InodeKind::file) co_return fail(Errc::invalid_argument, "only a file can be opened");
    const Purpose purpose = access == Access::write ? Purpose::write_file : Purpose::make;
    // One that needs a hold at once gets it with the name, so that nobody can delete it in between.
    const bool may_run_ahead = wanted.hold.delegated && !(parts_->current && parts_->current->small_files.is_full());
    if (const auto made = may_run_ahead
                              ? CO_TRY(co_await make_ahead(*parts_, wanted, purpose, Return::at_once, deadline))
                              : std::nullopt) {
        std::unique_ptr<Opening> opening = new_opening(*parts_, *parts_->current, made->attributes.inode, access);
        parts_->current->small_files.add(made->attributes.inode)->join(*opening);
        co_return Created{*made, std::make_unique<Handle>(std::move(opening))};
    }
    const auto opening = std::make_shared<std::unique_ptr<Opening>>();
    const auto attempt = [&](const std::shared_ptr<Workspace>& space, std::shared_ptr<void> kept) {
        return parts_->files.detached(make_and_hold(*parts_, space, std::move(kept), wanted, access, opening),
                                      deadline);
    };
    const Attributes made = CO_TRY(co_await put_to_masters(*parts_, wanted, deadline, attempt)).inodes.at(0).attributes;
    co_return Created{cached_stat(*parts_, made.inode).value_or(Stat{made}),
                      std::make_unique<Handle>(std::move(*opening))};
}

Task<Result<Stat>> Core::link(InodeId inode, Location name, Deadline deadline) {
    CO_TRY(posix::check_name(name.name));
    const std::uint64_t delegations_ended = parts_->files.delegations_ended;
    const Outcome outcome =
        CO_TRY(co_await put_to_masters(*parts_, AddName{inode, name.directory, std::move(name.name)}, deadline));
    co_return co_await stat_after(*parts_, outcome.inodes.at(0), delegations_ended, deadline);
}

Task<Result<std::unique_ptr<Handle>>> Core::open(InodeId inode, Access access, Deadline deadline) {
    for (;;) {
        Result<std::unique_ptr<Opening>> opening = co_await open_once(*parts_, inode, access, deadline);
        if (!failed_with(opening, Errc::lease_lost)) co_return std::make_unique<Handle>(CO_TRY(std::move(opening)));
    }
}

Task<Result<Stat>> Core::set_attributes(InodeId inode, AttributeChanges changes, Deadline deadline,
                                        const Handle* through) {
    CO_TRY(posix::check_changes(changes));
    // Asked for each attempt, since that is when the client learns whether it still has its lease.
    const auto has_lost_locks = [&] { return through != nullptr && through->outlived_locks(); };
    std::optional<Stat> changed;
    const auto run = [&](Workspace& space) -> Task<Result<ahead::Number>> {
        if (has_lost_locks()) co_return std::nullopt;
        const ahead::Number number = CO_TRY(co_await ahead::set_attributes(space, inode, changes, deadline));
        if (number) changed = Stat{space.names.known_view(inode).attributes};
        co_return number;
    };
    if (CO_TRY(co_await try_ahead(*parts_, Return::when_durable, deadline, run))) co_return *changed;

    SetAttributes wanted{inode, changes};
    // Appends that the master has not heard of would later pass for newer than this mtime.
    if (changes.modified && !cached_stat(*parts_, inode))
        wanted.tail = CO_TRY(co_await describe(*parts_, inode, "", deadline)).tail;
    const std::uint64_t delegations_ended = parts_->files.delegations_ended;
    const auto attempt = [&](std::shared_ptr<Workspace> space, std::shared_ptr<void> kept) -> Task<Result<Outcome>> {
        // As a failure of the attempt, it would be tried again under the next lease.
        if (has_lost_locks()) co_return Outcome{.error = HeldFile::locks_lost().error()};
        co_return co_await parts_->files.detached(
            set_attributes_once(parts_->files.get(inode), space->session, std::move(kept), wanted, deadline), deadline);
    };
    const Outcome outcome = CO_TRY(co_await put_to_masters(*parts_, wanted, deadline, attempt));
    if (outcome.error) co_return std::unexpected(*outcome.error);
    co_return co_await stat_after(*parts_, outcome.inodes.at(0), delegations_ended, deadline);
}

Task<Result<std::uint32_t>> Core::copies(InodeId inode, Deadline deadline) {
    co_return CO_TRY(co_await describe(*parts_, inode, "", deadline)).view.copies;
}

Task<Result<>> Core::set_copies(InodeId inode, std::uint32_t copies, Deadline deadline) {
    CO_TRY(co_await put_to_masters(*parts_, SetCopies{inode, copies}, deadline));
    co_return {};
}

Task<Result<>> Core::unlink(InodeId directory, std::string name, Deadline deadline) {
    return remove(*parts_, {directory, std::move(name), false}, deadline);
}

Task<Result<>> Core::remove_directory(InodeId directory, std::string name, Deadline deadline) {
    return remove(*parts_, {directory, std::move(name), true}, deadline);
}

Task<Result<>> Core::rename(Location from, Location to, Replace replace, Deadline deadline) {
    CO_TRY(posix::check_name(from.name));
    CO_TRY(posix::check_name(to.name));
    const Rename wanted{from.directory, std::move(from.name), to.directory, std::move(to.name), replace};
    const auto run = [&](Workspace& space) { return ahead::rename(space, wanted, deadline); };
    if (!CO_TRY(co_await try_ahead(*parts_, Return::when_durable, deadline, run)))
        CO_TRY(co_await put_to_masters(*parts_, wanted, deadline));
    co_return {};
}

}  // namespace gabion::client
