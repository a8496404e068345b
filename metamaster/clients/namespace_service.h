#pragma once

#include "metamaster/chunks/file_mapper.h"
#include "metamaster/clients/sharing.h"

namespace gabion::master {

/// Logs clients' changes, and recalls the delegations that are in their way.
class NamespaceService {
public:
    NamespaceService(const Env& env, const Tuning& tuning, Ledger& ledger, ClientLeases& leases, Sharing& sharing,
                     FileMapper& mapper, InodeWatch& watch)
        : env_(env),
          tuning_(tuning),
          ledger_(ledger),
          leases_(leases),
          sharing_(sharing),
          mapper_(mapper),
          watch_(watch) {}

    Task<Result<std::vector<Error>>> apply_ahead(ApplyAhead request);
    Task<Result<std::optional<Lock>>> find_lock(FindLock request);
    Task<Result<std::vector<Outcome>>> apply_changes(Limits limits, ApplyChanges request);
    Task<Result<Done>> make_way(Limits limits, MakeWay request);

private:
    using LockQueue = std::tuple<InodeId, LockFamily, LockMode, std::uint64_t, std::uint64_t>;

    struct Contention {
        Instant until;
        bool repeated = false;
    };

    /// Adds what only the leader knows.
    void amend(Change& change) const;
    void note_contention(InodeId inode, bool is_new_request);
    [[nodiscard]] bool is_contended(InodeId inode) const;

    Env env_;
    Tuning tuning_;
    Ledger& ledger_;
    ClientLeases& leases_;
    Sharing& sharing_;
    FileMapper& mapper_;
    InodeWatch& watch_;
    std::map<InodeId, Contention> contention_;
    KeyedMutex<LockQueue> lock_queues_;
};

}  // namespace gabion::master
