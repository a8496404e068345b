#pragma once

#include <deque>

#include "common/rpc/master_link.h"
#include "common/wire/data_messages.h"

namespace gabion::client {

/// One client lease, with its queues of changes and its lanes. Once it is lost, nothing done under it can be done
/// again.
class Session {
public:
    struct Lane {
        std::uint32_t id = 0;
        std::uint64_t next = 0;
    };

    struct Listeners {
        std::function<void()> on_lost;
        std::function<void(const InodeView&)> on_changed;  ///< For each inode that a queue changes, in order.
    };

    Session(Loop& loop, MasterLink& masters, const LeaseTerms& terms, Instant end, Listeners listeners);

    [[nodiscard]] ClientId id() const { return terms_.client; }
    [[nodiscard]] std::uint64_t chunk_size() const { return terms_.chunk_size; }
    [[nodiscard]] std::uint32_t default_copies() const { return terms_.copies; }
    [[nodiscard]] const Limits& limits() const { return terms_.limits; }

    /// The largest file that may go in a pack.
    [[nodiscard]] std::uint64_t packed_limit() const { return std::min(max_packed_size, chunk_size() / 4); }

    /// Until when no master will give this client's delegations to another.
    [[nodiscard]] Instant end() const { return lost_ ? Instant::min() : end_; }
    [[nodiscard]] bool is_valid() const { return loop_.now() < end(); }
    [[nodiscard]] bool is_lost() const { return lost_; }
    void extend(Instant end) { end_ = end; }
    void lose();

    /// Asks the leading master in this client's name, and again for as long as it says "not yet".
    template <class Request>
    Task<Result<typename Request::Reply>> call(Request request, Deadline deadline) {
        if constexpr (requires { request.client; }) request.client = terms_.client;
        while (!lost_) {
            auto reply = co_await masters_.call(request, deadline);
            if (failed_with(reply, Errc::lease_lost)) lose();
            if (!failed_with(reply, Errc::stale)) co_return reply;
            co_await sleep_until(std::min(deadline, loop_.after(retry_pause)));
            if (loop_.now() >= deadline) co_return fail(Errc::timed_out, "{}", reply.error().message);
        }
        co_return lost();
    }

    /// Has the masters make a change. Errc::lease_lost and Errc::timed_out mean that it was never sent.
    /// `kept` is kept until the outcome is known, even if the caller has gone by then.
    Task<Result<Outcome>> submit(Change change, ChangeQueue queue, Deadline deadline, std::shared_ptr<void> kept = {});

    /// Lanes are reused, so that a chunk keeps track of no more of them than this client has had busy at once.
    Lane take_lane();
    void return_lane(Lane lane) { spare_lanes_.push_back(lane); }

    static std::unexpected<Error> lost();
    static std::unexpected<Error> unanswered();

private:
    static constexpr Duration retry_pause = 100ms;

    struct Queued {
        TimedChange change;
        std::shared_ptr<void> kept;
        Later<Result<Outcome>> outcome;
        bool sent = false;
    };

    struct Queue {
        std::deque<std::weak_ptr<Queued>> changes;  ///< One whose caller has gone before it was sent is skipped.
        Signal grown;
    };

    std::vector<std::shared_ptr<Queued>> take_batch(Queue& queue) const;
    Task<> send_changes(ChangeQueue name);

    Loop& loop_;
    MasterLink& masters_;
    LeaseTerms terms_;
    Instant end_;
    bool lost_ = false;
    Listeners listeners_;
    std::array<Queue, 2> queues_;
    std::vector<Lane> spare_lanes_;
    std::uint32_t lanes_made_ = 0;
    TaskGroup tasks_;
};

}  // namespace gabion::client
