#include "libclient/lease/lease.h"

namespace gabion::client {
namespace {

constexpr int renewals_per_lease = 8;

}  // namespace

Lease::Lease(const Env& env, MasterLink& masters, std::string label, Session::Listeners listeners)
    : env_(env), masters_(masters), label_(std::move(label)), listeners_(std::move(listeners)), tasks_(env.loop) {}

Task<Result<>> Lease::start(Deadline deadline) {
    CO_TRY(co_await begin(deadline));
    tasks_.spawn(keep());
    co_return {};
}

Task<Result<>> Lease::stop(Deadline deadline) {
    tasks_.cancel();
    refusal_ = {Errc::closed, "the client has disconnected"};
    const Result<Done> ended = co_await session_->call(EndLease{}, deadline);
    session_->lose();
    renewed_.notify();
    if (!ended && ended.error().code != Errc::lease_lost) co_return std::unexpected(ended.error());
    co_return {};
}

Task<Result<>> Lease::begin(Deadline deadline) {
    const Instant asked = env_.loop.now();
    const LeaseTerms terms =
        CO_TRY(co_await masters_.call(BeginLease{label_, session_ ? session_->id() : ClientId{}}, deadline));
    length_ = terms.length;
    const auto on_lost = [this] {
        lost_.notify();
        listeners_.on_lost();
    };
    session_ = std::make_shared<Session>(env_.loop, masters_, terms, asked + length_,
                                         Session::Listeners{on_lost, listeners_.on_changed});
    co_return {};
}

Task<> Lease::keep() {
    for (;; renewed_.notify()) {
        if (!session_->is_lost()) co_await lost_.wait(session_->end() - length_ + (length_ / renewals_per_lease));
        Result<> kept;
        if (session_->is_lost()) {
            env_.log.probe("client began a new lease");
            kept = co_await begin(never);
            if (kept) env_.log.warning("this client's lease had ended, and it has begun another");
        } else {
            const Instant asked = env_.loop.now();
            const Result<LeaseTerms> terms = co_await session_->call(RenewLease{}, never);
            if (terms) session_->extend(asked + (length_ = terms->length));
            if (!terms && !session_->is_lost()) kept = std::unexpected(terms.error());
        }
        if (failed_with(kept, Errc::permission_denied) && !refusal_) env_.log.error("{}", kept.error().message);
        refusal_ = kept ? std::nullopt : std::optional(kept.error());
        if (!kept) co_await sleep_until(env_.loop.after(length_ / renewals_per_lease));
    }
}

Task<Result<std::shared_ptr<Session>>> Lease::session(Deadline deadline) {
    while (!session_->is_valid()) {
        if (refusal_) co_return std::unexpected(*refusal_);
        if (!co_await renewed_.wait(deadline))
            co_return fail(Errc::timed_out, "no master leads the cluster, or none can be reached");
    }
    co_return session_;
}

Task<Result<>> Lease::await_successor(Deadline deadline) {
    if (!co_await renewed_.until([this] { return !session_->is_lost() || refusal_; }, deadline))
        co_return Session::unanswered();
    co_return {};
}

Task<Result<>> Lease::make_way(Obstacle obstacle, Deadline deadline) {
    CO_TRY(in_context("waiting for another client to give the file up",
                      co_await call(MakeWay{.obstacle = obstacle}, deadline)));
    co_return {};
}

}  // namespace gabion::client
