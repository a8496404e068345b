#pragma once

#include "metamaster/clients/leases.h"

namespace gabion::master {

/// The shared delegations on directories, and the cache leases that they stand under.
///
/// None of this is logged. Instead, a change is proposed only at a moment when every other client with a delegation
/// has dropped what it affects, or has outlived its cache lease, and nothing it affects is delegated until it has been
/// applied. A new leader first waits until the leases of the old one have run out.
class Sharing {
public:
    using Name = std::pair<InodeId, std::string>;

    /// One batch of changes on its way to the log.
    class Passage {
    public:
        Passage(Sharing& sharing, ClientId client) : sharing_(sharing), client_(client) {}
        Passage(const Passage&) = delete;
        Passage& operator=(const Passage&) = delete;
        ~Passage();

        /// The changes must be proposed as this returns, with no suspension in between.
        Task<Result<>> clear(const std::vector<TimedChange>& changes);

    private:
        /// For each client, what it has yet to be told.
        std::map<ClientId, Invalidate> untold(const std::set<Doomed>& doomed);

        Sharing& sharing_;
        ClientId client_;
        std::set<InodeId> busy_;
        std::set<Name> names_;
        std::set<std::pair<std::uint64_t, Doomed>> told_;  ///< With the number of the grant.
    };

    /// `settled` is when no earlier leader's cache lease can be running.
    Sharing(const Env& env, const Tuning& tuning, Ledger& ledger, ClientLeases& leases, Instant settled);

    /// Must precede the grants of the same answer, with no suspension in between.
    CacheTerms renew(ClientId client);

    /// Whether the client may now cache the directory's attributes and names.
    bool grant(ClientId client, const Inode& directory);

    /// For a client that has said goodbye, and so uses nothing any more.
    void forget(ClientId client);

    [[nodiscard]] std::size_t directories_of(ClientId client) const {
        const auto found = cachers_.find(client);
        return found == cachers_.end() ? 0 : found->second.directories.size();
    }

    /// Whether some client may not have heard of a change, and so may still have a file open that it has no hold on.
    [[nodiscard]] bool is_someone_unaware() const { return invalidations_ > 0 || env_.loop.now() < unaware_until_; }

    /// Whether a change to the inode is on its way.
    [[nodiscard]] bool is_busy(InodeId inode) const { return busy_.contains(inode); }

private:
    struct Cacher {
        std::uint64_t epoch = 0;
        Instant end;
        std::size_t unanswered = 0;  ///< While there are any, the lease is not renewed.
        std::set<InodeId> directories;
    };

    struct Grant {
        std::uint64_t number = 0;   ///< What the client was told under an earlier one no longer counts.
        std::uint64_t renewed = 0;  ///< An answer to an earlier Invalidate does not end the grant.
    };

    Cacher& cacher(ClientId client);
    void add_grant(ClientId client, InodeId directory, bool must_be_told_again);
    void remove_grant(ClientId client, InodeId directory);
    Task<Result<std::vector<InodeId>>> tell(ClientId client, Invalidate request, Deadline deadline);
    Task<> invalidate(ClientId client, std::uint64_t epoch, Invalidate request, Later<Done> answered);
    Task<> forget_departed();

    Env env_;
    Ledger& ledger_;
    ClientLeases& leases_;
    Instant settled_;
    Duration client_lease_;
    Instant unaware_until_;
    std::size_t invalidations_ = 0;  ///< Under way.
    std::uint64_t last_number_ = 0;  ///< Of an epoch or a grant.
    std::map<ClientId, Cacher> cachers_;
    std::map<std::pair<InodeId, ClientId>, Grant> grants_;
    std::multiset<Name> doomed_names_;
    std::multiset<InodeId> busy_;
    TaskGroup tasks_;
};

}  // namespace gabion::master
