#pragma once

#include "metamaster/chunks/packs.h"

namespace gabion::master {

/// Clients' leases. Their beginning and end are logged; their clocks live here, and start afresh with each leader.
class ClientLeases {
public:
    ClientLeases(const Env& env, const Tuning& tuning, Ledger& ledger, Disks& disks, Packs& packs,
                 const std::vector<decltype(client_table)::Row>& clients);

    Task<Result<LeaseTerms>> begin(Caller caller, Limits limits, BeginLease request);
    /// These two must follow `Ledger::confirm` and `check` with no suspension in between.
    Task<Result<LeaseTerms>> renew(RenewLease request);
    Task<Result<Done>> end(EndLease request);

    /// Fails unless the lease is running and is the caller's own.
    Result<Limits> check(ClientId client, const Caller& caller);

    /// For a key that has been revoked.
    void end_all_of(const KeyBytes& key);

    /// The client's lease must be running.
    [[nodiscard]] Limits limits_of(ClientId client) const { return leases_.at(client).limits; }

    /// The last one that the client used, if its lease is running.
    [[nodiscard]] Caller channel_to(ClientId client) const;

    /// Best effort.
    void notify(ClientId client, const Recall& recall);

    [[nodiscard]] std::size_t count() const { return leases_.size(); }

private:
    struct Lease {
        KeyBytes key{};
        std::string label;
        Limits limits;
        Instant end;
        Caller channel;
    };

    [[nodiscard]] LeaseTerms terms_of(ClientId client) const;
    Task<> expire();
    Task<> retire(ClientId client);

    Env env_;
    Duration length_;
    Tuning tuning_;
    Ledger& ledger_;
    Disks& disks_;
    Packs& packs_;
    std::map<ClientId, Lease> leases_;
    TaskGroup tasks_;
};

}  // namespace gabion::master
