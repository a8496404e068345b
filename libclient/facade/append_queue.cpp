#include "libclient/facade/append_queue.h"

#include <vector>

#include "common/wire/files.h"

namespace gabion::facade {

void Receipt::settle(Result<std::uint64_t> outcome) {
    {
        const std::lock_guard lock(mutex_);
        outcome_ = std::move(outcome);
        ready_.store(true, std::memory_order_release);
    }
    settled_.notify_all();
}

const Result<std::uint64_t>& Receipt::wait() const {
    if (!ready()) {
        std::unique_lock lock(mutex_);
        settled_.wait(lock, [this] { return ready(); });
    }
    return outcome_;
}

Result<AppendQueue::Place> AppendQueue::add(ByteView record) {
    if (record.empty()) return fail(Errc::invalid_argument, "{}: a record must not be empty", path_);
    if (record.size() > max_record_size) {
        return fail(Errc::too_large, "{}: a record of {} bytes is over the limit of 16 MiB", path_, record.size());
    }
    // A record that fills a batch is copied first, so that the sender never waits long for the lock.
    const Buffer alone = record.size() >= batch_size ? Buffer::copy_of(record) : Buffer();

    std::unique_lock lock(mutex_);
    freed_.wait(lock, [this] { return memory_ < max_memory || failure_; });
    if (failure_) return refusal();
    if (waiting_.empty() || waiting_.back().room.size() - waiting_.back().size < record.size()) {
        waiting_.push_back({.room = alone.empty() ? Buffer::allocate(batch_size) : alone});
        memory_ += waiting_.back().room.size();
    }
    Batch& batch = waiting_.back();
    Place place{batch.receipt, batch.size};
    if (alone.empty()) batch.room.fill(batch.size, record);
    batch.size += record.size();
    outstanding_ += record.size();
    window_ = std::max(window_, outstanding_);

    if (!woken_ && due()) {
        woken_ = true;
        lock.unlock();
        wake_();
    }
    return place;
}

Result<> AppendQueue::drain() {
    std::unique_lock lock(mutex_);
    std::vector<std::shared_ptr<Receipt>> receipts(in_flight_.begin(), in_flight_.end());
    for (const Batch& batch : waiting_) receipts.push_back(batch.receipt);
    const std::optional<Error> earlier_failure = failure_;
    lock.unlock();

    for (const auto& receipt : receipts) std::ignore = receipt->wait();
    if (earlier_failure) return std::unexpected(*earlier_failure);
    for (const auto& receipt : receipts) TRY(receipt->wait());
    return {};
}

std::optional<AppendQueue::Batch> AppendQueue::take() {
    const std::lock_guard lock(mutex_);
    if (!due()) {
        woken_ = false;
        return std::nullopt;
    }
    Batch batch = std::move(waiting_.front());
    waiting_.pop_front();
    in_flight_.push_back(batch.receipt);
    return batch;
}

void AppendQueue::finish(const Batch& batch, Result<std::uint64_t> outcome) {
    {
        const std::lock_guard lock(mutex_);
        std::erase(in_flight_, batch.receipt);
        memory_ -= batch.room.size();
        window_ = std::max(outstanding_, window_ - (window_ / 16));
        outstanding_ -= batch.size;
        if (!outcome && !failure_) {
            failure_ = outcome.error();
            for (; !waiting_.empty(); waiting_.pop_front()) waiting_.front().receipt->settle(refusal());
        }
    }
    batch.receipt->settle(std::move(outcome));
    freed_.notify_all();
}

Result<> AppendQueue::usable() const {
    const std::lock_guard lock(mutex_);
    if (failure_) return refusal();
    return {};
}

bool AppendQueue::due() const {
    if (waiting_.empty() || in_flight_.size() >= max_in_flight) return false;
    return in_flight_.empty() || waiting_.size() > 1 ||
           waiting_.front().size >= std::clamp(window_ * 5 / 16, least_worth_sending, batch_size / 2);
}

std::unexpected<Error> AppendQueue::refusal() const {
    return fail(Errc::closed, "the record was not sent, because an earlier one failed: {}", failure_->message);
}

}  // namespace gabion::facade
