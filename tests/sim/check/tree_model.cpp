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
    if (const Entry* victim = find(call.to_directory, call.to_name)) {
        if (victim != &moved) reasons = reasons_to_keep(*victim, moved.kind == InodeKind::directory);
        if (!call.replace) reasons.insert(Errc::exists);
    }
    if (!exists(call.to_directory)) reasons.insert(Errc::not_found);
    for (InodeId above = call.to_directory; above != InodeId{}; above = parent_of(above)) {
        if (above == moved.inode) reasons.insert(Errc::invalid_argument);
    }
    return reasons;
}

std::set<Errc> TreeModel::reasons_to_refuse(const TreeCall& call) const {
    if (!exists(call.directory)) return {Errc::not_found};
    if (call.verb == Verb::list) return {};
    const Entry* entry = find(call.directory, call.name);
    if (call.verb == Verb::make) return entry == nullptr ? std::set<Errc>() : std::set{Errc::exists};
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

bool TreeModel::apply(const TreeCall& call) {
    const std::set<Errc> reasons = reasons_to_refuse(call);
    if (call.refusal) return reasons.contains(*call.refusal);
    if (!reasons.empty()) return false;
    const Place place{call.directory, call.name};
    switch (call.verb) {
        case Verb::lookup:
            return entries_.at(place) == Entry{call.inode, call.kind};
        case Verb::list:
            return lists_as(call.directory, call.page);
        case Verb::make:
            entries_[place] = {call.inode, call.kind};
            break;
        case Verb::unlink:
        case Verb::remove_directory:
            entries_.erase(place);
            break;
        case Verb::rename:
            const Entry moved = entries_.extract(place).mapped();
            entries_[{call.to_directory, call.to_name}] = moved;
            break;
    }
    return true;
}

}  // namespace gabion::sim
