#include "libclient/core.h"

#include "libclient/cache/file_table.h"
#include "libclient/paths.h"

namespace gabion::client {

struct Parts {
    Parts(const Env& env, const ClientSettings& settings)
        : context(env, settings),
          service(env.loop),
          masters(env, settings.cluster, std::bind_front(&Parts::dispatch, this)),
          lease(env, masters, settings.label, {[this] { files.wake_all(); }, std::bind_front(&Parts::absorb, this)}),
          files(context, lease) {
        service.on(*this, &Parts::recall);
    }

    Task<> dispatch(Incoming incoming) {
        service.dispatch(std::move(incoming));
        co_return;
    }

    Task<Result<Done>> recall(Recall notice) {
        if (const auto file = files.find(notice.inode); file && notice.cuts > 0) {
            file->confirm_cuts(notice.cuts);
        } else if (file) {
            file->recall();
        }
        co_return Done{};
    }

    void absorb(const InodeView& view) const {
        if (const auto file = files.find(view.attributes.inode)) file->absorb(view);
    }

    Context context;
    Service service;
    MasterLink masters;
    Lease lease;
    FileTable files;
};

namespace {

/// An inode, complete with what only its delegation or its open chunk can tell.
struct Description {
    Stat stat;
    InodeView view;
    TailLength tail;
};

std::optional<Stat> cached_stat(const Parts& parts, InodeId inode) {
    const auto file = parts.files.find(inode);
    return file ? file->cached_stat() : std::nullopt;
}

/// Nothing if the view is out of date, and the master must be asked again.
Task<Result<std::optional<Description>>> complete(Parts& parts, InodeView view, std::uint64_t delegations_ended,
                                                  Deadline deadline) {
    const std::shared_ptr<Session> session = CO_TRY(co_await parts.lease.session(deadline));
    if (const auto stat = cached_stat(parts, view.attributes.inode)) co_return Description{*stat, std::move(view)};
    const bool was_buffering = view.hold == HoldWish{HoldMode::write, true};
    if (was_buffering && delegations_ended != parts.files.delegations_ended) co_return std::nullopt;

    ChunkIo io(parts.context, session);
    const auto measured = co_await measure(io, view, deadline);
    if (failed_with(measured, Errc::not_found) || failed_with(measured, Errc::lease_lost)) co_return std::nullopt;
    co_return Description{{CO_TRY(measured).first}, std::move(view), measured->second};
}

Task<Result<Description>> describe(Parts& parts, InodeId inode, std::string name, Deadline deadline) {
    for (;;) {
        const std::uint64_t delegations_ended = parts.files.delegations_ended;
        Outcome outcome = CO_TRY(co_await parts.lease.call(GetInode{.inode = inode, .name = name}, deadline));
        if (outcome.obstacle) {
            CO_TRY(co_await parts.lease.make_way(*outcome.obstacle, deadline));
        } else if (auto found =
                       CO_TRY(co_await complete(parts, std::move(outcome.inodes.at(0)), delegations_ended, deadline))) {
            co_return std::move(*found);
        }
    }
}

/// Repeats `attempt` until it is neither in a lost session nor behind an obstacle.
Task<Result<Outcome>> persist(Parts& parts, std::function<Task<Result<Outcome>>()> attempt, Deadline deadline) {
    for (;;) {
        Result<Outcome> outcome = co_await attempt();
        if (failed_with(outcome, Errc::lease_lost)) continue;
        if (!outcome || !outcome->obstacle) co_return outcome;
        CO_TRY(co_await parts.lease.make_way(*outcome->obstacle, deadline));
    }
}

Task<Result<Outcome>> change(Parts& parts, Change wanted, Deadline deadline) {
    const auto attempt = [&]() -> Task<Result<Outcome>> {
        const std::shared_ptr<Session> session = CO_TRY(co_await parts.lease.session(deadline));
        co_return co_await session->submit(wanted, deadline);
    };
    co_return co_await persist(parts, attempt, deadline);
}

/// Lets `work` run to its end even if the caller stops waiting.
template <class T>
Task<Result<T>> detached(Parts& parts, Task<Result<T>> work, Deadline deadline) {
    const Later<std::shared_ptr<Result<T>>> done;
    const auto run = [](Task<Result<T>> task, Later<std::shared_ptr<Result<T>>> result) -> Task<> {
        result.set(std::make_shared<Result<T>>(co_await task));
    };
    parts.files.tasks.spawn(run(std::move(work), done));
    if (const auto result = co_await done.get(deadline)) co_return std::move(**result);
    co_return fail(Errc::outcome_unknown, "the cluster did not answer in time; the change may still take effect");
}

Task<Result<Outcome>> set_attributes_once(std::shared_ptr<OpenFile> file, SetAttributes wanted, Deadline deadline) {
    co_return co_await file->set_attributes(wanted, deadline);
}

Task<Result<Created>> create_and_hold(Parts& parts, Make wanted, Access access, Deadline deadline) {
    std::shared_ptr<Session> session;
    Result<Outcome> outcome = Session::lost();
    while (failed_with(outcome, Errc::lease_lost)) {
        session = CO_TRY(co_await parts.lease.session(deadline));
        outcome = co_await session->submit(wanted, never);
    }
    const InodeView view = CO_TRY(std::move(outcome)).inodes.at(0);
    const std::shared_ptr<OpenFile> file = parts.files.get(view.attributes.inode);
    file->adopt(std::move(session), view);
    co_return Created{file->cached_stat().value_or(Stat{view.attributes}), std::make_unique<Handle>(file, access)};
}

Result<> check_sizes(const std::string& name, const std::string& target = {}) {
    if (name.empty()) return fail(Errc::invalid_argument, "a name may not be empty");
    if (name.size() > max_name_size)
        return fail(Errc::name_too_long, "a name may have at most {} bytes", max_name_size);
    if (target.size() > max_path_size)
        return fail(Errc::name_too_long, "a link's target may have at most {} bytes", max_path_size);
    return {};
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
    if (!co_await parts_->files.await_empty(deadline)) co_return fail(Errc::timed_out, "files are still being written");
    co_return co_await parts_->lease.stop(deadline);
}

void Core::on_recall(std::function<Task<>(InodeId)> drop) { parts_->files.drop_caches = std::move(drop); }

Task<Result<Stat>> Core::lookup(InodeId directory, std::string name, Deadline deadline) {
    CO_TRY(check_sizes(name));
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

Task<Result<DirectoryPage>> Core::list(InodeId directory, std::string after_name, Deadline deadline) {
    return parts_->lease.call(ListDirectory{.directory = directory, .after_name = std::move(after_name)}, deadline);
}

Task<Result<Usage>> Core::usage(Deadline deadline) { return parts_->lease.call(GetUsage{}, deadline); }

Task<Result<Stat>> Core::resolve(std::string path, LastLink last, Deadline deadline) {
    return walk_path(*this, std::move(path), last, deadline);
}

Task<Result<Location>> Core::locate(std::string path, Deadline deadline) {
    return walk_to_parent(*this, std::move(path), deadline);
}

Task<Result<Stat>> Core::make(InodeId directory, std::string name, NewInode inode, Deadline deadline) {
    CO_TRY(check_sizes(name, inode.target));
    const Outcome outcome =
        CO_TRY(co_await change(*parts_, Make{directory, std::move(name), std::move(inode)}, deadline));
    co_return Stat{outcome.inodes.at(0).attributes};
}

Task<Result<Created>> Core::create(InodeId directory, std::string name, NewInode inode, Access access,
                                   Deadline deadline) {
    CO_TRY(check_sizes(name, inode.target));
    Make wanted{directory, std::move(name), std::move(inode), hold_for(access)};
    co_return co_await detached(*parts_, create_and_hold(*parts_, std::move(wanted), access, deadline), deadline);
}

Task<Result<std::unique_ptr<Handle>>> Core::open(InodeId inode, Access access, Deadline deadline) {
    const std::shared_ptr<OpenFile> file = parts_->files.get(inode);
    auto handle = std::make_unique<Handle>(file, access);
    CO_TRY(co_await file->ready(access, deadline));
    co_return handle;
}

Task<Result<Stat>> Core::set_attributes(InodeId inode, AttributeChanges changes, Deadline deadline) {
    SetAttributes wanted{inode, changes};
    // Appends that the master has not heard of would later pass for newer than this mtime.
    if (changes.modified && !cached_stat(*parts_, inode))
        wanted.tail = CO_TRY(co_await describe(*parts_, inode, "", deadline)).tail;
    const std::uint64_t delegations_ended = parts_->files.delegations_ended;
    const auto attempt = [&] {
        return detached(*parts_, set_attributes_once(parts_->files.get(inode), wanted, deadline), deadline);
    };
    const InodeView view = CO_TRY(co_await persist(*parts_, attempt, deadline)).inodes.at(0);
    // The change is made, so no failure from here on may say otherwise.
    if (const auto found = co_await complete(*parts_, view, delegations_ended, deadline); found && *found)
        co_return (*found)->stat;
    co_return (co_await stat(inode, deadline)).value_or(Stat{view.attributes});
}

Task<Result<std::uint32_t>> Core::copies(InodeId inode, Deadline deadline) {
    co_return CO_TRY(co_await describe(*parts_, inode, "", deadline)).view.copies;
}

Task<Result<>> Core::set_copies(InodeId inode, std::uint32_t copies, Deadline deadline) {
    CO_TRY(co_await change(*parts_, SetCopies{inode, copies}, deadline));
    co_return {};
}

Task<Result<>> Core::unlink(InodeId directory, std::string name, Deadline deadline) {
    CO_TRY(check_sizes(name));
    CO_TRY(co_await change(*parts_, Remove{directory, std::move(name), false}, deadline));
    co_return {};
}

Task<Result<>> Core::remove_directory(InodeId directory, std::string name, Deadline deadline) {
    CO_TRY(check_sizes(name));
    CO_TRY(co_await change(*parts_, Remove{directory, std::move(name), true}, deadline));
    co_return {};
}

Task<Result<>> Core::rename(Location from, Location to, Replace replace, Deadline deadline) {
    CO_TRY(check_sizes(from.name));
    CO_TRY(check_sizes(to.name));
    Rename wanted{from.directory, std::move(from.name), to.directory, std::move(to.name), replace == Replace::allowed};
    CO_TRY(co_await change(*parts_, std::move(wanted), deadline));
    co_return {};
}

}  // namespace gabion::client
