#pragma once

#include <deque>

#include "libclient/io/chunk_io.h"

namespace gabion::client {

/// One session's change stream, and its pack.
///
/// Changes are numbered as they are pushed, and go two ways. They go to the masters in batches, which is what makes
/// them visible to others. And if somebody waits for them, they go to the pack, in the same write as the bytes of small
/// files. Either makes them durable, since the masters replay the pack of a client whose lease has ended.
class Stream {
public:
    /// What a Rewrite refers to. It goes to the masters only when these are committed, or without them.
    struct Contents {
        Buffer bytes;
        std::function<void(const Result<PackPlace>&)> on_stored;
    };

    Stream(Context& context, const std::shared_ptr<Session>& session);

    /// Gives its number. `copies` is that of the inode that it is about.
    std::uint64_t push(TimedChange change, std::uint32_t copies, Contents contents = {});

    [[nodiscard]] std::uint64_t pushed() const { return applied_ + entries_.size(); }
    [[nodiscard]] bool is_applied(std::uint64_t number) const { return number <= applied_; }
    [[nodiscard]] bool is_durable(std::uint64_t number) const { return number <= std::max(applied_, logged_); }
    [[nodiscard]] bool has_room() const;

    /// These fail with Errc::lease_lost or Errc::timed_out, which say nothing of whether the changes take effect.
    Task<Result<>> await_room(Deadline deadline);
    Task<Result<>> await_durable(std::uint64_t number, Deadline deadline);
    Task<Result<>> await_applied(std::uint64_t number, Deadline deadline);

    /// Stores the whole of a file that is held exclusively, and returns once the masters know.
    Task<Result<>> store_held(Attributes attributes, std::uint32_t copies, Buffer bytes);

    /// Returns once all has been applied, and the pack unpinned.
    Task<Result<>> close(Deadline deadline);

    /// For when the session has been lost.
    void wake();

private:
    struct Entry {
        TimedChange change;
        std::size_t size = 0;  ///< Encoded.
        std::uint32_t copies = 0;
        Contents contents;  ///< Until they are stored.
        Instant pushed;
        PackPlace log_end;  ///< If it is the last of a frame.
    };

    struct Pack {
        ChunkId chunk{};
        std::uint32_t copies = 0;
        std::uint64_t length = 0;
        bool spent = false;  ///< It takes no more.
    };

    struct Frame {
        std::uint64_t first = 0;
        std::uint64_t last = 0;
        Buffer bytes;
    };

    Entry& entry(std::uint64_t number) { return entries_.at(number - applied_ - 1); }
    [[nodiscard]] std::uint64_t first_unwritten() const { return std::max(applied_, written_) + 1; }
    [[nodiscard]] bool is_logging() const { return pack_.copies > 1 && !pack_.spent && pack_.length > 0; }
    [[nodiscard]] bool wants_frame() const;
    template <class Condition>
    Task<Result<>> await(Condition condition, Deadline deadline);

    Task<> send_to_masters();
    Instant batch_due();
    ApplyAhead take_batch();

    Task<> write_to_pack();
    Task<Result<>> write_frame();
    Task<Result<>> switch_pack(std::uint32_t copies);
    Frame make_frame();
    Task<Result<Verdict>> try_to_land(Buffer frame);
    void finish_contents(Entry& entry, const Result<PackPlace>& place);

    Context& context_;
    ChunkIo io_;
    std::deque<Entry> entries_;  ///< Those after `applied_`.
    std::uint64_t backlog_bytes_ = 0;
    std::uint64_t applied_ = 0;
    std::uint64_t written_ = 0;  ///< Up to here, each is in the pack, or was applied first.
    std::uint64_t logged_ = 0;   ///< The same, for a pack that would be replayed.
    std::uint64_t wanted_applied_ = 0;
    std::uint64_t wanted_durable_ = 0;
    std::deque<std::uint64_t> unstored_;  ///< The numbers of those whose contents have yet to be written.
    Pack pack_;
    int packs_left_behind_ = 0;  ///< In a row, for taking too long.
    int waits_in_a_row_ = 0;
    Instant last_wait_ = Instant::min();
    bool closing_ = false;
    Signal for_masters_;
    Signal for_pack_;
    Signal progressed_;
    TaskGroup tasks_;
};

}  // namespace gabion::client
