// Commands on the cluster as a whole.
#include <algorithm>

#include "metamaster/ops/commands.h"

namespace gabion::master {

Result<Done> apply(State& state, const Found& command) {
    if (state.tables().get(globals_table, {})) return Done{};
    state.tables().put(globals_table, {}, command.globals);
    // Like /tmp, so that a new cluster is usable by whoever mounts it, and users cannot delete each other's files.
    constexpr std::uint32_t root_mode = 01777;
    const WallTime now = state.now();
    state.save(Inode{{{root_inode, InodeKind::directory, root_mode, 0, 0, 2, 0, now, now, now}}, root_inode});
    return Done{};
}

Result<Done> apply(State& state, const PutDisk& command) {
    DiskRecord disk = command.disk;
    disk.standing = state.tables().get(disk_table, {disk.identity.id}).value_or(disk).standing;
    state.tables().put(disk_table, {disk.identity.id}, disk);
    return Done{};
}

Result<Done> apply(State& state, const SetStanding& command) {
    for (const DiskId id : command.disks) {
        std::optional<DiskRecord> disk = state.tables().get(disk_table, {id});
        if (!disk) return fail(Errc::not_found, "there is no such disk");
        if (disk->standing != Standing::removed) disk->standing = command.standing;
        state.tables().put(disk_table, {id}, *disk);
    }
    return Done{};
}

Result<Done> apply(State& state, const RemoveMaster& command) {
    Globals globals = state.globals();
    if (const auto master = std::ranges::find(globals.masters, command.name, &MasterAddress::name);
        master != globals.masters.end()) {
        globals.removed_masters.push_back(command.name);
        globals.removed_master_keys.push_back(master->key.control);
        globals.masters.erase(master);
    }
    if (globals.masters.empty()) return fail(Errc::invalid_argument, "{} is the last master", command.name);
    state.tables().put(globals_table, {}, globals);
    return Done{};
}

Result<Done> apply(State& state, const AddNode& command) {
    Globals globals = state.globals();
    const auto is_same = [&](const auto& known) { return known.name == command.name && known.key == command.key; };
    if (command.is_master ? std::ranges::any_of(globals.masters, is_same)
                          : std::ranges::any_of(globals.principals, is_same))
        return Done{};
    TRY(check_unused(state, globals, command.name, command.key));
    if (command.is_master && globals.masters.size() == max_masters)
        return fail(Errc::too_large, "a cluster may have at most {} masters", max_masters);
    std::erase(globals.removed_masters, command.name);
    if (command.is_master) {
        std::erase(globals.removed_master_keys, command.key.control);
        globals.masters.push_back({command.name, command.address, command.key});
    } else {
        globals.principals.push_back({command.name, Role::server, command.key});
        ++globals.roster_generation;
    }
    state.tables().put(globals_table, {}, globals);
    return Done{};
}

Result<Done> apply(State& state, const ForgetDisk& command) {
    if (!state.tables().scan<1>(replica_table, {command.disk, {}}, 1).empty())
        return fail(Errc::not_empty, "the disk still has replicas");
    state.tables().erase(disk_table, {command.disk});
    return Done{};
}

Result<Done> apply(State& state, const TidyInodes& command) {
    for (const InodeId id : command.inodes) {
        std::optional<Inode> inode = state.tables().get(inode_table, {id});
        state.tables().erase(uncounted_table, {id});
        if (!inode || inode->is_dead()) {
            if (!command.kept_too && state.tables().get(kept_table, {id})) continue;
            state.tables().erase(kept_table, {id});
            state.tables().erase(dead_table, {id});
        }
        if (!inode) continue;
        if (inode->parent != InodeId{} && id != root_inode) {
            Inode parent = TRY(state.inode(inode->parent));
            State::count_in(parent, *inode);
            state.save(std::move(parent));
        }
        state.save(std::move(*inode));
    }
    return Done{};
}

}  // namespace gabion::master
