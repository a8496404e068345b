#include "metamaster/clients/namespace_service.h"

#include <algorithm>

#include "metamaster/ops/holds.h"
#include "metamaster/ops/scope.h"

namespace gabion::master {
namespace {

constexpr Duration recall_period = 100ms;
constexpr Duration longest_wait = 5s;
constexpr Duration time_to_take_a_lock = 5ms;

/// An inode that needs a second recall within this time is not delegated again for as long. Otherwise a stream of new
/// delegations could keep one client out for ever.
constexpr Duration contention_time = 1s;

Result<> check_size(const std::vector<TimedChange>& changes, std::size_t max_changes) {
    const auto is_too_wide = [](const TimedChange& timed) {
        const auto* claim = std::get_if<Claim>(&timed.change);
        const auto* release = std::get_if<Release>(&timed.change);
        return (claim != nullptr && claim->directories.size() > Claim::max_directories) ||
               (release != nullptr && release->directories.size() > Release::max_directories);
    };
    if (changes.size() > max_changes || encode(changes).size() > max_batch_bytes ||
        std::ranges::any_of(changes, is_too_wide))
        return fail(Errc::too_large, "too many changes at once");
    return {};
}

/// The log enforces the limits. This keeps what it would refuse from first clearing other clients' caches, and from
/// earning the client word of changes outside.
std::vector<TimedChange> screened(Scope scope, std::vector<TimedChange> changes) {
    for (TimedChange& timed : changes) {
        if (auto* release = std::get_if<Release>(&timed.change))
            std::erase_if(release->directories, [&](InodeId directory) { return !scope.contains(directory); });
        if (const Result<> allowed = scope.check(timed.change); !allowed) timed.change = stand_in_for(allowed.error());
    }
    return changes;
}

}  // namespace

void NamespaceService::amend(Change& change) const {
    if (auto* hold = std::get_if<SetHold>(&change); hold != nullptr && is_contended(hold->inode))
        hold->hold.delegated = false;
    if (auto* claim = std::get_if<Claim>(&change))
        std::erase_if(claim->directories, [this](InodeId directory) { return is_contended(directory); });
    if (auto* pack = std::get_if<SwitchPack>(&change)) pack->capacity = tuning_.chunk_size;
}

Task<Result<std::vector<Outcome>>> NamespaceService::apply_changes(Limits limits, ApplyChanges request) {
    CO_TRY(check_size(request.changes, ApplyChanges::max_changes));
    if (limits != Limits{}) {
        request.changes = CO_TRY(co_await ledger_.read(
            [&](const State& state) { return screened({state, limits, request.client}, request.changes); }));
    }
    for (TimedChange& timed : request.changes) amend(timed.change);
    Sharing::Passage passage(sharing_, request.client);
    CO_TRY(co_await passage.clear(request.changes));
    request.keep_deleted = sharing_.is_someone_unaware();
    std::vector<Outcome> outcomes = CO_TRY(co_await ledger_.propose(request));
    for (std::size_t index = 0; index < std::min(outcomes.size(), request.changes.size()); ++index) {
        const Change& change = request.changes[index].change;
        const auto* set = std::get_if<SetAttributes>(&change);
        if (set != nullptr && set->changes.size && !outcomes[index].obstacle) mapper_.end_cut(set->inode);
        if (const auto* release = std::get_if<Release>(&change)) {
            for (const InodeId directory : release->directories) watch_.notify(directory);
        }
        for (const InodeView& view : outcomes[index].inodes) watch_.notify(view.attributes.inode);
    }
    co_return outcomes;
}

// Nobody else can have cached what is under an exclusive delegation.
Task<Result<std::vector<Error>>> NamespaceService::apply_ahead(ApplyAhead request) {
    CO_TRY(check_size(request.part.changes, StreamPart::max_changes));
    request.keep_deleted = sharing_.is_someone_unaware();
    co_return co_await ledger_.propose(std::move(request));
}

Task<Result<std::optional<Lock>>> NamespaceService::find_lock(FindLock request) {
    const Deadline deadline = env_.loop.after(longest_wait);
    const Lock& wanted = request.wanted;
    std::optional<KeyedMutex<LockQueue>::Guard> turn;
    for (;;) {
        const Inode file = CO_TRY(co_await ledger_.inode(request.inode));
        CO_TRY(check_holder(file, request.client));
        const std::optional<Lock> lock = lock_against(file, request.client, wanted);
        if (!lock || !request.wait || env_.loop.now() >= deadline) co_return lock;
        // Those who want the same lock take turns to watch it. One with locks of its own may be what they wait for.
        if (!turn && hold_of(file, request.client)->locks.empty()) {
            const LockQueue queue{request.inode, wanted.family, wanted.mode, wanted.begin, wanted.end};
            const bool is_behind_another = lock_queues_.locked(queue);
            turn = co_await lock_queues_.lock(queue, deadline);
            if (is_behind_another && wanted.mode == LockMode::exclusive)
                co_await watch_.wait(request.inode, env_.loop.after(time_to_take_a_lock));
        } else {
            co_await watch_.wait(request.inode, env_.loop.after(recall_period));
        }
    }
}

Task<Result<Done>> NamespaceService::make_way(Limits limits, MakeWay request) {
    const InodeId id = request.obstacle.inode;
    if (request.obstacle.need != Need::read) CO_TRY(check_writable(limits));
    const auto is_in_reach = [&](const State& state) {
        Scope scope(state, limits, request.client);
        const Change wanted =
            request.obstacle.need == Need::read ? Change(SetHold{id, {HoldMode::read}}) : SetAttributes{id};
        return scope.check(wanted).has_value();
    };
    if (limits.is_confined() && !CO_TRY(co_await ledger_.read(is_in_reach))) co_return Done{};
    const Deadline deadline = env_.loop.after(longest_wait);
    for (bool first = true;; first = false) {
        note_contention(id, first);
        const Result<Inode> inode = co_await ledger_.inode(id);
        if (!inode || env_.loop.now() >= deadline) co_return Done{};
        const std::vector<ClientId> holders = delegations_against(*inode, request.client, request.obstacle.need);
        if (holders.empty()) break;
        env_.log.probe("delegation recalled");
        for (const ClientId holder : holders) leases_.notify(holder, Recall{id});
        co_await watch_.wait(id, env_.loop.after(recall_period));
    }
    Result<> readied;
    if (request.obstacle.need == Need::cut) readied = co_await mapper_.begin_cut(id);
    if (request.obstacle.need == Need::unpack) readied = co_await mapper_.unpack(id);
    if (!readied && readied.error().code != Errc::not_found) co_return std::unexpected(readied.error());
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
