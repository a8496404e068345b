#include "metamaster/ops/scope.h"

#include <algorithm>

#include "common/posix/rules.h"
#include "metamaster/ops/holds.h"

namespace gabion::master {
namespace {

constexpr std::size_t max_ranges = 256;
constexpr std::size_t everything = std::numeric_limits<std::uint32_t>::max();

InodeId parent_of(const State& state, InodeId directory) {
    return directory == root_inode ? InodeId{} : state.inode(directory).value_or(Inode{}).parent;
}

bool has_confined_clients(const State& state) { return !state.tables().scan(confined_table, {}, 1).empty(); }

bool only_reads(const Change& change) {
    if (const auto* hold = std::get_if<SetHold>(&change)) return hold->hold.mode != HoldMode::write;
    if (const auto* set = std::get_if<SetLocks>(&change))
        return std::ranges::count(set->locks, LockMode::exclusive, &Lock::mode) == 0;
    return std::holds_alternative<Release>(change);
}

}  // namespace

/// It has no case for "any other", so that a new kind of change does not compile until it has a rule.
class Scope::Reach {
public:
    explicit Reach(Scope& scope) : scope_(scope) {}

    bool operator()(const Make& change) { return scope_.contains(change.directory); }
    bool operator()(const Remove& change) { return scope_.contains(change.directory); }
    bool operator()(const SetAttributes& change) { return reaches(change.inode, HoldMode::write); }
    bool operator()(const Rewrite& change) { return reaches(change.attributes.inode, HoldMode::write); }
    bool operator()(const Touch& change) { return reaches(change.inode, HoldMode::read); }
    bool operator()(const ConfirmCuts& change) { return reaches(change.inode, HoldMode::read); }
    bool operator()(const SetCopies& change) { return reaches(change.inode, std::nullopt); }
    bool operator()(const SetLocks& change) { return reaches(change.inode, HoldMode::read); }

    bool operator()(const SetHold& change) {
        if (reaches(change.inode, change.hold.mode)) return true;
        const Inode deleted = scope_.state_.tables().get(inode_table, {change.inode}).value_or(Inode{});
        return change.hold.mode == HoldMode::read && std::ranges::count(deleted.deleted_within, scope_.client_) > 0;
    }

    bool operator()(const AddName& change) {
        return scope_.contains(change.directory) && reaches(change.inode, std::nullopt);
    }

    bool operator()(const Rename& change) {
        return scope_.contains(change.from_directory) && scope_.contains(change.to_directory);
    }

    bool operator()(const Claim& change) {
        return std::ranges::all_of(change.directories, [this](InodeId id) { return scope_.contains(id); });
    }

    /// These two touch only what is the client's own.
    bool operator()(const Release& /*change*/) { return true; }
    bool operator()(const SwitchPack& /*change*/) { return true; }

private:
    /// Whether it is inside, or else is a file on which the client has at least that hold.
    bool reaches(InodeId id, std::optional<HoldMode> enough) {
        const Result<Inode> inode = scope_.state_.inode(id);
        if (!inode) return false;
        const Hold* hold = hold_of(*inode, scope_.client_);
        return (enough && hold != nullptr && hold->wish.mode >= *enough) || scope_.is_inside(*inode);
    }

    Scope& scope_;
};

bool Scope::contains(InodeId directory) {
    if (!limits_.is_confined()) return true;
    std::vector<InodeId> passed;
    for (; directory != limits_.root && !inside_.contains(directory); directory = parent_of(state_, directory)) {
        if (directory == InodeId{}) return false;
        passed.push_back(directory);
    }
    inside_.insert(passed.begin(), passed.end());
    return true;
}

bool Scope::is_inside(const Inode& inode) {
    if (inode.id() == limits_.root || contains(inode.parent)) return true;
    if (inode.is_directory() || inode.attributes.links < 2) return false;
    for (InodeId directory{};; directory = InodeId{raw(directory) + 1}) {
        const auto rows = state_.tables().scan<1>(further_name_table, {inode.id(), directory, ""}, 1);
        if (rows.empty()) return false;
        directory = std::get<1>(rows.front().key);
        if (contains(directory)) return true;
    }
}

Result<Inode> Scope::inode(InodeId id) {
    Result<Inode> found = state_.inode(id);
    if (found && limits_.is_confined() && hold_of(*found, client_) == nullptr && !is_inside(*found))
        return posix::no_such_name();
    return found;
}

Result<Inode> Scope::directory(InodeId id) {
    if (limits_.is_confined()) TRY(inode(id));
    return state_.directory(id);
}

Result<> Scope::check(const Change& change) {
    if (limits_.read_only && !only_reads(change)) return check_writable(limits_);
    if (limits_.is_confined() && !std::visit(Reach(*this), change)) return posix::no_such_name();
    return {};
}

void Scope::hide(InodeView& view) {
    const bool is_root = view.id() == limits_.root;
    if (!is_root && contains(view.parent)) return;
    view.parent = is_root ? view.id() : InodeId{};
    view.name.clear();
}

Invalidate Scope::narrow(const Invalidate& request) {
    std::set<Doomed> told;
    for (const Doomed& item : request.doomed)
        told.insert(contains(item.directory) ? item : Doomed{.directory = item.directory, .whole = true});
    return {{told.begin(), told.end()}};
}

Result<> check_writable(const Limits& limits) {
    if (limits.read_only) return fail(Errc::read_only, "this key may only read");
    return {};
}

Change stand_in_for(const Error& refusal) {
    return SetHold{.hold = {refusal.code == Errc::read_only ? HoldMode::write : HoldMode::none}};
}

std::optional<Obstacle> delegation_leaving(const State& state, const Inode& moved, InodeId from, InodeId to) {
    if (!moved.is_directory() || from == to || !has_confined_clients(state)) return std::nullopt;
    Scope subtree(state, {moved.id()});
    for (InodeId root = from; root != InodeId{}; root = parent_of(state, root)) {
        const auto clients = state.tables().scan<1>(confined_table, {root, {}}, everything);
        if (!clients.empty() && Scope(state, {root}).contains(to)) break;
        for (const auto& client : clients) {
            for (const auto& hold : state.tables().scan<1>(hold_table, {std::get<1>(client.key), {}}, everything)) {
                const InodeId held = std::get<1>(hold.key);
                if (state.directory(held) && subtree.contains(held)) return Obstacle{held, Need::write};
            }
        }
    }
    return std::nullopt;
}

void note_deletion(const State& state, InodeId directory, Inode& file) {
    const bool lives_on = state.keeps_deleted() || !file.holds.empty();
    if (!lives_on || file.is_directory() || file.attributes.links > 0 || !has_confined_clients(state)) return;
    for (; directory != InodeId{}; directory = parent_of(state, directory)) {
        for (const auto& row : state.tables().scan<1>(confined_table, {directory, {}}, everything))
            file.deleted_within.push_back(std::get<1>(row.key));
    }
}

Result<> account_for_numbers(State& state, ClientId client, const Change& change, const Outcome& outcome) {
    const auto* claim = std::get_if<Claim>(&change);
    const auto* make = std::get_if<Make>(&change);
    const std::uint64_t granted = claim == nullptr ? 0 : claim->inodes;
    const std::uint64_t used = make == nullptr ? 0 : raw(make->id);
    if (granted == 0 && used == 0) return {};

    std::vector<InodeRange> ranges = state.tables().get(granted_table, {client}).value_or(std::vector<InodeRange>());
    if (granted > 0) {
        if (ranges.size() == max_ranges) return fail(Errc::too_large, "too many inode numbers are unused");
        ranges.push_back({outcome.issued, outcome.issued + granted});
    } else {
        std::erase_if(ranges, [used](const InodeRange& range) { return range.end <= used; });
        if (ranges.empty() || used < ranges.front().begin)
            return fail(Errc::invalid_argument, "inode number {} is not free", used);
        ranges.front().begin = used + 1;
    }
    state.tables().put(granted_table, {client}, ranges);
    return {};
}

}  // namespace gabion::master
