#pragma once

#include <map>
#include <optional>

#include "common/auth/ticket.h"
#include "common/runtime/sync.h"
#include "common/wire/disk_messages.h"

namespace gabion::chunk {

/// What the masters currently allow this disk, and its callers, to do.
///
/// The disk's lease covers all its replicas. While it runs, the masters leave none of them out of a new version
/// without suspending it first, and give no expired client's rights to another before this disk knows of the expiry.
class Authority {
public:
    explicit Authority(Loop& loop) : loop_(loop) {}

    void renew(Instant asked, DiskLease lease);
    [[nodiscard]] bool has_lease() const { return loop_.now() < lease_end_; }

    /// Waits a little for a lease that has lapsed, as it does during an election.
    Task<Result<>> await_lease();

    [[nodiscard]] std::uint64_t roster_generation() const { return roster_.generation; }
    [[nodiscard]] std::optional<Role> role_of(const KeyBytes& key) const;
    [[nodiscard]] bool is_gone(ClientId client) const;
    [[nodiscard]] Result<> check(const Ticket& ticket, const KeyBytes& holder) const;

    /// A suspended replica serves no reads. This need not survive a restart, which begins with registering again.
    void suspend(ChunkId chunk) { suspended_[chunk] = ++suspensions_; }
    void resume(ChunkId chunk) { suspended_.erase(chunk); }
    [[nodiscard]] bool is_suspended(ChunkId chunk) const { return suspended_.contains(chunk); }

    /// To lift later, with `resume_up_to`, only the suspensions that are in force now.
    [[nodiscard]] std::uint64_t suspensions() const { return suspensions_; }
    void resume_up_to(std::uint64_t suspensions);

private:
    Loop& loop_;
    Instant lease_end_ = Instant::min();
    Duration master_time_offset_{};
    Roster roster_;
    std::map<KeyBytes, Role> roles_;
    std::map<ChunkId, std::uint64_t> suspended_;
    std::uint64_t suspensions_ = 0;
    Signal renewed_;
};

}  // namespace gabion::chunk
