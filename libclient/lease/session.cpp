#include "libclient/lease/session.h"

namespace gabion::client {

Session::Session(Loop& loop, MasterLink& masters, const LeaseTerms& terms, Instant end, Listeners listeners)
    : loop_(loop), masters_(masters), terms_(terms), end_(end), listeners_(std::move(listeners)), tasks_(loop) {
    tasks_.spawn(send_changes(ChangeQueue::ordinary));
    tasks_.spawn(send_changes(ChangeQueue::prompt));
}

std::unexpected<Error> Session::lost() {
    return fail(Errc::lease_lost, "this client was out of touch with the cluster for longer than its lease");
}

std::unexpected<Error> Session::unanswered() { return fail(Errc::timed_out, "the masters did not answer in time"); }

void Session::lose() {
    if (!std::exchange(lost_, true)) listeners_.on_lost();
}

Task<Result<Outcome>> Session::submit(Change change, ChangeQueue queue, Deadline deadline, std::shared_ptr<void> kept) {
    if (lost_) co_return lost();
    const auto queued = std::make_shared<Queued>(TimedChange{loop_.wall_time(), std::move(change)}, std::move(kept));
    queues_.at(raw(queue)).changes.push_back(queued);
    queues_.at(raw(queue)).grown.notify();
    if (auto outcome = co_await queued->outcome.get(deadline)) co_return std::move(*outcome);
    if (!queued->sent) co_return unanswered();
    co_return fail(Errc::outcome_unknown, "the masters did not answer in time; the change may still take effect");
}

// No change is as large as half a batch.
std::vector<std::shared_ptr<Session::Queued>> Session::take_batch(Queue& queue) const {
    std::vector<std::shared_ptr<Queued>> batch;
    for (std::size_t bytes = 0;
         !queue.changes.empty() && batch.size() < ApplyChanges::max_changes && bytes < max_batch_bytes / 2;
         queue.changes.pop_front()) {
        const std::shared_ptr<Queued> queued = queue.changes.front().lock();
        if (queued && lost_) queued->outcome.set(lost());
        if (!queued || lost_) continue;
        queued->sent = true;
        bytes += encode(queued->change).size();
        batch.push_back(queued);
    }
    return batch;
}

Task<> Session::send_changes(ChangeQueue name) {
    Queue& queue = queues_.at(raw(name));
    for (ApplyChanges batch{.queue = name};; batch.changes.clear()) {
        while (queue.changes.empty()) co_await queue.grown.wait();
        const std::vector<std::shared_ptr<Queued>> waiting = take_batch(queue);
        if (waiting.empty()) continue;
        for (const auto& queued : waiting) batch.changes.push_back(std::move(queued->change));
        ++batch.sequence;
        Result<std::vector<Outcome>> outcomes = co_await call(batch, never);
        if (outcomes && outcomes->size() != waiting.size())
            outcomes = fail(Errc::malformed, "the master's answer is malformed");
        // The queue cannot go on past a batch whose fate is unknown.
        if (!outcomes) lose();
        for (std::size_t index = 0; index < waiting.size(); ++index) {
            if (!outcomes) {
                waiting[index]->outcome.set(
                    fail(Errc::outcome_unknown, "{}; the change may have taken effect", outcomes.error().message));
                continue;
            }
            Outcome& outcome = (*outcomes)[index];
            for (const InodeView& view : outcome.inodes) listeners_.on_changed(view);
            const bool brings_a_hold = std::holds_alternative<Make>(batch.changes[index].change);
            waiting[index]->outcome.set(outcome.error ? Result<Outcome>(std::unexpect, *outcome.error)
                                                      : std::move(outcome));
            // A new file must be taken over before the listener hears what the next changes did to it.
            if (brings_a_hold) co_await next_turn();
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
