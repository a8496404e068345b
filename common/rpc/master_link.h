#pragma once

#include <deque>

#include "common/config/settings.h"
#include "common/rpc/service.h"
#include "common/wire/client_messages.h"

namespace gabion {

/// A client's or a disk's way to whichever master leads.
///
/// A request may rightly take long, so silence alone proves nothing. While one waits, the masters are asked who leads,
/// and it is sent again only when the answer changes or its connection is lost.
class MasterLink {
public:
    /// `dispatch` takes the requests that masters send back.
    MasterLink(const Env& env, const ClusterSettings& cluster, Channel::Dispatch dispatch = {});

    /// Fails with Errc::timed_out at the deadline, by when the request may or may not have been carried out.
    template <class Request>
    Task<Result<typename Request::Reply>> call(Request request, Deadline deadline) {
        for (;;) {
            auto reply = co_await call_once(request, deadline);
            if (!failed_with(reply, Errc::not_leader)) co_return reply;
        }
    }

    /// The same, but fails with Errc::not_leader where `call` would send the request again.
    template <class Request>
    Task<Result<typename Request::Reply>> call_once(const Request& request, Deadline deadline) {
        const std::shared_ptr<Channel> leader = CO_TRY(co_await find_leader(deadline));
        Call<Request> call(leader, request);
        CO_TRY(co_await await_answer(call, leader, deadline));
        auto reply = call.result();
        if (reply || !(leader->failure() || is_refusal(reply.error().code))) co_return reply;
        if (leader_ == leader) leader_.reset();
        co_await sleep_until(std::min(deadline, env_.loop.after(retry_pause)));
        co_return fail(Errc::not_leader, "{}", reply.error().message);
    }

    /// What was last heard of each master.
    struct Contact {
        MasterAddress master;
        bool answers = false;
    };
    [[nodiscard]] std::vector<Contact> contacts() const;

private:
    static constexpr Duration retry_pause = 20ms;

    struct Master {
        MasterAddress settings;
        std::optional<Error> trouble;  ///< Why it is not known to lead.
        bool asking = false;
        Instant asked;
    };

    static bool is_refusal(Errc code) { return code == Errc::not_leader || code == Errc::unavailable; }
    Task<Result<std::shared_ptr<Channel>>> find_leader(Deadline deadline);
    Task<Result<>> await_answer(RawCall& call, const std::shared_ptr<Channel>& leader, Deadline deadline);
    void survey();
    void begin_asking(Master& master, Duration period);
    Task<> ask(Master& master);
    void learn(const std::vector<MasterAddress>& masters, bool is_current);
    [[nodiscard]] std::string troubles() const;

    Env env_;
    ClusterId cluster_;
    std::deque<Master> masters_;
    ChannelPool channels_;
    std::shared_ptr<Channel> leader_;
    std::uint64_t leader_term_ = 0;
    Signal surveyed_;
    TaskGroup tasks_;
};

}  // namespace gabion
