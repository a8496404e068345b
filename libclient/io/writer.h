#pragma once

#include <list>

#include "libclient/io/chunk_io.h"
#include "libclient/io/layout.h"
#include "libclient/io/unreported.h"

namespace gabion::client {

/// Carries one file's writes to its chunks, many at a time, and those that overlap in order.
/// It never gives a write up while its outcome is open, because it could then land after a later one.
class Writer {
public:
    using Completion = Later<Result<>>;

    /// `on_failure` hears of each write that does not land, unless its caller was waiting for it.
    Writer(Context& context, ChunkIo& io, Layout& layout, Unreported& unreported,
           std::function<void(const Error&)> on_failure)
        : context_(context),
          io_(io),
          layout_(layout),
          unreported_(unreported),
          on_failure_(std::move(on_failure)),
          tasks_(context.env.loop) {}

    /// Takes at most one piece. Small writes that follow on from each other are held back briefly, and go as one.
    void write_behind(std::uint64_t offset, Buffer data, Semaphore::Permit credit);
    Completion write_through(std::uint64_t offset, Buffer data, Semaphore::Permit credit);

    /// For a file that is empty. If what is written next is small, starts at zero and is drained before more follows,
    /// it is given to `packer`, and so needs no chunk of its own.
    using Packer = std::function<Task<Result<>>(Buffer)>;
    void offer_packer(Packer packer) { packer_ = std::move(packer); }

    /// Returns once the writes taken so far that touch the range have ended. False if the deadline came first.
    Task<bool> drain(Deadline deadline, std::uint64_t offset = 0, std::uint64_t end = max_file_size);

    /// Makes a hole of that range, as far as the file reaches. No write may be under way, or start.
    Task<Result<>> erase(std::uint64_t offset, std::uint64_t end);

    [[nodiscard]] bool idle() const { return pieces_.empty() && !erasing_; }

private:
    struct Piece {
        std::uint64_t number = 0;
        std::uint64_t offset = 0;
        std::uint64_t size = 0;
        Buffer bytes;  ///< May be larger than `size` while it gathers.
        std::vector<Semaphore::Permit> credit;
        std::optional<Completion> completion;
        Packer packer;

        [[nodiscard]] bool overlaps(std::uint64_t begin, std::uint64_t end) const {
            return packer || (offset < end && begin < offset + size);
        }
    };
    using Pieces = std::list<Piece>;

    Piece& add(std::uint64_t offset, Buffer data, Semaphore::Permit credit);
    bool gather(std::uint64_t offset, const Buffer& data);
    void release_gathered();
    Task<> release_soon();
    void start_ready();
    Task<> carry(Pieces::iterator piece);
    Task<Result<>> write(std::uint64_t offset, Buffer data);

    Task<> await_none_mapped();

    Context& context_;
    ChunkIo& io_;
    Layout& layout_;
    Unreported& unreported_;
    std::function<void(const Error&)> on_failure_;
    Packer packer_;
    Pieces pieces_;  ///< Those under way, then those that wait.
    Pieces::iterator first_waiting_ = pieces_.end();
    std::uint64_t last_number_ = 0;
    std::size_t under_way_ = 0;
    std::size_t mapped_ = 0;
    bool gathering_ = false;  ///< The last piece is being held back.
    bool timer_running_ = false;
    bool erasing_ = false;
    Signal progressed_;
    TaskGroup tasks_;
};

}  // namespace gabion::client
