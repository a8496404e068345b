#include "fuse/lends.h"

#include <algorithm>

namespace gabion::fuse {
namespace {

constexpr Duration max_lend = 1s;
constexpr Duration sweep_period = 500ms;

/// Of each kind. Beyond that nothing is lent, until some have run out.
constexpr std::size_t max_records = 100'000;

constexpr InodeId no_inode{};
constexpr InodeId any_inode{UINT64_MAX};

bool covers(InodeId pattern, InodeId inode) { return pattern == inode || pattern == any_inode; }

double seconds_of(Duration duration) { return std::chrono::duration<double>(duration).count(); }

/// An answer wakes the thread, and nothing that it then does with the answer is an interruptible sleep.
bool may_be_in_kernel(pid_t thread) {
    const std::string state = thread_status(thread, "State");
    return state.starts_with('R') || state.starts_with('D');
}

}  // namespace

fuse_entry_param Lends::lend_found(pid_t thread, const Place& where, const client::Stat& stat) {
    const Instant now = loop_.now();
    const fuse_entry_param entry = lend_entry(thread, where, stat, now);
    transits_[thread] = {now, entry.entry_timeout > 0 ? where.directory : no_inode, stat.attributes.inode};
    return entry;
}

std::optional<fuse_entry_param> Lends::lend_listed(pid_t thread, const Place& where, const client::Stat& stat) {
    if (!known_.former_places(where, stat.attributes.inode).empty()) return std::nullopt;
    const Instant now = loop_.now();
    transits_[thread] = {now, no_inode, any_inode};
    return lend_entry(thread, where, stat, now);
}

Duration Lends::lend_attributes(pid_t thread, const client::Stat& stat) {
    const Instant now = loop_.now();
    transits_[thread] = {now, no_inode, stat.attributes.inode};
    return lend_attributes(thread, no_inode, stat, now);
}

Duration Lends::lifetime(pid_t thread, Instant valid_until, Instant now) {
    if (now >= next_sweep_) sweep(now);
    // A thread outside our namespace has no id, so nothing would tell when its answer has arrived.
    if (thread == 0 ||
        std::max({names_.size(), names_by_inode_.size(), attributes_.size(), entries_.size()}) >= max_records)
        return {};
    return std::clamp(valid_until, now + max_transit, now + max_lend) - now - max_transit;
}

bool Lends::may_lend_attributes(InodeId inode, Instant now) const {
    const auto unrest = unrest_.find(inode);
    return !known_.has_several_nodes(inode) &&
           (unrest == unrest_.end() || (unrest->second.bars == 0 && unrest->second.withheld_until <= now));
}

bool Lends::may_lend_names(InodeId directory, Instant now) const {
    const auto unrest = unrest_.find(directory);
    return lends_names_ && !known_.has_several_nodes(directory) &&
           (unrest == unrest_.end() || (unrest->second.withdrawals == 0 && unrest->second.until <= now));
}

fuse_entry_param Lends::lend_entry(pid_t thread, const Place& where, const client::Stat& stat, Instant now) {
    fuse_entry_param entry = known_.entry(where, stat.attributes);
    drop_outdated_acl(stat.attributes);
    const Duration attributes_time = lend_attributes(thread, where.directory, stat, now);
    if (attributes_time == Duration::zero()) return entry;
    entry.attr_timeout = seconds_of(attributes_time);

    const bool lendable = may_lend_names(where.directory, now) && !known_.is_unconfirmed(entry.ino);
    const Duration time =
        lendable ? std::min(attributes_time, lifetime(thread, stat.name_valid_until, now)) : Duration::zero();
    entry.entry_timeout = seconds_of(time);

    Name& name = names_[{where.directory, where.name}];
    name = {.until = std::max(name.until, entry.entry_timeout == 0 ? Instant() : now + time + max_transit),
            .kept_until = now + max_lend,
            .inode = stat.attributes.inode,
            .is_directory = stat.attributes.kind == InodeKind::directory,
            .serial = ++last_serial_};
    names_by_inode_[{name.inode, where.directory, where.name}] = name.until;
    return entry;
}

Duration Lends::lend_attributes(pid_t thread, InodeId directory, const client::Stat& stat, Instant now) {
    const InodeId inode = stat.attributes.inode;
    const Duration time = lifetime(thread, stat.valid_until, now);
    if (time == Duration::zero() || !may_lend_attributes(inode, now) || known_.has_several_nodes(directory)) return {};

    LentAttributes& lent = attributes_[inode];
    lent = {now, std::max(lent.until, now + time + max_transit), directory, stat.attributes.changed};
    if (stat.attributes.kind != InodeKind::directory) entries_[{directory, inode}] = lent.until;
    return time;
}

void Lends::note_acl(InodeId inode) {
    if (acls_.size() >= max_records) void_nodes(acls_.extract(acls_.begin()).key());
    const auto lent = attributes_.find(inode);
    acls_[inode] = lent == attributes_.end() ? WallTime() : lent->second.changed;
}

// The kernel forgets an ACL whenever it refreshes the attributes, except when it finds the inode under a new name.
void Lends::drop_outdated_acl(const Attributes& attributes) {
    const auto acl = acls_.find(attributes.inode);
    if (acl == acls_.end() || acl->second == attributes.changed) return;
    acls_.erase(acl);
    void_nodes(attributes.inode);
}

// The kernel marks the directory's times as stale by itself, but an older answer that arrives later clears the mark.
void Lends::note_change(InodeId directory) {
    const Instant now = loop_.now();
    std::erase_if(transits_, [&](const auto& transit) { return transit.second.given + max_transit <= now; });
    if (std::ranges::any_of(transits_, [&](const auto& transit) { return covers(transit.second.inode, directory); })) {
        end_lend(directory);
    }
}

void Lends::follow_rename(const client::Location& from, const client::Location& to) {
    if (const auto old = names_.find({from.directory, from.name}); old != names_.end()) {
        end_lend(old->second.inode);
        Name& name = names_.try_emplace({to.directory, to.name}, old->second).first->second;
        name.until = std::max(name.until, old->second.until);
        name.kept_until = std::max(name.kept_until, old->second.kept_until);
        name.is_directory = name.is_directory || old->second.is_directory;
        name.serial = ++last_serial_;
        names_by_inode_[{old->second.inode, to.directory, to.name}] = name.until;
    }
    for (auto& [thread, transit] : transits_) {
        if (transit.directory == from.directory && from.directory != to.directory) transit.directory = any_inode;
    }
}

bool Lends::void_nodes(InodeId inode) {
    bool found = false;
    for (const fuse_ino_t node : known_.nodes_of(inode)) found = device_.void_attributes(node) || found;
    return found;
}

void Lends::end_lend(InodeId inode) {
    if (attributes_.contains(inode)) void_attributes(inode);
}

std::optional<Lends::Missed> Lends::void_attributes(InodeId inode) {
    const bool voided = void_nodes(inode);
    const auto lent = attributes_.find(inode);
    if (lent == attributes_.end()) return std::nullopt;
    const Missed missed{lent->second.directory, lent->second.given + max_transit};
    if (!voided && missed.directory != no_inode && missed.until > loop_.now()) return missed;
    entries_.erase({missed.directory, inode});
    attributes_.erase(lent);
    return std::nullopt;
}

std::vector<InodeId> Lends::lent_entries(InodeId directory) {
    std::vector<InodeId> inodes;
    for (const InodeId place : {directory, no_inode}) {
        auto entry = entries_.lower_bound({place, no_inode});
        while (entry != entries_.end() && entry->first.first == place) {
            if (attributes_.contains(entry->first.second)) {
                inodes.push_back((entry++)->first.second);
            } else {
                entry = entries_.erase(entry);
            }
        }
    }
    return inodes;
}

Lends::Names Lends::lent_names(InodeId directory, const std::string& only) const {
    const Instant now = loop_.now();
    Names names;
    for (auto lent = names_.lower_bound({directory, only}); lent != names_.end(); ++lent) {
        const auto& [place, name] = lent->first;
        if (place != directory || (!only.empty() && name != only)) break;
        if (lent->second.until > now) names.emplace_back(name, lent->second);
    }
    return names;
}

std::vector<client::Location> Lends::names_of(InodeId inode) const {
    std::vector<client::Location> names;
    for (auto lent = names_by_inode_.lower_bound({inode, no_inode, ""}); lent != names_by_inode_.end(); ++lent) {
        const auto& [named, directory, name] = lent->first;
        if (named != inode) break;
        names.push_back({directory, name});
    }
    return names;
}

void Lends::strike(InodeId directory, const Names& names) {
    for (const auto& [name, voided] : names) {
        const auto lent = names_.find({directory, name});
        if (lent != names_.end() && lent->second.serial == voided.serial) names_.erase(lent);
    }
}

bool Lends::has_name_in_transit(InodeId directory, Instant time) {
    const Instant now = loop_.now();
    const auto matters = [&](const auto& transit) {
        return covers(transit.second.directory, directory) && transit.second.given <= time;
    };
    std::erase_if(transits_, [&](const auto& transit) {
        return transit.second.given + max_transit <= now || (matters(transit) && !may_be_in_kernel(transit.first));
    });
    return std::ranges::any_of(transits_, matters);
}

void Lends::withhold(InodeId directory) {
    Unrest& unrest = unrest_[directory];
    unrest.withheld_until = loop_.after(max_lend);
    unrest.until = std::max(unrest.until, unrest.withheld_until);
}

bool Lends::is_barred(InodeId directory) const {
    const auto unrest = unrest_.find(directory);
    return unrest != unrest_.end() && unrest->second.bars > 0;
}

void Lends::sweep(Instant now) {
    next_sweep_ = now + sweep_period;
    const auto has_run_out = [now](const auto& record) { return record.second.until <= now; };
    std::erase_if(names_, [now](const auto& name) { return name.second.kept_until <= now; });
    std::erase_if(attributes_, has_run_out);
    const auto is_past = [now](const auto& record) { return record.second <= now; };
    std::erase_if(entries_, is_past);
    std::erase_if(names_by_inode_, is_past);
    std::erase_if(transits_, [now](const auto& transit) { return transit.second.given + max_transit <= now; });
    std::erase_if(unrest_, [&](const auto& unrest) { return unrest.second.withdrawals == 0 && has_run_out(unrest); });
}

}  // namespace gabion::fuse
