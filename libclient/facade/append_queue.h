#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "common/base/buffer.h"
#include "common/base/result.h"
#include "common/base/units.h"

namespace gabion::facade {

/// What became of one batch. Its records share it.
class Receipt {
public:
    void settle(Result<std::uint64_t> outcome);
    [[nodiscard]] bool ready() const { return ready_.load(std::memory_order_acquire); }

    /// The batch's offset.
    [[nodiscard]] const Result<std::uint64_t>& wait() const;

private:
    std::atomic<bool> ready_ = false;
    Result<std::uint64_t> outcome_;
    mutable std::mutex mutex_;
    mutable std::condition_variable settled_;
};

/// Gathers records from any threads into batches for one sender.
///
/// Batches are taken in order, and records join the last one until it is full or taken. That one is due at once if
/// nothing is in flight, and otherwise when it is worth a round trip of its own. So an idle appender adds no delay, and
/// a busy one wakes the sender once for each batch.
///
/// Each batch costs every replica a sync, so fewer are cheaper, but with only one or two the network and the disks
/// would take turns. A batch is therefore worth sending at about a third of what the callers keep outstanding.
class AppendQueue {
public:
    static constexpr std::size_t batch_size = 1 * MiB;
    static constexpr std::size_t least_worth_sending = 32 * KiB;
    static constexpr std::size_t max_in_flight = 8;
    static constexpr std::size_t max_memory = 32 * MiB;

    struct Batch {
        Buffer room;
        std::size_t size = 0;
        std::shared_ptr<Receipt> receipt = std::make_shared<Receipt>();

        [[nodiscard]] Buffer records() const { return room.slice(0, size); }
    };

    struct Place {
        std::shared_ptr<const Receipt> receipt;
        std::size_t position = 0;  ///< Of the record in its batch.
    };

    /// After `wake`, and after each `finish`, the sender must call `take` until it has nothing.
    AppendQueue(std::string path, std::function<void()> wake) : path_(std::move(path)), wake_(std::move(wake)) {}

    /// Blocks while `max_memory` is in use.
    Result<Place> add(ByteView record);

    /// Waits for every record added so far. Fails as the first batch failed, if any did.
    Result<> drain();

    std::optional<Batch> take();

    /// A failure also fails every batch that has not been taken, and every later `add`.
    void finish(const Batch& batch, Result<std::uint64_t> outcome);

    /// Fails once any batch has failed.
    [[nodiscard]] Result<> usable() const;

private:
    [[nodiscard]] bool due() const;
    [[nodiscard]] std::unexpected<Error> refusal() const;

    std::string path_;  ///< For messages.
    std::function<void()> wake_;
    mutable std::mutex mutex_;
    std::condition_variable freed_;
    std::deque<Batch> waiting_;
    std::deque<std::shared_ptr<Receipt>> in_flight_;
    std::size_t memory_ = 0;
    std::size_t outstanding_ = 0;  ///< Bytes of records.
    std::size_t window_ = 0;       ///< The most that has lately been outstanding.
    bool woken_ = false;
    std::optional<Error> failure_;
};

}  // namespace gabion::facade
