#include "metamaster/clients/lookups.h"

#include <algorithm>

#include "metamaster/ops/holds.h"

// A read may be run again after it has granted a delegation. That does no harm: the client is only told more than it
// needs to be.
namespace gabion::master {
namespace {

/// Once an answer has this much of targets and extended attributes, it gives only names.
constexpr std::size_t max_extra_bytes = 1 * MiB;
constexpr std::size_t max_listings = 128;

std::size_t extra_bytes(const Inode& inode) {
    std::size_t bytes = inode.target.size();
    for (const auto& [name, value] : inode.xattrs) bytes += name.size() + value.size() + (2 * sizeof(std::uint32_t));
    return bytes;
}

}  // namespace

InodeView Lookups::show(const Inode& inode, ClientId client, bool parent_delegated) {
    InodeView view = view_of(inode, client);
    view.copies = inode.copies_or(tuning_.copies);
    view.xattrs = inode.xattrs;
    view.delegated = inode.is_directory() ? sharing_.grant(client, inode)
                                          : parent_delegated && is_covered(inode) && !sharing_.is_busy(inode.id());
    return view;
}

Result<InodeAnswer> Lookups::find(const State& state, Scope scope, const GetInode& request) {
    InodeAnswer answer{.terms = sharing_.renew(request.client)};
    Inode inode = TRY(request.name.empty() ? scope.inode(request.inode) : scope.directory(request.inode));
    answer.obstacle = obstacle_to(state, inode, request.client, Need::read);
    if (answer.obstacle) return answer;
    if (request.name.empty()) {
        answer.name_delegated = is_covered(inode) && sharing_.grant(request.client, TRY(state.inode(inode.parent)));
    } else {
        answer.name_delegated = sharing_.grant(request.client, inode);
        Result<Inode> child = state.child(request.inode, request.name);
        if (failed_with(child, Errc::not_found)) return answer;
        inode = TRY(std::move(child));
        answer.obstacle = obstacle_to(state, inode, request.client, Need::read);
        if (answer.obstacle) return answer;
    }
    answer.inode = show(inode, request.client, answer.name_delegated);
    scope.hide(*answer.inode);
    return answer;
}

Task<Result<InodeAnswer>> Lookups::get_inode(Limits limits, GetInode request) {
    return ledger_.read(
        [this, limits, request](const State& state) { return find(state, {state, limits, request.client}, request); });
}

Listed Lookups::list_one(const State& state, ClientId client, const Inode& directory, const std::string& after_name,
                         std::size_t limit, std::size_t& bytes) {
    Listed listed{show(directory, client, false)};
    bytes += extra_bytes(directory);
    const std::string first = after_name.empty() ? "" : after_name + '\0';
    auto rows = state.tables().scan<1>(entry_table, {directory.id(), first}, limit + 1);
    listed.more = rows.size() > limit;
    rows.resize(std::min(rows.size(), limit));
    for (auto& [key, entry] : rows) {
        listed.entries.push_back({std::move(std::get<1>(key)), entry.inode, entry.kind});
        if (!listed.directory.delegated || bytes > max_extra_bytes) continue;
        const Result<Inode> inode = state.inode(entry.inode);
        if (!inode) continue;
        InodeView view = show(*inode, client, true);
        if (!view.delegated) continue;
        bytes += extra_bytes(*inode);
        view.name.clear();
        listed.inodes.push_back(std::move(view));
    }
    return listed;
}

Task<Result<ListAnswer>> Lookups::list(Limits limits, ListDirectory request) {
    return ledger_.read([this, limits, request](const State& state) -> Result<ListAnswer> {
        Scope scope(state, limits, request.client);
        ListAnswer answer{.terms = sharing_.renew(request.client)};
        const Inode directory = TRY(scope.directory(request.directory));
        answer.obstacle = obstacle_to(state, directory, request.client, Need::read);
        if (answer.obstacle) return answer;
        std::size_t room = std::clamp<std::uint64_t>(request.limit, 1, ListDirectory::max_entries);
        std::size_t bytes = 0;
        answer.listings.push_back(list_one(state, request.client, directory, request.after_name, room, bytes));
        for (const InodeId id : request.also | std::views::take(max_listings)) {
            room -= answer.listings.back().entries.size();
            if (room == 0 || bytes > max_extra_bytes) break;
            const Result<Inode> other = scope.directory(id);
            if (!other || obstacle_to(state, *other, request.client, Need::read)) break;
            answer.listings.push_back(list_one(state, request.client, *other, "", room, bytes));
        }
        for (Listed& listed : answer.listings) scope.hide(listed.directory);
        return answer;
    });
}

Task<Result<CacheTerms>> Lookups::renew(RenewCache request) { co_return sharing_.renew(request.client); }

}  // namespace gabion::master
