#include "common/runtime/real/file_queue.h"

#include <liburing.h>
#include <sys/uio.h>

#include <deque>

namespace gabion {
namespace {

using Kind = FileOperation::Kind;

std::span<std::byte> rest_of(const FileOperation& operation) {
    return operation.data.span().subspan(operation.transferred);
}

int write_flags(const FileOperation& operation) { return operation.kind == Kind::synced_write ? RWF_DSYNC : 0; }

/// Takes in what one system call returned: a count, or a negated errno. Yields whether the operation is over.
bool advance(FileOperation& operation, std::int64_t result) {
    if (result == -EINTR) return false;
    if (result < 0) {
        operation.error = static_cast<int>(-result);
        return true;
    }
    operation.transferred += static_cast<std::size_t>(result);
    if (operation.transferred == operation.data.size()) return true;
    if (operation.kind == Kind::read) return result == 0 || operation.transferred % block_size != 0;
    if (result == 0) operation.error = EIO;
    return result == 0;
}

class WorkerQueue final : public FileQueue {
public:
    explicit WorkerQueue(EventLoop& loop) : loop_(loop) {}

    Task<FileOperation> perform(FileOperation operation) override {
        return loop_.compute([operation = std::move(operation)]() mutable {
            for (bool over = false; !over;) {
                const ssize_t result = call(operation);
                over = advance(operation, result < 0 ? -errno : result);
            }
            return std::move(operation);
        });
    }

private:
    static ssize_t call(const FileOperation& operation) {
        const int file = operation.file->get();
        if (operation.kind == Kind::sync) return ::fdatasync(file);
        const iovec rest{rest_of(operation).data(), rest_of(operation).size()};
        const auto offset = static_cast<off_t>(operation.offset + operation.transferred);
        if (operation.kind == Kind::read) return ::preadv(file, &rest, 1, offset);
        return ::pwritev2(file, &rest, 1, offset, write_flags(operation));
    }

    EventLoop& loop_;
};

class RingQueue final : public FileQueue {
public:
    static constexpr unsigned depth = 256;

    RingQueue(EventLoop& loop, const io_uring& ring)
        : loop_(loop), ring_(ring), watch_(std::in_place, loop, ring.ring_fd), tasks_(loop.loop()) {
        tasks_.spawn(submit_each_turn());
        tasks_.spawn(reap_when_ready());
    }

    ~RingQueue() override {
        tasks_.cancel();
        watch_.reset();
        while (!waiting_.empty() || in_ring_ > 0) {
            fill_ring();
            io_uring_submit_and_wait(&ring_, 1);
            reap();
        }
        io_uring_queue_exit(&ring_);
    }

    Task<FileOperation> perform(FileOperation operation) override {
        const Later<FileOperation> outcome;
        waiting_.push_back(std::make_unique<Request>(std::move(operation), outcome));
        submittable_.notify();
        co_return *co_await outcome.get(never);
    }

private:
    struct Request {
        FileOperation operation;
        Later<FileOperation> outcome;
    };

    [[nodiscard]] bool can_fill() const { return !waiting_.empty() && in_ring_ < depth; }

    void fill_ring() {
        for (; can_fill(); ++in_ring_, waiting_.pop_front()) {
            io_uring_sqe* entry = io_uring_get_sqe(&ring_);
            prepare(entry, waiting_.front()->operation);
            io_uring_sqe_set_data(entry, waiting_.front().release());
        }
    }

    static void prepare(io_uring_sqe* entry, const FileOperation& operation) {
        const int file = operation.file->get();
        const std::span<std::byte> rest = rest_of(operation);
        const auto size = static_cast<unsigned>(rest.size());
        const std::uint64_t offset = operation.offset + operation.transferred;
        if (operation.kind == Kind::sync) {
            io_uring_prep_fsync(entry, file, IORING_FSYNC_DATASYNC);
        } else if (operation.kind == Kind::read) {
            io_uring_prep_read(entry, file, rest.data(), size, offset);
        } else {
            io_uring_prep_write(entry, file, rest.data(), size, offset);
            entry->rw_flags = write_flags(operation);
        }
    }

    void reap() {
        for (io_uring_cqe* completion = nullptr; io_uring_peek_cqe(&ring_, &completion) == 0; --in_ring_) {
            std::unique_ptr<Request> request(static_cast<Request*>(io_uring_cqe_get_data(completion)));
            if (advance(request->operation, completion->res)) {
                request->outcome.set(std::move(request->operation));
            } else {
                waiting_.push_front(std::move(request));
            }
            io_uring_cqe_seen(&ring_, completion);
        }
        if (can_fill()) submittable_.notify();
    }

    Task<> submit_each_turn() {
        for (;;) {
            while (!can_fill()) co_await submittable_.wait();
            co_await loop_.end_of_turn();
            fill_ring();
            // A kernel that is short of memory leaves entries in the ring.
            while (io_uring_submit(&ring_), io_uring_sq_ready(&ring_) > 0)
                co_await sleep_until(loop_.loop().after(1ms));
        }
    }

    Task<> reap_when_ready() {
        for (;;) {
            co_await watch_->readable();
            reap();
        }
    }

    EventLoop& loop_;
    io_uring ring_;
    std::deque<std::unique_ptr<Request>> waiting_;
    unsigned in_ring_ = 0;  ///< Requests that the ring owns. At most `depth`, so neither of its queues overflows.
    Signal submittable_;
    std::optional<ReadWatch> watch_;
    TaskGroup tasks_;
};

}  // namespace

std::unique_ptr<FileQueue> make_file_queue(EventLoop& loop) {
    io_uring ring{};
    // Kernels that predate plain reads and writes on a ring refuse this flag too.
    if (io_uring_queue_init(RingQueue::depth, &ring, IORING_SETUP_CLAMP) < 0)
        return std::make_unique<WorkerQueue>(loop);
    return std::make_unique<RingQueue>(loop, ring);
}

}  // namespace gabion
