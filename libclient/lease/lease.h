#pragma once

#include "libclient/lease/session.h"

namespace gabion::client {

/// Keeps the client under a lease: renews its session, and begins another when the masters say that it has ended.
/// A lease that only runs out here suspends the client, since the masters may have been down themselves.
class Lease {
public:
    Lease(const Env& env, MasterLink& masters, std::string label, Session::Listeners listeners);

    /// Begins the first session.
    Task<Result<>> start(Deadline deadline);
    Task<Result<>> stop(Deadline deadline);

    /// Those of the client's key, which never change. Known once it has started.
    [[nodiscard]] const Limits& limits() const { return session_->limits(); }

    /// The session, once it is valid.
    Task<Result<std::shared_ptr<Session>>> session(Deadline deadline);

    /// Returns once a session that is known to be lost has been replaced, or the masters have refused that.
    Task<Result<>> await_successor(Deadline deadline);

    /// For a request that needs no particular session, and may be repeated.
    template <class Request>
    Task<Result<typename Request::Reply>> call(Request request, Deadline deadline) {
        for (;;) {
            const std::shared_ptr<Session> current = CO_TRY(co_await session(deadline));
            auto reply = co_await current->call(request, deadline);
            if (!failed_with(reply, Errc::lease_lost)) co_return reply;
        }
    }

    /// Has the master recall what is in the way. No other change waits meanwhile.
    Task<Result<>> make_way(Obstacle obstacle, Deadline deadline);

private:
    Task<Result<>> begin(Deadline deadline);
    Task<> keep();

    Env env_;
    MasterLink& masters_;
    std::string label_;
    Session::Listeners listeners_;
    std::shared_ptr<Session> session_;
    Duration length_{};
    std::optional<Error> refusal_;
    Signal renewed_;
    Signal lost_;
    TaskGroup tasks_;
};

}  // namespace gabion::client
