#pragma once

#include <set>

#include "libclient/names/name_cache.h"

namespace gabion::client {

struct Workspace;

/// What a change is, as far as that bears on whether its directory is worth claiming.
enum class Purpose : std::uint8_t { write_file, make, unlink, remove_directory, rename };

/// Takes exclusive delegations on directories, and gives them back when they are recalled or idle.
/// Giving one back waits for no other client, so recalls cannot wait in a circle.
class Claims {
public:
    explicit Claims(Workspace& space);

    /// To be called once for each change. Says whether a claim would pay for itself.
    bool is_worthwhile(Purpose purpose);

    /// The directory, if changes to it may run ahead now.
    CachedDirectory* active(InodeId id);

    /// Does one step towards `active`. False if there is none to do.
    Task<Result<bool>> approach(InodeId id, bool may_claim, Deadline deadline);

    [[nodiscard]] bool has_inode_number() const { return next_inode_ < inodes_end_; }
    Task<Result<>> await_inode_numbers(Deadline deadline);
    InodeId take_inode_number() { return InodeId{next_inode_++}; }

    /// Puts off giving the directory back. It may be one that has just been made.
    void note_change(InodeId id);

    /// A directory in `parent` has been removed. If that is part of removing a tree, claims what will come after
    /// `parent`.
    void look_ahead(InodeId parent);

    void recall(InodeId id);

    /// Returns once the directory is neither owned nor being claimed.
    Task<Result<>> yield(InodeId id, Deadline deadline);
    Task<Result<>> yield_all(Deadline deadline);

    /// For when the session has been lost.
    void wake() { changed_.notify(); }

private:
    [[nodiscard]] Tenancy tenancy_of(InodeId id) const;
    [[nodiscard]] bool may_ask_for(InodeId id) const;
    [[nodiscard]] const CachedDirectory* parent_being_removed(InodeId id) const;
    void add_claimable(std::vector<InodeId>& directories, const CachedDirectory& parent, const std::string& after_name,
                       std::size_t limit) const;
    [[nodiscard]] std::vector<InodeId> with_neighbours(InodeId id) const;
    void begin_claim(const std::vector<InodeId>& directories);
    Task<> claim(std::vector<InodeId> directories, bool is_needed);
    Task<> claim_ahead(InodeId id);
    Task<Result<Outcome>> ask(Claim request);
    Task<Result<>> await_change(Deadline deadline);
    void begin_yielding(Duration idle, InodeId also = {});
    Task<> give_back(std::vector<InodeId> directories);
    Task<> give_back_idle();

    Workspace& space_;
    std::set<InodeId> owned_;    ///< Some may since have been removed.
    std::set<InodeId> listing_;  ///< Just claimed, and being fetched.
    std::size_t under_way_ = 0;
    bool sweeping_ = false;
    bool closing_ = false;

    Instant last_change_ = Instant::min();
    int changes_in_a_row_ = 0;
    int directories_removed_in_a_row_ = 0;

    InodeId looked_past_{};

    std::uint64_t next_inode_ = 0;
    std::uint64_t inodes_end_ = 0;
    std::uint64_t inodes_per_claim_ = 16;
    bool asking_for_inodes_ = false;

    Signal changed_;
    TaskGroup tasks_;
};

}  // namespace gabion::client
