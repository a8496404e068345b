#pragma once

#include <deque>

#include "chunkserver/replica/content.h"

namespace gabion::chunk {

/// One disk's copy of one chunk: a prefix of the primary's mutations.
///
/// A mutation is accepted, then stored, and committed once every replica has stored it. Until then it changes nothing
/// that can be read, and it can be handed to a replica that lacks it. Nothing accepted is ever taken back: a new
/// version adopts the longest prefix among its members, and a replica that is left out is dropped whole.
class Replica {
public:
    /// The replica at one moment, for a checkpoint.
    struct Snapshot {
        ReplicaState state;
        Content::Unwritten unwritten;
    };

    Replica(DiskContext& context, ChunkId chunk, ReplicaState state, bool damaged);

    [[nodiscard]] ChunkId chunk() const { return chunk_; }
    [[nodiscard]] std::uint64_t version() const { return version_; }
    [[nodiscard]] std::uint64_t committed() const { return committed_; }
    [[nodiscard]] std::uint64_t accepted() const { return committed_ + pending_.size(); }
    [[nodiscard]] WallTime modified() const { return modified_; }
    [[nodiscard]] bool complete() const { return accepted() >= complete_at_; }
    [[nodiscard]] bool dropped() const { return dropped_; }
    [[nodiscard]] ReplicaSummary summary() const { return {version_, born_, content_.used_bytes(), damaged_}; }
    Content& content() { return content_; }
    Lanes& lanes() { return lanes_; }

    /// Whether the Store's record lacks something, or a mutation is on its way to the journal.
    [[nodiscard]] bool dirty() const { return dirty_ || journaled_ < accepted(); }
    void mark_dirty() { dirty_ = true; }

    /// Notified whenever anything above changes.
    Signal& changed() { return changed_; }

    /// Takes the next mutation, and starts to store it.
    void accept(const Mutation& mutation, Buffer bytes);
    Task<Result<>> await_stored(std::uint64_t sequence);
    void commit(std::uint64_t sequence);

    /// Commits for good: the replica will not come back from a crash with these mutations in doubt.
    Task<Result<>> settle(std::uint64_t sequence);

    /// Refuses earlier versions from now on. Returns when that, and all it has accepted, is on disk.
    Task<Result<>> fence(std::uint64_t version);

    /// The last mutation in doubt that bears on those bytes, or on whether the chunk reaches that far. Otherwise 0.
    [[nodiscard]] std::uint64_t last_pending_in(std::uint64_t offset, std::uint64_t end) const;

    /// As Content::read_blocks. Damage is noted for the master.
    Task<Result<Buffer>> read_blocks(std::uint64_t first, std::size_t count);

    /// A mutation that is not yet committed here, with all its bytes.
    Task<Result<std::pair<Mutation, Buffer>>> read_pending(std::uint64_t sequence);

    void mark_damaged(const Error& cause);

    /// Stops all its work. It has been deleted or replaced.
    void drop();

    [[nodiscard]] ReplicaState committed_state() const;

    /// The caller must sync the journal before it writes the blocks: only what is known committed may go in place.
    Snapshot take_snapshot();

    Result<> replay(const Logged& logged, const Buffer& bytes);
    void replay(const Fenced& fenced);
    Result<> replay(const Committed& committed);

private:
    struct Pending {
        StoredMutation stored;
        Buffer direct;  ///< Until it is in the file.
        Journal::Position position = 0;
    };

    Pending& pending(std::uint64_t sequence) { return pending_.at(sequence - committed_ - 1); }
    void add_pending(Pending entry);
    Task<> store_accepted();
    Task<Result<>> write_direct(std::uint64_t last);
    Journal::Position log(decltype(JournalRecord::event) event, Buffer bytes = {});
    Task<Result<>> log_durably(decltype(JournalRecord::event) event);

    DiskContext& context_;
    ChunkId chunk_;
    std::uint64_t version_;
    std::uint64_t born_;
    std::uint64_t committed_;
    std::uint64_t complete_at_;
    std::uint64_t journaled_;
    std::uint64_t committed_in_journal_;
    WallTime modified_;
    Lanes lanes_;
    Content content_;
    std::deque<Pending> pending_;
    std::uint64_t untouched_from_;  ///< No mutation has reached this offset, so a direct write beyond it harms nothing.
    bool damaged_;
    bool dirty_ = false;
    bool dropped_ = false;
    Signal changed_;
    TaskGroup storing_;
};

}  // namespace gabion::chunk
