// Commands on the cluster as a whole.
#include "metamaster/ops/commands.h"

namespace gabion::master {

Result<Done> apply(State& state, const Found& command) {
    if (state.tables().get(globals_table, {})) return Done{};
    state.tables().put(globals_table, {}, command.globals);
    // Like /tmp, so that a new cluster is usable by whoever mounts it, and users cannot delete each other's files.
    constexpr std::uint32_t root_mode = 01777;
    const WallTime now = state.now();
    state.save(
        {.attributes = {root_inode, InodeKind::directory, root_mode, 0, 0, 2, 0, now, now, now}, .parent = root_inode});
    return Done{};
}

Result<Done> apply(State& state, const PutDisk& command) {
    state.tables().put(disk_table, {command.disk.identity.id}, command.disk);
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
        if (!inode || inode->is_dead()) state.tables().erase(dead_table, {id});
        if (!inode) continue;
        if (inode->parent != InodeId{} && id != root_inode) {
            Inode parent = TRY(state.inode(inode->parent));
            parent.below.bytes += inode->totals().bytes - inode->counted.bytes;
            parent.below.inodes += inode->totals().inodes - inode->counted.inodes;
            inode->counted = inode->totals();
            state.save(std::move(parent));
        }
        state.save(std::move(*inode));
    }
    return Done{};
}

}  // namespace gabion::master
