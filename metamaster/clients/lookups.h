#pragma once

#include "metamaster/clients/sharing.h"
#include "metamaster/ops/scope.h"

namespace gabion::master {

/// Answers clients' questions about names and inodes, and delegates what it can of each answer.
class Lookups {
public:
    Lookups(const Tuning& tuning, Ledger& ledger, Sharing& sharing)
        : tuning_(tuning), ledger_(ledger), sharing_(sharing) {}

    Task<Result<InodeAnswer>> get_inode(Limits limits, GetInode request);
    Task<Result<ListAnswer>> list(Limits limits, ListDirectory request);
    Task<Result<CacheTerms>> renew(RenewCache request);

private:
    /// `parent_delegated` counts only for an inode that its parent covers.
    InodeView show(const Inode& inode, ClientId client, bool parent_delegated);
    Result<InodeAnswer> find(const State& state, Scope scope, const GetInode& request);
    Listed list_one(const State& state, ClientId client, const Inode& directory, const std::string& after_name,
                    std::size_t limit, std::size_t& bytes);

    Tuning tuning_;
    Ledger& ledger_;
    Sharing& sharing_;
};

}  // namespace gabion::master
