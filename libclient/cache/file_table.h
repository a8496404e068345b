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
    void wake_all() const;

    /// False if the deadline came first.
    Task<bool> await_empty(Deadline deadline);

    Context& context;
    Lease& lease;
    std::function<Task<>(InodeId)> drop_caches;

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
