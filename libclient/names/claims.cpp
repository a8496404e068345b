#include "libclient/names/claims.h"

#include "libclient/names/lookups.h"
#include "libclient/workspace.h"

namespace gabion::client {
namespace {

/// A client that dies with a directory keeps others out of it for a whole lease, so none is kept long.
constexpr Duration idle_time = 500ms;

/// Whoever recalls one directory is likely to want those around it next.
constexpr Duration idle_time_on_recall = 50ms;

constexpr Duration pause_after_refusal = 1s;

/// Changes that follow each other this closely come from a program that has more.
constexpr Duration burst_gap = 100ms;
constexpr int burst_length = 3;

/// How much of a directory is fetched with its claim. A larger one is asked about name by name.
constexpr std::size_t entries_with_claim = 256;
constexpr Duration listing_limit = 1s;

}  // namespace

Claims::Claims(Workspace& space) : space_(space), tasks_(space.context.env.loop) {}

bool Claims::is_worthwhile(Purpose purpose) {
    const Instant now = space_.context.env.loop.now();
    const bool follows = now < std::exchange(last_change_, now) + burst_gap;
    changes_in_a_row_ = follows ? std::min(changes_in_a_row_ + 1, burst_length) : 1;
    if (!follows || (purpose != Purpose::unlink && purpose != Purpose::remove_directory))
        directories_removed_in_a_row_ = 0;
    if (purpose == Purpose::remove_directory)
        directories_removed_in_a_row_ = std::min(directories_removed_in_a_row_ + 1, burst_length);
    return purpose == Purpose::write_file || changes_in_a_row_ == burst_length;
}

Tenancy Claims::tenancy_of(InodeId id) const {
    const CachedDirectory* directory = space_.names.find_record(id);
    return directory == nullptr ? Tenancy::shared : directory->tenancy;
}

CachedDirectory* Claims::active(InodeId id) {
    CachedDirectory* directory = space_.names.directory(id);
    const bool is_active = directory != nullptr && directory->tenancy == Tenancy::owned && directory->view &&
                           !space_.names.freshness().is_changing(id);
    return is_active ? directory : nullptr;
}

bool Claims::may_ask_for(InodeId id) const {
    const CachedDirectory* directory = space_.names.find_record(id);
    return !space_.names.freshness().is_changing(id) && !space_.names.is_gone(id) &&
           (directory == nullptr ||
            (directory->tenancy == Tenancy::shared && directory->next_claim <= space_.context.env.loop.now()));
}

// A program that is removing a tree has listed the parent, and will come to the others in it.
const CachedDirectory* Claims::parent_being_removed(InodeId id) const {
    const InodeView* view = directories_removed_in_a_row_ == burst_length ? space_.names.view(id) : nullptr;
    const CachedDirectory* parent =
        view == nullptr || id == view->parent ? nullptr : space_.names.directory(view->parent);
    const bool is_walked =
        parent != nullptr && parent->complete && parent->walked + idle_time >= space_.context.env.loop.now();
    return is_walked ? parent : nullptr;
}

void Claims::add_claimable(std::vector<InodeId>& directories, const CachedDirectory& parent,
                           const std::string& after_name, std::size_t limit) const {
    auto entry = parent.entries.upper_bound(after_name);
    for (std::size_t seen = 0; entry != parent.entries.end() && directories.size() < limit && seen < entries_with_claim;
         ++entry, ++seen) {
        if (entry->second.kind == InodeKind::directory && may_ask_for(entry->second.inode))
            directories.push_back(entry->second.inode);
    }
}

std::vector<InodeId> Claims::with_neighbours(InodeId id) const {
    std::vector<InodeId> directories{id};
    if (const CachedDirectory* parent = parent_being_removed(id)) {
        const InodeView& view = space_.names.known_view(id);
        if (may_ask_for(view.parent)) directories.push_back(view.parent);
        add_claimable(directories, *parent, view.name, Claim::max_directories);
    }
    return directories;
}

void Claims::begin_claim(const std::vector<InodeId>& directories) {
    for (const InodeId directory : directories) space_.names.record(directory).tenancy = Tenancy::claiming;
    ++under_way_;
}

void Claims::look_ahead(InodeId parent) {
    const CachedDirectory* above = parent == looked_past_ ? nullptr : parent_being_removed(parent);
    if (above == nullptr) return;
    looked_past_ = parent;
    const auto next = above->entries.upper_bound(space_.names.known_view(parent).name);
    if (next != above->entries.end() && next->second.kind == InodeKind::directory)
        tasks_.spawn(claim_ahead(next->second.inode));
}

Task<> Claims::claim_ahead(InodeId id) {
    // What is in the directory may be known only once that has been claimed itself.
    for (int round = 0; round < 2; ++round) {
        std::vector<InodeId> directories;
        if (may_ask_for(id)) directories.push_back(id);
        if (const CachedDirectory* cached = space_.names.directory(id))
            add_claimable(directories, *cached, "", Claim::max_directories);
        if (directories.empty() || closing_) co_return;
        begin_claim(directories);
        co_await claim(directories, false);
    }
}

Task<Result<>> Claims::await_change(Deadline deadline) {
    if (space_.session->is_lost()) co_return Session::lost();
    if (!co_await changed_.wait(deadline))
        co_return fail(Errc::timed_out, "the masters did not answer in time; another client may have the directory");
    co_return {};
}

Task<Result<bool>> Claims::approach(InodeId id, bool may_claim, Deadline deadline) {
    if (!space_.session->is_valid() || space_.names.freshness().is_changing(id)) co_return false;
    if (may_claim && may_ask_for(id)) {
        const std::vector<InodeId> directories = with_neighbours(id);
        begin_claim(directories);
        tasks_.spawn(claim(directories, true));
    }
    if (tenancy_of(id) == Tenancy::shared) co_return false;
    if (tenancy_of(id) == Tenancy::owned) {
        co_return (co_await ask_about(space_, {.inode = id}, deadline)).has_value();
    }
    for (const Tenancy before = tenancy_of(id); tenancy_of(id) == before;) CO_TRY(co_await await_change(deadline));
    while (listing_.contains(id)) CO_TRY(co_await await_change(deadline));
    co_return true;
}

Task<Result<Outcome>> Claims::ask(Claim request) {
    if (!has_inode_number() && directories_removed_in_a_row_ == 0) {
        request.inodes = std::exchange(inodes_per_claim_, std::min(4 * inodes_per_claim_, Claim::max_inodes));
    }
    Result<Outcome> outcome = co_await space_.session->submit(request, ChangeQueue::ordinary, never);
    if (outcome && outcome->issued > 0) {
        next_inode_ = outcome->issued;
        inodes_end_ = outcome->issued + request.inodes;
    }
    co_return outcome;
}

Task<Result<>> Claims::await_inode_numbers(Deadline deadline) {
    const auto refill = [](Claims& claims) -> Task<> {
        claims.directories_removed_in_a_row_ = 0;
        std::ignore = co_await claims.ask({});
        claims.asking_for_inodes_ = false;
        claims.changed_.notify();
    };
    if (!std::exchange(asking_for_inodes_, true)) tasks_.spawn(refill(*this));
    while (asking_for_inodes_) CO_TRY(co_await await_change(deadline));
    co_return {};
}

// What was cached under the shared delegation may be of files that others have open, so it is all fetched anew.
Task<> Claims::claim(std::vector<InodeId> directories, bool is_needed) {
    Result<Outcome> outcome = co_await ask({directories});
    if (outcome && outcome->obstacle && is_needed) {
        const Deadline deadline = space_.context.env.loop.after(listing_limit);
        if (co_await space_.session->call(MakeWay{.obstacle = *outcome->obstacle}, deadline))
            outcome = co_await ask({directories});
    }
    for (const InodeId id : directories) {
        CachedDirectory& directory = space_.names.record(id);
        directory.tenancy = Tenancy::shared;
        directory.next_claim = space_.context.env.loop.after(pause_after_refusal);
    }
    ListDirectory request;
    for (const InodeView& view : outcome.value_or(Outcome{}).inodes) {
        space_.names.forget_directory(view.id());
        space_.small_files.promote_in(view.id());
        CachedDirectory& directory = space_.names.record(view.id());
        directory.tenancy = Tenancy::owned;
        directory.next_claim = Instant::min();
        note_change(view.id());
        listing_.insert(request.also.emplace_back(view.id()));
        space_.context.env.log.probe("directory claimed");
    }
    if (const std::vector<InodeId> claimed = request.also; !claimed.empty()) {
        request.directory = claimed.front();
        request.also.erase(request.also.begin());
        request.limit = entries_with_claim * claimed.size();
        std::ignore = co_await ask_for_listing(space_, request, space_.context.env.loop.after(listing_limit));
        for (const InodeId id : claimed) listing_.erase(id);
    }
    --under_way_;
    changed_.notify();
}

void Claims::note_change(InodeId id) {
    space_.names.record(id).changed = space_.context.env.loop.now();
    owned_.insert(id);
    if (!std::exchange(sweeping_, true)) tasks_.spawn(give_back_idle());
}

Task<> Claims::give_back_idle() {
    while (!owned_.empty()) {
        co_await sleep_until(space_.context.env.loop.after(idle_time / 5));
        begin_yielding(idle_time);
    }
    sweeping_ = false;
}

void Claims::recall(InodeId id) {
    if (tenancy_of(id) != Tenancy::owned) return;
    space_.context.env.log.probe("directory recalled");
    begin_yielding(idle_time_on_recall, id);
}

// One that is wanted goes by itself, so that it does not wait for the open files of the others.
void Claims::begin_yielding(Duration idle, InodeId also) {
    const Instant now = space_.context.env.loop.now();
    std::vector<std::vector<InodeId>> batches(2);
    std::erase_if(owned_, [&](InodeId id) {
        CachedDirectory* directory = space_.names.find_record(id);
        if (directory == nullptr || directory->tenancy != Tenancy::owned) return true;
        if (id != also && now - idle < directory->changed) return false;
        directory->tenancy = Tenancy::yielding;
        if (batches.back().size() == Release::max_directories) batches.emplace_back();
        (id == also ? batches.front() : batches.back()).push_back(id);
        return true;
    });
    for (std::vector<InodeId>& batch : batches) {
        if (batch.empty()) continue;
        ++under_way_;
        tasks_.spawn(give_back(std::move(batch)));
    }
}

// The steps fail only if the session is lost, and the delegations with it.
Task<> Claims::give_back(std::vector<InodeId> directories) {
    for (const InodeId id : directories) space_.small_files.promote_in(id);
    std::uint64_t last_change = 0;
    for (const InodeId id : directories) {
        co_await space_.small_files.await_none_in(id, never);
        last_change = std::max(last_change, space_.names.record(id).last_change);
    }
    if (!co_await space_.stream.await_applied(last_change, never)) co_return;
    for (const InodeId id : directories) space_.names.record(id).tenancy = Tenancy::releasing;
    // Until the masters have applied this, they go on calling their answers delegated, whatever change is to follow.
    const std::shared_ptr<void> mark = space_.names.freshness().mark_changing(directories);
    if (!co_await space_.session->submit(Release{directories}, ChangeQueue::prompt, never)) co_return;
    for (const InodeId id : directories) space_.names.record(id).tenancy = Tenancy::shared;
    --under_way_;
    changed_.notify();
}

Task<Result<>> Claims::yield(InodeId id, Deadline deadline) {
    while (tenancy_of(id) != Tenancy::shared) {
        if (tenancy_of(id) == Tenancy::owned) begin_yielding(Duration(24h), id);
        CO_TRY(co_await await_change(deadline));
    }
    co_return {};
}

Task<Result<>> Claims::yield_all(Deadline deadline) {
    closing_ = true;
    for (begin_yielding({}); under_way_ > 0; begin_yielding({})) CO_TRY(co_await await_change(deadline));
    co_return {};
}

}  // namespace gabion::client
