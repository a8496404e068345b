#include "tests/sim/harness/actor.h"

namespace gabion::sim {

Task<> Actor::connect(SimCluster& cluster) {
    while (!core_) {
        auto core = co_await call({"connect"}, [&](Deadline deadline) { return cluster.connect(process_, deadline); });
        if (core) core_ = std::move(*core);
    }
    kernel_.emplace(stage_, process_, *core_);
}

Task<> Actor::disconnect() {
    if (!co_await call({"disconnect"}, [&](Deadline deadline) { return core_->disconnect(deadline); }))
        stage_.note_lapse(process_.name());
    core_.reset();
}

Task<> Actor::sync() {
    Call synced;
    const Result<> outcome = co_await call({"sync", &synced}, [&](Deadline deadline) { return core_->sync(deadline); });
    stage_.lapses().saw_sync(number_, synced, outcome);
}

Task<> Actor::rest(Duration longest) {
    if (!stage_.stopping()) co_await stage_.rest_until(process_.loop().after(dice().between(10ms, longest)));
}

Task<> Actor::rest_now_and_then() {
    if (dice().one_in(5)) co_await rest();
}

Actor::Terms Actor::draw_terms(const Request& request) {
    const Loop& loop = process_.loop();
    Terms terms{.deadline = loop.after(request.wait.value_or(1min))};
    if (troubled() && !request.patient && stage_.plan().faults.contains(Fault::deadline) && dice().one_in(8)) {
        const Deadline soon = loop.after(dice().skewed(1, 20'000) * 100us);
        (dice().one_in(2) ? terms.deadline : terms.cancellation) = soon;
    }
    return terms;
}

bool Actor::may_fail_with(Errc code) const {
    if (!troubled()) return false;
    if (code == Errc::no_space) return stage_.plan().faults.contains(Fault::full);
    return code == Errc::timed_out || code == Errc::outcome_unknown || code == Errc::lease_lost;
}

void Actor::judge(const Request& request, const Terms& terms, const Error* error) {
    Call& call = *request.call;
    const auto object = [&](std::string_view flaw) {
        stage_.object(fmt::format("{}: {} during {} {}", process_.name(), request.what, to_text(call), flaw));
    };
    const bool expected = error != nullptr && request.expected && request.expected(error->code);
    std::string_view outcome = "ok";
    if (error == nullptr) {
        call.effect = Effect::happened;
    } else {
        call.effect = error->code == Errc::timed_out ? Effect::none : Effect::unknown;
        outcome = expected ? "refused" : "failed";
        if (!expected && !may_fail_with(error->code)) object("failed: " + error->message);
    }
    process_.say(fmt::format("< {}: {}", request.what, error == nullptr ? "ok" : error->message));
    stage_.world().trace().probe(process_.name(),
                                 fmt::format("call {} {}", request.what.substr(0, request.what.find(' ')), outcome));

    if (part_ == Part::worker && !troubled() && !request.wait && call.end - call.start > Plan::longest_stall) {
        object("stalled for too long");
    }
    if (!stage_.plan().harasses_clients() && process_.loop().now() > terms.deadline + 1s)
        object("overran its deadline");
}

}  // namespace gabion::sim
