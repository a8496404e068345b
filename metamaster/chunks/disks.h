#pragma once

#include "metamaster/ledger.h"

namespace gabion::master {

/// What the leader knows of one disk.
struct DiskState {
    DiskRecord record;
    Caller channel;
    std::uint64_t session = 0;  ///< Zero if it must register before it gets a lease.
    bool registered = false;
    bool has_lease = false;  ///< From this leader, in this session.
    Instant lease_end;       ///< No lease that it has been given, by any leader, runs past this.
    Instant silent_at;       ///< When it counts as dead, unless it is heard from again.
    Instant shunned_until = Instant::min();
    std::uint64_t roster_generation = 0;
    DiskLoad load;
    std::deque<DropOrder> drops;

    [[nodiscard]] DiskId id() const { return record.identity.id; }
};

/// The disks, as one leader knows them. A disk is up, or dead, or for a moment after a takeover or a restart, neither.
class Disks {
public:
    Disks(const Env& env, const Tuning& tuning, const std::vector<DiskRecord>& records, Instant predecessors_end);

    [[nodiscard]] const std::map<DiskId, DiskState>& all() const { return disks_; }
    DiskState* find(DiskId id);
    DiskState& put(const DiskRecord& record);
    void forget(DiskId id) { disks_.erase(id); }

    [[nodiscard]] bool is_up(DiskId id) const;
    [[nodiscard]] bool is_dead(DiskId id) const;

    /// Whether another disk now answers at its address, so that there is no point in waiting for it.
    [[nodiscard]] bool is_replaced(const DiskState& disk) const;

    void heard_from(DiskState& disk, Caller channel);
    void grant_lease(DiskState& disk);

    /// Returns once every disk is either up or dead, or at the latest after a lease.
    Task<> await_settled(Deadline deadline = never);

    /// Returns once no disk can number a mutation without having this roster.
    Task<> await_roster(std::uint64_t generation);

    /// Once its lease has run out, it serves nothing until it has registered again.
    void end_session(DiskId id);

    /// Ends its session, and returns once its lease has run out.
    Task<> expel(DiskId id);

    /// Keeps new replicas off a disk that has just let one down.
    void shun(DiskId id);
    void order_drop(DiskId id, DropOrder order);

    /// Sends the request once, and waits for as long as the disk lives, up to `limit`.
    template <class Request>
    Task<Result<typename Request::Reply>> call(DiskId id, Request request, Duration limit) {
        const Deadline deadline = loop_.after(limit);
        const Caller channel = CO_TRY(co_await await_channel(id, deadline));
        Call<Request> call(channel, request);
        co_await await_answer(call, id, channel, deadline);
        co_return call.result();
    }

    /// For a request that may be repeated: it is sent again if the disk restarts in time.
    template <class Request>
    Task<Result<typename Request::Reply>> insist(DiskId id, Request request, Duration limit) {
        for (const Deadline deadline = loop_.after(limit);; co_await sleep_until(loop_.after(poll_period))) {
            auto reply = co_await call(id, request, deadline - loop_.now());
            if (!failed_with(reply, Errc::unavailable) || is_dead(id) || loop_.now() >= deadline) co_return reply;
        }
    }

private:
    static constexpr Duration poll_period = 50ms;

    Task<Result<Caller>> await_channel(DiskId id, Deadline deadline);
    Task<> await_answer(RawCall& call, DiskId id, const Caller& channel, Deadline deadline);

    Loop& loop_;
    Duration lease_;
    std::map<DiskId, DiskState> disks_;
};

}  // namespace gabion::master
