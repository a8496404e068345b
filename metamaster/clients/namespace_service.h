#pragma once

#include "metamaster/chunks/file_mapper.h"
#include "metamaster/clients/leases.h"

namespace gabion::master {

/// Answers clients' questions about the namespace, logs their changes, and recalls the delegations that are in the way.
class NamespaceService {
public:
    NamespaceService(const Env& env, const Tuning& tuning, Ledger& ledger, ClientLeases& leases, FileMapper& mapper,
                     InodeWatch& watch)
        : env_(env), tuning_(tuning), ledger_(ledger), leases_(leases), mapper_(mapper), watch_(watch) {}

    Task<Result<Outcome>> get_inode(GetInode request);
    Task<Result<DirectoryPage>> list(ListDirectory request);
    Task<Result<std::vector<Outcome>>> apply_changes(ApplyChanges request);
    Task<Result<Done>> make_way(MakeWay request);

private:
    struct Contention {
        Instant until;
        bool repeated = false;
    };

    void note_contention(InodeId inode, bool is_new_request);
    [[nodiscard]] bool is_contended(InodeId inode) const;

    Env env_;
    Tuning tuning_;
    Ledger& ledger_;
    ClientLeases& leases_;
    FileMapper& mapper_;
    InodeWatch& watch_;
    std::map<InodeId, Contention> contention_;
};

}  // namespace gabion::master
