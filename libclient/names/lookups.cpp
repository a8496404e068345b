#include "libclient/names/lookups.h"

#include "common/posix/rules.h"
#include "libclient/parts.h"

namespace gabion::client {
namespace {

/// A directory that is listed this soon after its parent, or another in it, is taken for part of a walk.
constexpr Duration walk_gap = 200ms;
constexpr std::size_t directories_listed_ahead = 64;

/// Waits until the masters' answers are as new as the changes that have been evicted from the cache.
Task<Result<>> await_barrier(Workspace& space, Deadline deadline) {
    while (!space.stream.is_applied(space.names.barrier()))
        CO_TRY(co_await space.stream.await_applied(space.names.barrier(), deadline));
    co_return {};
}

std::optional<CachedEntry> cached_entry(Workspace& space, InodeId directory, const std::string& name) {
    if (space.names.is_gone(directory)) return CachedEntry{};
    const CachedDirectory* cached = space.names.directory(directory);
    return cached == nullptr ? std::nullopt : cached->entry(name);
}

/// Lets the caller reuse the name too, if the cache still has it lead to that inode.
Description named(Workspace& space, InodeId directory, const std::string& name, Description found) {
    if (!name.empty() && cached_entry(space, directory, name).value_or(CachedEntry{}).inode == found.view.id())
        found.stat.name_valid_until = space.names.lend_until();
    return found;
}

std::optional<Description> cached_description(Workspace& space, InodeId inode) {
    if (const InodeView* view = space.names.view(inode))
        return Description{{view->attributes, space.names.lend_until()}, *view};
    return std::nullopt;
}

/// Nothing if it must be tried again.
Task<Result<std::optional<Description>>> describe_once(Parts& parts, Workspace& space, InodeId inode,
                                                       const std::string& name, Deadline deadline) {
    GetInode request{.inode = inode, .name = name};
    const std::optional<CachedEntry> entry = name.empty() ? CachedEntry{inode} : cached_entry(space, inode, name);
    if (entry) {
        if (entry->inode == InodeId{} || space.names.is_gone(entry->inode)) co_return posix::no_such_name();
        if (auto found = cached_description(space, entry->inode)) co_return std::move(*found);
        // If it has been deleted meanwhile, only a hold brings it back.
        if (SmallFile* open = space.small_files.find(entry->inode)) {
            const std::shared_ptr<SmallFile> kept = open->shared_from_this();
            CO_TRY(co_await kept->promote(deadline));
            co_return std::nullopt;
        }
        // The masters may not know it by that name yet.
        if (!name.empty() && space.names.record(inode).is_exclusive()) request = {.inode = entry->inode};
    }
    const std::uint64_t delegations_ended = parts.files.delegations_ended;
    Result<InodeAnswer> answer = co_await ask_about(space, request, deadline);
    if (failed_with(answer, Errc::not_found) && request.name != name) co_return std::nullopt;
    if (CO_TRY(answer).obstacle) {
        CO_TRY(co_await parts.lease.make_way(*answer->obstacle, deadline));
        co_return std::nullopt;
    }
    if (!answer->inode) co_return posix::no_such_name();
    if (auto found = cached_description(space, answer->inode->id())) co_return std::move(*found);
    co_return co_await complete(parts, std::move(*answer->inode), delegations_ended, deadline);
}

DirectoryPage page_of(const CachedDirectory& directory, const std::string& after_name) {
    DirectoryPage page{.parent = directory.view->parent};
    auto entry = directory.entries.upper_bound(after_name);
    for (; entry != directory.entries.end() && page.entries.size() < ListDirectory::max_entries; ++entry)
        page.entries.push_back({entry->first, entry->second.inode, entry->second.kind});
    page.more = entry != directory.entries.end();
    return page;
}

/// The directories that a walk is likely to list next, and that the cache cannot.
std::vector<InodeId> next_in_walk(Workspace& space, InodeId id) {
    std::vector<InodeId> next;
    const InodeView* view = space.names.view(id);
    const CachedDirectory* parent = view == nullptr ? nullptr : space.names.directory(view->parent);
    if (parent == nullptr || parent->walked + walk_gap < space.context.env.loop.now()) return next;
    auto entry = parent->entries.upper_bound(view->name);
    for (std::size_t seen = 0;
         entry != parent->entries.end() && seen < ListDirectory::max_entries && next.size() < directories_listed_ahead;
         ++entry, ++seen) {
        const CachedDirectory* other = space.names.find_record(entry->second.inode);
        if (entry->second.kind == InodeKind::directory && (other == nullptr || (!other->complete && !other->listed_to)))
            next.push_back(entry->second.inode);
    }
    return next;
}

void note_walk(Workspace& space, InodeId directory, InodeId parent) {
    for (const InodeId id : {directory, parent}) {
        if (CachedDirectory* cached = space.names.find_record(id)) cached->walked = space.context.env.loop.now();
    }
}

Task<Result<std::optional<DirectoryPage>>> list_once(Parts& parts, Workspace& space, InodeId id,
                                                     const std::string& after_name, Deadline deadline) {
    if (space.names.is_gone(id)) co_return posix::no_such_name();
    const CachedDirectory* cached = space.names.directory(id);
    if (cached != nullptr && cached->complete && cached->view) co_return page_of(*cached, after_name);
    if (const CachedDirectory* record = space.names.find_record(id))
        CO_TRY(co_await space.stream.await_applied(record->last_change, deadline));

    const ListDirectory request{.directory = id, .after_name = after_name, .also = next_in_walk(space, id)};
    ListAnswer answer = CO_TRY(co_await ask_for_listing(space, request, deadline));
    if (answer.obstacle) {
        CO_TRY(co_await parts.lease.make_way(*answer.obstacle, deadline));
        co_return std::nullopt;
    }
    if (answer.listings.empty()) co_return fail(Errc::malformed, "the master's answer is malformed");
    Listed& listed = answer.listings.front();
    co_return DirectoryPage{listed.directory.parent, std::move(listed.entries), listed.more};
}

}  // namespace

Task<Result<InodeAnswer>> ask_about(Workspace& space, GetInode request, Deadline deadline) {
    CO_TRY(co_await await_barrier(space, deadline));
    const Freshness::Question question(space.names.freshness());
    const Instant asked = space.context.env.loop.now();
    InodeAnswer answer = CO_TRY(co_await space.session->call(request, deadline));
    space.names.admit(question, asked, request, answer);
    co_return answer;
}

Task<Result<ListAnswer>> ask_for_listing(Workspace& space, ListDirectory request, Deadline deadline) {
    CO_TRY(co_await await_barrier(space, deadline));
    const Freshness::Question question(space.names.freshness());
    const Instant asked = space.context.env.loop.now();
    ListAnswer answer = CO_TRY(co_await space.session->call(request, deadline));
    space.names.admit(question, asked, request.after_name, answer);
    co_return answer;
}

std::optional<Stat> cached_stat(Parts& parts, InodeId inode) {
    if (const InodeView* view = parts.current ? parts.current->names.view(inode) : nullptr)
        return Stat{view->attributes, parts.current->names.lend_until()};
    const auto file = parts.files.find(inode);
    return file ? file->cached_stat() : std::nullopt;
}

std::optional<Result<Stat>> cached_lookup(Parts& parts, InodeId directory, const std::string& name) {
    const std::optional<CachedEntry> entry =
        parts.current ? cached_entry(*parts.current, directory, name) : std::nullopt;
    if (!entry) return std::nullopt;
    if (entry->inode == InodeId{}) return posix::no_such_name();
    std::optional<Stat> stat = cached_stat(parts, entry->inode);
    if (stat) stat->name_valid_until = parts.current->names.lend_until();
    return stat;
}

Task<Result<std::optional<Description>>> complete(Parts& parts, InodeView view, std::uint64_t delegations_ended,
                                                  Deadline deadline) {
    const std::shared_ptr<Session> session = CO_TRY(co_await parts.lease.session(deadline));
    if (const auto stat = cached_stat(parts, view.id())) co_return Description{*stat, std::move(view)};
    if (view.hold == exclusive_hold && !view.is_directory() && delegations_ended != parts.files.delegations_ended)
        co_return std::nullopt;

    ChunkIo io(parts.context, session);
    const auto measured = co_await measure(io, view, deadline);
    if (failed_with(measured, Errc::not_found) || failed_with(measured, Errc::lease_lost)) co_return std::nullopt;
    co_return Description{{CO_TRY(measured).first}, std::move(view), measured->second};
}

Task<Result<Description>> describe(Parts& parts, InodeId inode, std::string name, Deadline deadline) {
    for (;;) {
        const std::shared_ptr<Workspace> space = CO_TRY(co_await parts.workspace(deadline));
        Result<std::optional<Description>> found = co_await describe_once(parts, *space, inode, name, deadline);
        if (failed_with(found, Errc::lease_lost)) continue;
        if (!found) co_return std::unexpected(std::move(found.error()));
        if (*found) co_return named(*space, inode, name, std::move(**found));
    }
}

Task<Result<DirectoryPage>> list(Parts& parts, InodeId directory, std::string after_name, Deadline deadline) {
    for (;;) {
        const std::shared_ptr<Workspace> space = CO_TRY(co_await parts.workspace(deadline));
        Result<std::optional<DirectoryPage>> page = co_await list_once(parts, *space, directory, after_name, deadline);
        if (failed_with(page, Errc::lease_lost) || (page && !*page)) continue;
        if (!page) co_return std::unexpected(std::move(page.error()));
        note_walk(*space, directory, (*page)->parent);
        co_return std::move(**page);
    }
}

}  // namespace gabion::client
