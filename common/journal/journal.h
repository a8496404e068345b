#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "common/runtime/disk.h"
#include "common/runtime/env.h"
#include "common/runtime/task_group.h"
#include "common/wire/fields.h"

namespace gabion {

/// Where replay starts. The journal's owner keeps this with its own checkpoint.
struct JournalStart {
    std::uint64_t size = 0;
    std::uint32_t salt = 0;  ///< Seeds the checksums, so that bytes that a user wrote cannot pass for a batch.
    std::uint64_t position = 0;

    GABION_FIELDS(size, salt, position)
};

/// A group-committed write-ahead log, in one zero-filled file that is used as a ring.
///
/// Records gather into a batch while the one before is being written. A batch is one synced write of whole blocks, so
/// a torn write never touches acknowledged bytes. Only one is ever in flight, so only the last can be torn: a bad batch
/// with a good one after it is damage. Positions count bytes since the journal was made, and never wrap.
class Journal {
public:
    using Position = std::uint64_t;

    struct Opened {
        std::unique_ptr<Journal> journal;
        std::vector<Buffer> records;  ///< In order, and durable.
    };

    static Task<Result<JournalStart>> create(Env env, Disk& disk, std::uint64_t size);

    /// Fails with Errc::damaged rather than lose records that were acknowledged.
    static Task<Result<Opened>> open(Env env, Disk& disk, JournalStart start);

    /// Whether ordinary work may add a record of this size. A quarter of the ring is kept for what a checkpoint needs.
    [[nodiscard]] bool has_room(std::size_t size) const;
    Task<> await_room(std::size_t size);

    /// Adds the record `head` + `body`. Pass the result to `sync`.
    Position append(std::string head, Buffer body = {});

    /// Returns once that record and all before it are durable. After one failure, every call fails.
    Task<Result<>> sync(Position position);
    [[nodiscard]] bool is_durable(Position position) const { return position <= durable_; }

    /// Where replay would start to skip all that has been appended. Its position also suits `sync`.
    JournalStart cut();

    /// Frees the ring up to a cut, once the owner's checkpoint of that moment is durable.
    void trim(const JournalStart& start);

    /// Returns once enough of the ring is in use to call for a checkpoint, or at the deadline.
    Task<> await_filling(Deadline deadline);
    [[nodiscard]] bool empty() const { return end() == start_.position; }
    [[nodiscard]] std::uint64_t size() const { return start_.size; }

    Task<Error> failure();

private:
    struct Record {
        std::string head;
        Buffer body;
    };
    struct Batch {
        Position position = 0;
        std::size_t size = 0;
        std::vector<Record> records;
    };

    Journal(Loop& loop, std::shared_ptr<DiskFile> file, JournalStart start, Position end);

    [[nodiscard]] Position end() const;
    void close_batch();
    Task<> write_batches();
    Task<Result<>> write(const Batch& batch);

    Loop& loop_;
    std::shared_ptr<DiskFile> file_;
    JournalStart start_;
    Position durable_;
    Batch open_;
    std::deque<Batch> closed_;
    std::optional<Error> failure_;
    std::size_t waiting_for_room_ = 0;
    Signal appended_;
    Signal written_;
    Signal filled_;
    Signal trimmed_;
    Signal failed_;
    TaskGroup tasks_;
};

}  // namespace gabion
