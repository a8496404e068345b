#include "fuse/root_squash.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/posix/acl.h"
#include "fuse/attributes.h"

namespace gabion::fuse::squash {
namespace {

/// The kernel's __FMODE_EXEC, among the flags of the open that `execve` makes.
constexpr int for_execution = 040;

std::unexpected<Error> denied() { return fail(Errc::permission_denied, "root counts as nobody on this mount"); }
std::unexpected<Error> forbidden() { return fail(Errc::not_permitted, "root counts as nobody on this mount"); }

Task<Result<Attributes>> attributes_of(Asking asking, InodeId inode) {
    co_return CO_TRY(co_await asking.core.stat(inode, asking.deadline)).attributes;
}

bool is_sticky_directory(const Attributes& inode) {
    return inode.kind == InodeKind::directory && (inode.mode & S_ISVTX) != 0;
}

/// For a rename, which also rewrites the ".." of a directory that changes its parent.
Check may_move(Asking asking, client::Location from, InodeId destination) {
    CO_TRY(co_await may_remove(asking, from.directory, from.name));
    const Attributes moved = CO_TRY(co_await asking.core.lookup(from.directory, from.name, asking.deadline)).attributes;
    if (moved.kind != InodeKind::directory || from.directory == destination) co_return {};
    co_return co_await may_use(asking, moved.inode, W_OK);
}

}  // namespace

Check may_use(Asking asking, InodeId inode, unsigned rights) {
    const Attributes attributes = CO_TRY(co_await attributes_of(asking, inode));
    const Xattrs xattrs = CO_TRY(co_await asking.core.xattrs(inode, asking.deadline));
    const std::optional<posix::Acl> acl = posix::Acl::of(xattrs, posix::access_acl_name);
    const unsigned shift = attributes.uid == nobody ? 6 : attributes.gid == nobody ? 3 : 0;
    if (acl ? acl->allows(attributes, nobody, nobody, rights) : ((attributes.mode >> shift) & rights) == rights) {
        co_return {};
    }
    co_return denied();
}

Check may_open(Asking asking, InodeId inode, int flags) {
    if ((flags & for_execution) != 0) return may_use(asking, inode, X_OK);
    const int access = flags & O_ACCMODE;
    return may_use(asking, inode, (access != O_WRONLY ? R_OK : 0) | (access != O_RDONLY ? W_OK : 0));
}

Check may_add(Asking asking, InodeId directory, InodeKind kind) {
    CO_TRY(co_await may_use(asking, directory, W_OK | X_OK));
    if (kind == InodeKind::character_device || kind == InodeKind::block_device) co_return forbidden();
    co_return {};
}

// As with fs.protected_hardlinks, which the common distributions turn on.
Check may_link(Asking asking, InodeId inode, InodeId directory) {
    const Attributes source = CO_TRY(co_await attributes_of(asking, inode));
    if (source.uid != nobody) {
        if (source.kind != InodeKind::file || source.mode != without_privileges(source.mode)) co_return forbidden();
        const Result<> usable = co_await may_use(asking, inode, R_OK | W_OK);
        if (failed_with(usable, Errc::permission_denied)) co_return forbidden();
        CO_TRY(usable);
    }
    co_return co_await may_use(asking, directory, W_OK | X_OK);
}

Check may_remove(Asking asking, InodeId directory, std::string name) {
    CO_TRY(co_await may_use(asking, directory, W_OK | X_OK));
    const Attributes parent = CO_TRY(co_await attributes_of(asking, directory));
    if (!is_sticky_directory(parent) || parent.uid == nobody) co_return {};
    if (CO_TRY(co_await asking.core.lookup(directory, name, asking.deadline)).attributes.uid == nobody) co_return {};
    co_return forbidden();
}

Check may_rename(Asking asking, InodeId directory, std::string name, client::Location to, Replace replace) {
    CO_TRY(co_await may_move(asking, {directory, name}, to.directory));
    if (replace == Replace::exchange) co_return co_await may_move(asking, to, directory);
    const Result<> replaceable = co_await may_remove(asking, to.directory, to.name);
    co_return failed_with(replaceable, Errc::not_found) ? Result<>() : replaceable;
}

Check may_read_xattr(Asking asking, InodeId inode, std::string name) {
    if (name.starts_with("trusted.")) co_return fail(Errc::no_attribute, "only root sees {}", name);
    if (name.starts_with("user.")) co_return co_await may_use(asking, inode, R_OK);
    co_return {};
}

Check may_change_xattr(Asking asking, InodeId inode, std::string name, XattrMode mode) {
    const Attributes attributes = CO_TRY(co_await attributes_of(asking, inode));
    const bool owns = attributes.uid == nobody;
    if (name.starts_with("system.") && owns) co_return {};
    // The kernel removes a capability in the name of whoever changes the file.
    const bool drops_capability = name == capability_name && mode == XattrMode::remove;
    if (drops_capability && owns) co_return {};
    if (drops_capability || (name.starts_with("user.") && (owns || !is_sticky_directory(attributes)))) {
        co_return co_await may_use(asking, inode, W_OK);
    }
    co_return forbidden();
}

Task<Result<AttributeChanges>> limit(Asking asking, Attributes old, AttributeChanges changes, Manner manner) {
    const bool owns = old.uid == nobody;
    const std::uint32_t group = changes.gid.value_or(old.gid);
    if (!owns && changes.mode) co_return forbidden();
    if (changes.uid.value_or(nobody) != nobody || (group != old.gid && group != nobody)) co_return forbidden();
    if (changes.size ? !manner.through_descriptor : !owns && (changes.accessed || changes.modified)) {
        CO_TRY(co_await may_use(asking, old.inode, W_OK));
    }

    if (changes.mode && group != nobody) *changes.mode &= ~static_cast<std::uint32_t>(S_ISGID);
    if (changes.size && old.mode != without_privileges(old.mode)) changes.mode = without_privileges(old.mode);
    co_return changes;
}

}  // namespace gabion::fuse::squash
