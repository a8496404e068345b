#include "fuse/known_inodes.h"

namespace gabion::fuse {

InodeId KnownInodes::inode_of(fuse_ino_t node) const {
    if (const auto known = nodes_.find(node); known != nodes_.end()) return known->second.inode;
    return node == FUSE_ROOT_ID ? root_ : InodeId{node};
}

std::vector<fuse_ino_t> KnownInodes::nodes_of(InodeId inode) const {
    if (inode == root_) return {FUSE_ROOT_ID};
    const auto known = inodes_.find(inode);
    return known == inodes_.end() ? std::vector<fuse_ino_t>{raw(inode)} : known->second.nodes;
}

bool KnownInodes::has_several_nodes(InodeId inode) const {
    const auto known = inodes_.find(inode);
    return known != inodes_.end() && known->second.nodes.size() > 1;
}

fuse_ino_t KnownInodes::node_at(const Place& place) const {
    const auto found = places_.find({place.parent, place.name});
    return found == places_.end() ? 0 : found->second;
}

// Under the same parent, the kernel needs no lock to give a node another name.
fuse_ino_t KnownInodes::node_for(const Place& place, InodeId directory) const {
    const auto known = inodes_.find(directory);
    if (known == inodes_.end()) return 0;
    fuse_ino_t found = 0;
    for (const fuse_ino_t node : known->second.nodes) {
        const Place& current = nodes_.at(node).place;
        if (current.parent == place.parent && (found == 0 || current.name == place.name)) found = node;
    }
    return found;
}

std::vector<Place> KnownInodes::former_places(const Place& place, InodeId inode) const {
    std::vector<Place> places;
    const auto known = inodes_.find(inode);
    if (known == inodes_.end() || known->second.last.kind != InodeKind::directory || node_for(place, inode) != 0) {
        return places;
    }
    places.reserve(known->second.nodes.size());
    for (const fuse_ino_t node : known->second.nodes) places.push_back(nodes_.at(node).place);
    return places;
}

fuse_ino_t KnownInodes::add_node(InodeId inode) {
    std::vector<fuse_ino_t>& nodes = inodes_[inode].nodes;
    nodes.push_back(nodes.empty() ? raw(inode) : ++last_further_node_);
    nodes_[nodes.back()] = {.inode = inode};
    return nodes.back();
}

fuse_entry_param KnownInodes::entry(const Place& place, const Attributes& attributes) {
    const InodeKind kind = attributes.kind;
    fuse_ino_t id = raw(attributes.inode);
    if (kind == InodeKind::directory) {
        id = node_for(place, attributes.inode);
        if (id == 0) id = add_node(attributes.inode);
        Node& node = nodes_.at(id);
        node.confirmed = node.lookups++ == 0 || node.place.name == place.name;
        put(id, place);
    } else {
        put(node_at(place), {});
        if (kind == InodeKind::file ? place.name.ends_with("-shm") : kind != InodeKind::symlink) {
            ++nodes_.at(nodes_.contains(id) ? id : add_node(attributes.inode)).lookups;
        }
    }
    update(attributes);
    return {.ino = id, .attr = to_stat(attributes)};
}

// The node that had the place loses it for good: a rename that is under way may still take it to another parent.
void KnownInodes::put(fuse_ino_t node, const Place& place) {
    if (!nodes_.contains(node)) return;
    if (const fuse_ino_t other = node_at(place); other != node) put(other, {});
    const Place old = std::exchange(nodes_.at(node).place, place);
    places_.erase({old.parent, old.name});
    if (place.parent != 0) places_[{place.parent, place.name}] = node;
}

bool KnownInodes::is_unconfirmed(fuse_ino_t node) const { return nodes_.contains(node) && !nodes_.at(node).confirmed; }

void KnownInodes::update(const Attributes& attributes) {
    if (const auto known = inodes_.find(attributes.inode); known != inodes_.end()) known->second.last = attributes;
}

void KnownInodes::forget(fuse_ino_t node, std::uint64_t lookups) {
    const auto known = nodes_.find(node);
    if (known == nodes_.end()) return;
    if (known->second.lookups > lookups) {
        known->second.lookups -= lookups;
        return;
    }
    put(node, {});
    const InodeId inode = known->second.inode;
    nodes_.erase(known);
    std::erase(inodes_.at(inode).nodes, node);
    if (inodes_.at(inode).nodes.empty()) inodes_.erase(inode);
}

KnownInodes::Renamed KnownInodes::before_rename(const Place& from, const Place& to) const {
    return {node_at(from), node_at(to)};
}

void KnownInodes::follow_rename(Renamed nodes, const Place& from, const Place& to, Replace replace) {
    put(nodes.second, {});
    put(nodes.first, is_unconfirmed(nodes.first) ? Place() : to);
    if (replace == Replace::exchange && !is_unconfirmed(nodes.second)) put(nodes.second, from);
}

std::optional<Attributes> KnownInodes::remains(InodeId inode) const {
    if (!inodes_.contains(inode) || is_sqlite_index(inode)) return std::nullopt;
    Attributes attributes = inodes_.at(inode).last;
    attributes.links = 0;
    return attributes;
}

bool KnownInodes::is_sqlite_index(InodeId inode) const {
    return inodes_.contains(inode) && inodes_.at(inode).last.kind == InodeKind::file;
}

}  // namespace gabion::fuse
