#include "libclient/append/append_queue.h"

#include "common/base/checksum.h"

namespace gabion::client {

AppendQueue::Completion AppendQueue::push(Buffer records, Semaphore::Permit credit) {
    if (!std::exchange(running_, true)) {
        lane_ = io_.session().take_lane();
        tasks_.spawn(run());
    }
    const std::uint32_t checksum = crc32c(records.span());
    Batch& batch = batches_.emplace_back(
        Mutate{.stamp = {lane_.id, lane_.next++}, .checksum = checksum, .payload = std::move(records)},
        std::move(credit));
    if (place_) send(batch);
    return batch.completion;
}

void AppendQueue::send(Batch& batch) {
    batch.request.stamp.confirmed = batches_.front().request.stamp.number;
    batch.call = io_.send(place_, batch.request);
}

Task<bool> AppendQueue::drain(Deadline deadline) {
    const std::uint64_t target = finished_ + batches_.size();
    co_return co_await progressed_.until([&] { return finished_ >= target; }, deadline);
}

void AppendQueue::finish_first(Result<std::uint64_t> result) {
    batches_.front().completion.set(std::move(result));
    batches_.pop_front();
    ++finished_;
    progressed_.notify();
}

Task<> AppendQueue::run() {
    if (const Result<> appended = co_await append_all(); !appended) {
        on_failure_();
        open_.reset();
        while (!batches_.empty()) {
            // Only a batch that is still waiting for some chunk's answer can have landed.
            const bool is_open = batches_.front().call != nullptr;
            finish_first(is_open ? fail(Errc::outcome_unknown, "{}; the record is in the file once or not at all",
                                        appended.error().message)
                                 : std::unexpected(appended.error()));
        }
    }
    io_.session().return_lane(lane_);
    running_ = false;
}

Task<Result<>> AppendQueue::append_all() {
    for (ChunkId refused_by{}; !batches_.empty();) {
        if (!open_) open_ = CO_TRY(co_await layout_.for_append(refused_by));
        if (batches_.front().request.payload.size() > open_->length)
            co_return fail(Errc::too_large, "the record is larger than a chunk");
        if (CO_TRY(co_await append_to_open_chunk())) continue;
        context_.env.log.probe("appender moved to the next chunk");
        for (Batch& batch : batches_) batch.call.reset();
        refused_by = std::exchange(open_, {})->chunk;
    }
    co_return {};
}

// False if the chunk is sealed without the first batch, and so without any behind it.
Task<Result<bool>> AppendQueue::append_to_open_chunk() {
    std::uint64_t failed_version = 0;
    for (int failures = 0;; co_await io_.back_off(++failures, never)) {
        const Result<ChunkIo::Place> place = co_await io_.locate_primary(open_->chunk, failed_version);
        // A chunk is collected only after this client has confirmed that it awaits nothing that landed there.
        if (failed_with(place, Errc::not_found)) co_return false;
        place_ = CO_TRY(place);
        const std::uint64_t finished_before = finished_;
        for (Batch& batch : batches_) send(batch);
        const Result<bool> outcome = co_await collect_receipts();
        failed_version = std::exchange(place_, {})->version;
        if (outcome) co_return outcome;
        if (finished_ > finished_before) failures = 0;
        context_.env.log.probe("append sent again");
    }
}

Task<Result<bool>> AppendQueue::collect_receipts() {
    while (!batches_.empty()) {
        const Batch& batch = batches_.front();
        const std::size_t size = batch.request.payload.size();
        const Receipt receipt = CO_TRY(co_await io_.await_receipt(*batch.call, place_, size));
        if (receipt.verdict != Verdict::landed) co_return false;
        unreported_.note_landing(*open_, receipt.offset + size);
        unreported_.modified = context_.env.loop.wall_time();
        finish_first(open_->offset + receipt.offset);
    }
    co_return true;
}

}  // namespace gabion::client
