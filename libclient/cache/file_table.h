#pragma once

#include "libclient/cache/open_file.h"

namespace gabion::client {

/// The files that a client has open, or has yet to give back.
class FileTable {
public:
    FileTable(Context& shared, Lease& client_lease) : context(shared), lease(client_lease), tasks(shared.env.loop) {}

    std::shared_ptr<OpenFile> get(InodeId inode);
    [[nodiscard]] std::shared_ptr<OpenFile> find(InodeId inode) const;
    void forget(InodeId inode);
    /// The holds have gone with the session, and the locks with them.
    void note_lost_session();

    /// Lets `work` run to its end even if the caller stops waiting.
    template <class T>
    Task<Result<T>> detached(Task<Result<T>> work, Deadline deadline) {
        const Later<std::shared_ptr<Result<T>>> done;
        const auto run = [](Task<Result<T>> task, Later<std::shared_ptr<Result<T>>> result) -> Task<> {
            result.set(std::make_shared<Result<T>>(co_await task));
        };
        tasks.spawn(run(std::move(work), done));
        if (const auto result = co_await done.get(deadline)) co_return std::move(**result);
        co_return fail(Errc::outcome_unknown, "the cluster did not answer in time; the change may still take effect");
    }

    /// False if the deadline came first.
    Task<bool> await_empty(Deadline deadline);

    Context& context;
    Lease& lease;
    std::function<Task<>(Recalled)> drop_caches;

    /// As Stream::store_held, in that session's stream.
    std::function<Task<Result<>>(const Session&, Attributes, std::uint32_t, Buffer)> pack_file;

    /// How many sessions have ended with locks. A lock on one file may have guarded the writes to any other.
    std::uint64_t lock_losses = 0;

    /// How many delegations have been given up. An answer from the master may lack what was buffered under one of them.
    std::uint64_t delegations_ended = 0;

private:
    std::map<InodeId, std::weak_ptr<OpenFile>> files_;
    Signal forgot_;

public:
    /// For work that must go on when its caller has gone. These tasks keep the files alive.
    TaskGroup tasks;
};

}  // namespace gabion::client
