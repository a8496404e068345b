#pragma once

#include <unordered_map>

#include "libclient/names/freshness.h"
#include "libclient/packs/stream.h"

namespace gabion::client {

/// Which delegation a client has on a directory.
enum class Tenancy : std::uint8_t {
    shared,
    claiming,   ///< Still shared.
    owned,      ///< Exclusive.
    yielding,   ///< Still exclusive, but no new change is made.
    releasing,  ///< Shared again, though the masters may not have heard yet.
};

struct CachedEntry {
    InodeId inode{};  ///< None if there is known to be no such name.
    InodeKind kind = InodeKind::file;
};

/// Anything but a directory.
struct CachedFile {
    InodeView view;
    std::uint64_t last_change = 0;  ///< Its number in the stream.
};

struct CachedDirectory {
    std::optional<InodeView> view;
    std::map<std::string, CachedEntry> entries;
    std::optional<std::string> listed_to;  ///< Every name up to this one is among `entries`.
    bool complete = false;                 ///< Every name is, and no absent one.

    Tenancy tenancy = Tenancy::shared;
    std::uint64_t last_change = 0;
    Instant used = Instant::min();
    Instant changed = Instant::min();
    Instant walked = Instant::min();  ///< When it, or a directory in it, was last listed.
    Instant next_claim = Instant::min();

    [[nodiscard]] bool is_exclusive() const { return tenancy == Tenancy::owned || tenancy == Tenancy::yielding; }

    /// Nothing if it is not known whether there is one.
    [[nodiscard]] std::optional<CachedEntry> entry(const std::string& name) const;
};

/// What one session knows of names and inodes without asking.
///
/// A delegation on a directory covers its attributes, its names, and the files in it that have one name and no hold.
/// A shared one counts while the cache lease runs, and an exclusive one while the client lease does. Under an exclusive
/// one, what is here may be ahead of the masters, and wins over their answers.
class NameCache {
public:
    /// `is_open` says of a file that this client has it open. It is then neither admitted nor, if owned, evicted.
    NameCache(Context& context, std::shared_ptr<Session> session, const Stream& stream,
              std::function<bool(InodeId)> is_open);

    Freshness& freshness() { return *freshness_; }

    /// These give nothing unless it may be relied on now. The result is good until the next suspension or admission.
    CachedDirectory* directory(InodeId id);
    CachedFile* file(InodeId id);
    InodeView* view(InodeId id);

    /// These give it, whether or not it may be relied on.
    CachedDirectory& record(InodeId id);
    CachedDirectory* find_record(InodeId id);
    CachedFile* find_file(InodeId id);
    InodeView& known_view(InodeId id);  ///< It must be here.

    /// Until when a caller may reuse what it has just got from here.
    [[nodiscard]] Instant lend_until() const { return std::min(lease_end_, session_->end()); }

    /// The masters' answers are out of date until the stream has been applied this far.
    [[nodiscard]] std::uint64_t barrier() const { return barrier_; }

    /// Whether the inode has been removed by a change that the masters have yet to apply.
    bool is_gone(InodeId id);

    void admit(const Freshness::Question& question, Instant asked, const GetInode& request, const InodeAnswer& answer);
    void admit(const Freshness::Question& question, Instant asked, const std::string& after_name,
               const ListAnswer& answer);

    /// For changes that run ahead. `add` takes an inode that is new, or has been taken out by `remove_name`.
    void add(CachedDirectory& directory, InodeView view, std::uint64_t change);
    void remove_name(CachedDirectory& directory, const std::string& name, std::uint64_t change);
    void note_growth(const InodeView& view);
    void note_gone(InodeId id, std::uint64_t change);

    /// These leave alone what is under an exclusive delegation.
    void forget_name(InodeId directory, const std::string& name);
    void forget_inode(InodeId id);
    void forget_directory(InodeId id);

    /// Also under an exclusive delegation. Its changes must have been applied.
    void evict_file(InodeId id);

    /// Makes room, if that is due. No result of the functions above may be in use.
    void trim();

private:
    bool accept(const CacheTerms& terms, Instant asked);
    void admit_inode(const Freshness::Question& question, InodeView view);
    void empty(CachedDirectory& directory);
    std::size_t weigh(const CachedDirectory& directory) const;
    Task<> renew();

    Context& context_;
    std::shared_ptr<Session> session_;
    const Stream& stream_;
    std::function<bool(InodeId)> is_open_;
    std::shared_ptr<Freshness> freshness_ = std::make_shared<Freshness>();
    std::map<InodeId, CachedDirectory> directories_;
    std::unordered_map<InodeId, CachedFile> files_;  ///< Each is among the entries of its parent.
    std::set<InodeId> gone_;
    std::deque<std::pair<std::uint64_t, InodeId>> gone_order_;
    std::size_t weight_ = 0;  ///< At most.
    std::uint64_t barrier_ = 0;
    decltype(CacheTerms::epoch) epoch_;
    Instant lease_end_ = Instant::min();
    Instant next_renewal_ = Instant::min();
    TaskGroup tasks_;
};

}  // namespace gabion::client
