#include "metamaster/clients/namespace_service.h"

#include "metamaster/ops/holds.h"

namespace gabion::master {
namespace {

constexpr std::size_t entries_per_page = 1024;
constexpr std::size_t max_changes_bytes = 512 * KiB;
constexpr Duration recall_period = 100ms;
constexpr Duration longest_wait = 5s;

/// A file that needs a second recall within this time is not delegated again for as long. Otherwise a stream of new
/// delegations could keep one client out for ever.
constexpr Duration contention_time = 1s;

}  // namespace

Task<Result<Outcome>> NamespaceService::get_inode(GetInode request) {
    return ledger_.read([this, request](const State& state) -> Result<Outcome> {
        Inode inode = TRY(request.name.empty() ? state.inode(request.inode) : state.child(request.inode, request.name));
        if (inode.copies == 0) inode.copies = static_cast<std::uint32_t>(tuning_.copies);
        return look_at(inode, request.client);
    });
}

Task<Result<DirectoryPage>> NamespaceService::list(ListDirectory request) {
    return ledger_.read([request](const State& state) -> Result<DirectoryPage> {
        DirectoryPage page{.parent = TRY(state.directory(request.directory)).parent};
        const std::string first = request.after_name.empty() ? "" : request.after_name + '\0';
        for (auto& [key, entry] : state.tables().scan<1>(entry_table, {request.directory, first}, entries_per_page)) {
            page.entries.push_back({std::move(std::get<1>(key)), entry.inode, entry.kind});
        }
        page.more = page.entries.size() == entries_per_page;
        return page;
    });
}

Task<Result<std::vector<Outcome>>> NamespaceService::apply_changes(ApplyChanges request) {
    if (request.changes.size() > ApplyChanges::max_changes || encode(request).size() > max_changes_bytes) {
        co_return fail(Errc::too_large, "too many changes at once");
    }
    for (Change& change : request.changes) {
        if (auto* hold = std::get_if<SetHold>(&change); hold != nullptr && is_contended(hold->inode))
            hold->hold.delegated = false;
    }
    std::vector<Outcome> outcomes = CO_TRY(co_await ledger_.propose(request));
    for (std::size_t index = 0; index < std::min(outcomes.size(), request.changes.size()); ++index) {
        const auto* set = std::get_if<SetAttributes>(&request.changes[index]);
        if (set != nullptr && set->changes.size && !outcomes[index].obstacle) mapper_.end_cut(set->inode);
        for (const InodeView& view : outcomes[index].inodes) watch_.notify(view.attributes.inode);
    }
    co_return outcomes;
}

Task<Result<Done>> NamespaceService::make_way(MakeWay request) {
    const InodeId id = request.obstacle.inode;
    const Deadline deadline = env_.loop.after(longest_wait);
    for (bool first = true;; first = false) {
        note_contention(id, first);
        const Result<Inode> inode = co_await ledger_.inode(id);
        if (!inode || env_.loop.now() >= deadline) co_return Done{};
        const std::vector<ClientId> holders = delegations_against(*inode, request.client, request.obstacle.need);
        if (holders.empty()) break;
        env_.log.probe("delegation recalled");
        for (const ClientId holder : holders) leases_.notify(holder, {id});
        co_await watch_.wait(id, env_.loop.after(recall_period));
    }
    const Result<> sealed = request.obstacle.need == Need::cut ? co_await mapper_.begin_cut(id) : Result<>();
    if (!sealed && sealed.error().code != Errc::not_found) co_return std::unexpected(sealed.error());
    co_return Done{};
}

void NamespaceService::note_contention(InodeId inode, bool is_new_request) {
    const Instant now = env_.loop.now();
    if (is_new_request) std::erase_if(contention_, [now](const auto& entry) { return entry.second.until < now; });
    const auto [entry, is_first] = contention_.try_emplace(inode);
    entry->second = {now + contention_time, entry->second.repeated || (is_new_request && !is_first)};
}

bool NamespaceService::is_contended(InodeId inode) const {
    const auto entry = contention_.find(inode);
    return entry != contention_.end() && entry->second.repeated && env_.loop.now() < entry->second.until;
}

}  // namespace gabion::master
