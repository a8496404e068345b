#pragma once

#include <deque>

#include "common/rpc/master_link.h"
#include "common/wire/data_messages.h"

namespace gabion::client {

/// One client lease, with its change stream and its lanes. Once it is lost, nothing done under it can be done again.
class Session {
public:
    struct Lane {
        std::uint32_t id = 0;
        std::uint64_t next = 0;
    };

    struct Listeners {
        std::function<void()> on_lost;
        std::function<void(const InodeView&)> on_changed;  ///< For each inode that the stream changes, in order.
    };

    Session(Loop& loop, MasterLink& masters, ClientId id, Instant end, Listeners listeners);

    /// Until when no master will give this client's delegations to another.
    [[nodiscard]] Instant end() const { return lost_ ? Instant::min() : end_; }
    [[nodiscard]] bool is_valid() const { return loop_.now() < end(); }
    [[nodiscard]] bool is_lost() const { return lost_; }
    void extend(Instant end) { end_ = end; }
    void lose();

    /// Asks the leading master in this client's name, and again for as long as it says "not yet".
    template <class Request>
    Task<Result<typename Request::Reply>> call(Request request, Deadline deadline) {
        if constexpr (requires { request.client; }) request.client = id_;
        while (!lost_) {
            auto reply = co_await masters_.call(request, deadline);
            if (failed_with(reply, Errc::lease_lost)) lose();
            if (!failed_with(reply, Errc::stale)) co_return reply;
            co_await sleep_until(std::min(deadline, loop_.after(retry_pause)));
            if (loop_.now() >= deadline) co_return fail(Errc::timed_out, "{}", reply.error().message);
        }
        co_return lost();
    }

    /// Sends a change down the stream. Errc::lease_lost and Errc::timed_out mean that it was never sent.
    Task<Result<Outcome>> submit(Change change, Deadline deadline);

    /// Lanes are reused, so that a chunk keeps track of no more of them than this client has had busy at once.
    Lane take_lane();
    void return_lane(Lane lane) { spare_lanes_.push_back(lane); }

    static std::unexpected<Error> lost();

private:
    static constexpr Duration retry_pause = 100ms;

    struct Queued {
        Change change;
        Later<Result<Outcome>> outcome;
        bool sent = false;
    };

    Task<> send_changes();

    Loop& loop_;
    MasterLink& masters_;
    ClientId id_;
    Instant end_;
    bool lost_ = false;
    Listeners listeners_;
    std::deque<std::weak_ptr<Queued>> queue_;  ///< A change whose caller has gone before it was sent is skipped.
    Signal queued_;
    std::vector<Lane> spare_lanes_;
    std::uint32_t lanes_made_ = 0;
    TaskGroup tasks_;
};

}  // namespace gabion::client
