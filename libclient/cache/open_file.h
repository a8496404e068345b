#pragma once

#include <array>

#include "libclient/cache/file_locks.h"
#include "libclient/cache/tenure.h"
#include "libclient/core.h"
#include "libclient/lease/lease.h"

namespace gabion::client {

class FileTable;

HoldWish hold_for(Access access);

/// One inode as this client has it open, shared by all its handles.
///
/// Its keeper, one coroutine, takes, changes and gives back the hold, so that it suits the handles and the master's
/// recalls. The keeper never waits for another client while it has a delegation, so recalls cannot wait in a circle.
class OpenFile : public std::enable_shared_from_this<OpenFile> {
public:
    OpenFile(FileTable& table, InodeId inode);
    ~OpenFile();

    [[nodiscard]] InodeId inode() const { return inode_; }
    [[nodiscard]] FileTable& table() const { return table_; }
    void add_handle(Access access);
    void remove_handle(Access access);

    /// Takes over the hold that came with a new file.
    void adopt(std::shared_ptr<Session> session, const InodeView& view);

    /// Returns once the hold suits `access`, under a valid lease.
    Task<Result<std::shared_ptr<Tenure>>> ready(Access access, Deadline deadline);

    /// The same, with the right to start a write or an append. Keep the permit only until that has been queued.
    Task<Result<std::pair<std::shared_ptr<Tenure>, Semaphore::Permit>>> ready_to_mutate(Access access,
                                                                                        Deadline deadline);

    /// The tenure as it is, if there is one.
    [[nodiscard]] const std::shared_ptr<Tenure>& tenure() const { return tenure_; }

    /// Set while nobody else can change the file, provided that the lease is valid.
    [[nodiscard]] const std::optional<Attributes>& attributes() const { return attributes_; }

    /// Rises whenever a size that `attributes` gave may have become too large.
    [[nodiscard]] std::uint64_t epoch() const { return epoch_; }

    /// To be called as a write is queued.
    void note_write(std::uint64_t offset, std::uint64_t size);

    /// Whether writes may be buffered, and the kernel may cache.
    [[nodiscard]] bool may_cache() const { return attributes_ && !yielding_; }
    [[nodiscard]] std::optional<Stat> cached_stat() const;

    /// Whether no other client can have the file open.
    [[nodiscard]] bool is_exclusive() const { return hold_ == exclusive_hold && !yielding_; }

    /// The file is under an exclusive delegation on its directory, whose recall may be waiting for the hold.
    void hurry() { hurried_ = true; }

    /// One attempt, after all that was written before.
    Task<Result<Outcome>> set_attributes(std::shared_ptr<Session> session, SetAttributes change, Deadline deadline);

    FileLocks locks;

    /// Notes what this client's own rename or unlink did to the inode.
    void absorb(const InodeView& view);

    void recall();
    void confirm_cuts(std::uint64_t cuts);
    void wake() { changed_.notify(); }

    /// Writes that were lost after their callers had been told otherwise.
    [[nodiscard]] std::uint64_t losses() const { return losses_; }
    [[nodiscard]] const Error& last_loss() const { return last_loss_; }

    /// Keeps appends in the order that they were started.
    Semaphore append_order;
    std::list<bool> waiting_appends;  ///< For each that is not yet queued, whether one ahead of it has failed.
    Instant last_report = Instant::min();

private:
    [[nodiscard]] std::size_t handles(Access access) const { return handles_.at(std::to_underlying(access)); }
    [[nodiscard]] HoldWish wanted() const;
    [[nodiscard]] bool suits(Access access) const;
    void begin_tenure(std::shared_ptr<Session> session);
    void note_loss(const Error& error);
    Task<Result<>> pack(Buffer bytes);
    Task<> keep(std::shared_ptr<OpenFile> self);
    Task<> acquire();
    Task<Result<Outcome>> try_acquire(HoldWish wish);
    Task<> give_up(HoldMode kept);
    Task<> send_confirmation(std::shared_ptr<OpenFile> self, std::uint64_t cuts);

    FileTable& table_;
    InodeId inode_;
    std::array<std::size_t, 4> handles_{};
    std::shared_ptr<Tenure> tenure_;
    HoldWish hold_;  ///< As the master has it.
    std::optional<Attributes> attributes_;
    std::uint32_t copies_ = 0;  ///< As the master has it, while there are `attributes_`.
    std::optional<Error> refusal_;
    bool keeping_ = false;
    bool hurried_ = false;
    bool releasing_ = false;
    bool cutting_ = false;
    bool recalled_ = false;
    bool yielding_ = false;
    bool confirming_ = false;
    bool wants_delegation_ = false;
    Instant last_attempt_;
    std::uint64_t epoch_ = 0;
    std::uint64_t changes_absorbed_ = 0;
    std::uint64_t losses_ = 0;
    Error last_loss_;
    Semaphore gate_;  ///< Held to start a mutation, and by whoever needs none to be under way.
    Signal changed_;
};

}  // namespace gabion::client
