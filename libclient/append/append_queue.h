#pragma once

#include <deque>

#include "libclient/io/chunk_io.h"
#include "libclient/io/layout.h"
#include "libclient/io/unreported.h"

namespace gabion::client {

/// Appends batches of records to one file, in order, exactly once, with many in flight.
///
/// Batches are numbered in one lane, and a chunk takes only the next. A batch that got no answer is put to the same
/// chunk until it says "at this offset" or "sealed without it". Only then does the queue move on to another chunk.
class AppendQueue {
public:
    using Completion = Later<Result<std::uint64_t>>;

    /// When a batch fails, so do all the others in the queue, and `on_failure` is called.
    AppendQueue(Context& context, ChunkIo& io, Layout& layout, Unreported& unreported, std::function<void()> on_failure)
        : context_(context),
          io_(io),
          layout_(layout),
          unreported_(unreported),
          on_failure_(std::move(on_failure)),
          tasks_(context.env.loop) {}

    Completion push(Buffer records, Semaphore::Permit credit);

    /// Returns once the batches pushed so far have ended. False if the deadline came first.
    Task<bool> drain(Deadline deadline);

    [[nodiscard]] bool idle() const { return batches_.empty(); }

    /// A client with an exclusive delegation may have the open chunk sealed in the master's log alone.
    void forget_open_chunk() { open_.reset(); }

private:
    struct Batch {
        Mutate request;
        Semaphore::Permit credit;
        Completion completion;
        std::unique_ptr<Call<Mutate>> call;
    };

    Task<> run();
    Task<Result<>> append_all();
    Task<Result<bool>> append_to_open_chunk();
    Task<Result<bool>> collect_receipts();
    void send(Batch& batch);
    void finish_first(Result<std::uint64_t> result);

    Context& context_;
    ChunkIo& io_;
    Layout& layout_;
    Unreported& unreported_;
    std::function<void()> on_failure_;
    Session::Lane lane_;
    std::deque<Batch> batches_;
    std::optional<Extent> open_;
    ChunkIo::Place place_;  ///< Set while every batch in the queue has been sent there.
    bool running_ = false;
    std::uint64_t finished_ = 0;

    Signal progressed_;
    TaskGroup tasks_;
};

}  // namespace gabion::client
