#include "tests/sim/check/tree_model.h"

#include <algorithm>

namespace gabion::sim {

const TreeModel::Entry* TreeModel::find(InodeId directory, const std::string& name) const {
    const auto found = entries_.find({directory, name});
    return found == entries_.end() ? nullptr : &found->second;
}

InodeId TreeModel::parent_of(InodeId inode) const {
    const auto found = std::ranges::find(entries_, inode, [](const auto& entry) { return entry.second.inode; });
    return found == entries_.end() ? InodeId{} : found->first.first;
}

bool TreeModel::is_within(InodeId directory, InodeId ancestor) const {
    // The count ends a loop, which undoing a rename can make in an order of calls that is going nowhere.
    for (std::size_t steps = 0; directory != InodeId{} && steps <= entries_.size(); ++steps) {
        if (directory == ancestor) return true;
        directory = parent_of(directory);
    }
    return false;
}

TreeModel::Marks TreeModel::marks_of(InodeId inode) const {
    const auto found = marks_.find(inode);
    return found == marks_.end() ? Marks() : found->second;
}

TreeCall::Status TreeModel::status_of(InodeId inode) const {
    std::uint32_t links = inode == top_ ? 2 : 0;
    for (const auto& [place, entry] : entries_) {
        const bool is_directory = entry.kind == InodeKind::directory;
        if (entry.inode == inode) links += is_directory ? 2 : 1;
        if (place.first == inode && is_directory) ++links;
    }
    return {links, marks_of(inode).mode};
}

std::set<Errc> TreeModel::reasons_to_keep(const Entry& victim, bool directory_meant) const {
    if (victim.kind != InodeKind::directory) return directory_meant ? std::set{Errc::not_directory} : std::set<Errc>();
    std::set<Errc> reasons;
    if (!directory_meant) reasons.insert(Errc::is_directory);
    const auto child = entries_.lower_bound({victim.inode, ""});
    if (child != entries_.end() && child->first.first == victim.inode) reasons.insert(Errc::not_empty);
    return reasons;
}

std::set<Errc> TreeModel::reasons_not_to_move(const Entry& moved, const TreeCall& call) const {
    std::set<Errc> reasons;
    const Entry* other = find(call.to_directory, call.to_name);
    if (call.replace == Replace::exchange) {
        if (other == nullptr) reasons.insert(Errc::not_found);
        if (other != nullptr && is_within(call.directory, other->inode)) reasons.insert(Errc::invalid_argument);
    } else if (other != nullptr) {
        if (*other != moved) reasons = reasons_to_keep(*other, moved.kind == InodeKind::directory);
        if (call.replace == Replace::refused) reasons.insert(Errc::exists);
    }
    if (!exists(call.to_directory)) reasons.insert(Errc::not_found);
    if (is_within(call.to_directory, moved.inode)) reasons.insert(Errc::invalid_argument);
    return reasons;
}

std::set<Errc> TreeModel::reasons_to_refuse(const TreeCall& call) const {
    if (!exists(call.directory)) return {Errc::not_found};
    if (call.verb == Verb::list) return {};
    const Entry* entry = find(call.directory, call.name);
    if (call.verb == Verb::make || call.verb == Verb::link) {
        std::set<Errc> reasons;
        if (entry != nullptr) reasons.insert(Errc::exists);
        if (call.verb == Verb::link && !exists(call.inode)) reasons.insert(Errc::not_found);
        return reasons;
    }
    if (entry == nullptr) return {Errc::not_found};
    if (call.verb == Verb::lookup) return {};
    if (call.verb == Verb::rename) return reasons_not_to_move(*entry, call);
    return reasons_to_keep(*entry, call.verb == Verb::remove_directory);
}

bool TreeModel::lists_as(InodeId directory, const DirectoryPage& page) const {
    if (page.more || (directory != top_ && page.parent != parent_of(directory))) return false;
    const auto same = [](const auto& entry, const NamedInode& listed) {
        const auto [inode, kind] = entry.second;
        return entry.first.second == listed.name && kind == listed.kind &&
               (inode == listed.inode || raw(inode) >= first_placeholder);
    };
    return std::ranges::equal(entries_.lower_bound({directory, ""}),
                              entries_.lower_bound({InodeId{raw(directory) + 1}, ""}), page.entries.begin(),
                              page.entries.end(), same);
}

bool TreeModel::shows(const TreeCall& call) const {
    if (call.verb == Verb::list) return lists_as(call.directory, call.page);
    if (call.verb == Verb::get_tag) return marks_of(call.inode).tag == call.value;
    if (call.verb == Verb::lookup && *find(call.directory, call.name) != Entry{call.inode, call.kind}) return false;
    return !call.status || *call.status == status_of(call.inode);
}

void TreeModel::put(const Place& place, std::optional<Entry> entry, Undo& undo) {
    const auto old = entries_.extract(place);
    undo.entries.emplace(place, old ? std::optional(old.mapped()) : std::nullopt);
    if (entry) entries_.emplace(place, *entry);
}

TreeModel::Undo TreeModel::change(const TreeCall& call) {
    Undo undo;
    const Place place{call.directory, call.name};
    if (call.verb == Verb::set_mode || call.verb == Verb::set_tag) {
        Marks& marks = marks_[call.inode];
        undo.marks.emplace(call.inode, marks);
        (call.verb == Verb::set_mode ? marks.mode : marks.tag) = call.value;
    } else if (call.verb == Verb::make || call.verb == Verb::link) {
        put(place, Entry{call.inode, call.kind}, undo);
    } else if (call.verb != Verb::rename) {
        put(place, std::nullopt, undo);
    } else {
        const Entry moved = entries_.at(place);
        const Entry* other = find(call.to_directory, call.to_name);
        if (other != nullptr && *other == moved) return undo;
        put(place, call.replace == Replace::exchange ? std::optional(*other) : std::nullopt, undo);
        put({call.to_directory, call.to_name}, moved, undo);
    }
    return undo;
}

std::optional<TreeModel::Undo> TreeModel::apply(const TreeCall& call) {
    // An inode that has lost its last name answers by number for as long as somebody has it open.
    const bool by_number = call.directory == InodeId{};
    if (call.refusal) {
        const bool fits = by_number ? call.refusal == Errc::not_found && !exists(call.inode)
                                    : reasons_to_refuse(call).contains(*call.refusal);
        return fits ? std::optional(Undo()) : std::nullopt;
    }
    if (!by_number && !reasons_to_refuse(call).empty()) return std::nullopt;
    if (call.is_change()) return change(call);
    return shows(call) ? std::optional(Undo()) : std::nullopt;
}

void TreeModel::undo(const Undo& change) {
    Undo unused;
    for (const auto& [place, entry] : change.entries) put(place, entry, unused);
    for (const auto& [inode, marks] : change.marks) marks_[inode] = marks;
}

std::set<InodeId> TreeModel::footprint(const TreeCall& call) const {
    std::set<InodeId> inodes{call.directory, call.to_directory};
    if (call.verb != Verb::lookup || call.status) inodes.insert(call.inode);
    if (call.is_change() && call.verb != Verb::make && call.verb != Verb::link) {
        for (const Entry* entry : {find(call.directory, call.name), find(call.to_directory, call.to_name)}) {
            if (entry != nullptr) inodes.insert(entry->inode);
        }
    }
    inodes.erase(InodeId{});
    return inodes;
}

}  // namespace gabion::sim
