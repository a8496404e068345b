#include "libclient/lease/session.h"

namespace gabion::client {

Session::Session(Loop& loop, MasterLink& masters, ClientId id, Instant end, Listeners listeners)
    : loop_(loop), masters_(masters), id_(id), end_(end), listeners_(std::move(listeners)), tasks_(loop) {
    tasks_.spawn(send_changes());
}

std::unexpected<Error> Session::lost() {
    return fail(Errc::lease_lost, "this client was out of touch with the cluster for longer than its lease");
}

void Session::lose() {
    if (!std::exchange(lost_, true)) listeners_.on_lost();
}

Task<Result<Outcome>> Session::submit(Change change, Deadline deadline) {
    const auto queued = std::make_shared<Queued>(std::move(change));
    queue_.push_back(queued);
    queued_.notify();
    if (auto outcome = co_await queued->outcome.get(deadline)) co_return std::move(*outcome);
    if (!queued->sent) co_return fail(Errc::timed_out, "the masters did not answer in time");
    co_return fail(Errc::outcome_unknown, "the masters did not answer in time; the change may still take effect");
}

Task<> Session::send_changes() {
    for (ApplyChanges batch;; batch.changes.clear()) {
        while (queue_.empty()) co_await queued_.wait();
        std::vector<std::shared_ptr<Queued>> waiting;
        for (; !queue_.empty() && waiting.size() < ApplyChanges::max_changes; queue_.pop_front()) {
            const std::shared_ptr<Queued> queued = queue_.front().lock();
            if (!queued) continue;
            if (lost_) {
                queued->outcome.set(lost());
                continue;
            }
            queued->sent = true;
            batch.changes.push_back(std::move(queued->change));
            waiting.push_back(queued);
        }
        if (waiting.empty()) continue;
        ++batch.sequence;
        Result<std::vector<Outcome>> outcomes = co_await call(batch, never);
        if (outcomes && outcomes->size() != waiting.size())
            outcomes = fail(Errc::malformed, "the master's answer is malformed");
        // The stream cannot go on past a batch whose fate is unknown.
        if (!outcomes) lose();
        for (std::size_t index = 0; index < waiting.size(); ++index) {
            if (!outcomes) {
                waiting[index]->outcome.set(
                    fail(Errc::outcome_unknown, "{}; the change may have taken effect", outcomes.error().message));
                continue;
            }
            Outcome& outcome = (*outcomes)[index];
            for (const InodeView& view : outcome.inodes) listeners_.on_changed(view);
            waiting[index]->outcome.set(outcome.error ? Result<Outcome>(std::unexpect, *outcome.error)
                                                      : std::move(outcome));
        }
    }
}

Session::Lane Session::take_lane() {
    if (spare_lanes_.empty()) return {.id = lanes_made_++};
    const Lane lane = spare_lanes_.back();
    spare_lanes_.pop_back();
    return lane;
}

}  // namespace gabion::client
