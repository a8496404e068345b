#include "fuse/file_system.h"

#include <sys/file.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstdio>

#include "fuse/attributes.h"
#include "fuse/root_squash.h"

namespace gabion::fuse {
namespace {

using client::Blocking;

/// Read-ahead and write-back requests in flight. Each may hold 1 MiB of our memory.
constexpr unsigned max_background = 128;

Answer checked(SecondWalks& walks, pid_t thread, InodeId subject, squash::Check check, Answer answer) {
    CO_TRY(walks.check(thread, subject, co_await check));
    co_return co_await answer;
}

/// A request as it arrives. Whatever libfuse passes by pointer must be copied before the operation returns.
class Incoming {
public:
    Incoming(fuse_req_t request, fuse_ino_t node)
        : system(*static_cast<FileSystem*>(Device::context_of(request))),
          call{request, system.loop.after(system.options.timeout), node, *fuse_req_ctx(request)},
          inode(system.known.inode_of(node)) {
        call.squashed = system.options.root_squash && call.is_root();
        if (call.squashed) call.caller.uid = call.caller.gid = squash::nobody;
    }

    /// Has a squashed root pass `check` about the inode first.
    template <class Check, class... Arguments>
    void require(Check check, const Arguments&... arguments) {
        if (call.squashed) check_.emplace(check({system.core, call.deadline}, inode, arguments...));
    }

    [[nodiscard]] Place place(fuse_ino_t directory, const char* name) const {
        return {{system.known.inode_of(directory), name}, directory};
    }

    void ask(Answer answer) { start(Effect::none, std::move(answer)); }
    void change(Answer answer) { start(Effect::may_land, std::move(answer)); }

    void make(const char* name, NewInode wanted) {
        require(squash::may_add, wanted.kind);
        change(system.inodes.make(call, place(call.node, name), std::move(wanted)));
    }

    void change_xattr(XattrChange wanted) {
        require(squash::may_change_xattr, wanted.name, wanted.mode);
        change(system.xattrs.change(call, inode, std::move(wanted)));
    }

    /// The kernel may have queued a read or a write long ago, so it does not tell how far its thread has got.
    void transfer(Effect effect, Answer answer) const { system.calls.start(call.request, effect, std::move(answer)); }

    FileSystem& system;
    Call call;
    InodeId inode;  ///< Of the call's node.

private:
    void start(Effect effect, Answer answer) {
        const pid_t thread = call.caller.pid;
        system.lends.heard_from(thread);
        transfer(effect, check_ ? checked(system.walks, thread, inode, std::move(*check_), std::move(answer))
                                : std::move(answer));
    }

    std::optional<squash::Check> check_;
};

void on_init(void* /*context*/, fuse_conn_info* connection) {
    // Left to itself, the kernel truncates for O_TRUNC and clears setuid bits, each with a `setattr`.
    connection->want &= ~static_cast<unsigned>(FUSE_CAP_ATOMIC_O_TRUNC | FUSE_CAP_HANDLE_KILLPRIV);
    // The umask counts only where there is no default ACL, which the core knows.
    connection->want |= FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_POSIX_ACL | FUSE_CAP_DONT_MASK;
    connection->max_write = Device::max_write;
    connection->max_background = max_background;
}

void on_lookup(fuse_req_t request, fuse_ino_t directory, const char* name) {
    Incoming in(request, directory);
    in.require(squash::may_use, X_OK);
    in.ask(in.system.inodes.lookup(in.call, in.place(directory, name)));
}

void on_forget(fuse_req_t request, fuse_ino_t node, std::uint64_t lookups) {
    const Incoming in(request, node);
    in.system.known.forget(node, lookups);
    fuse_reply_none(request);
}

void on_getattr(fuse_req_t request, fuse_ino_t node, fuse_file_info* info) {
    Incoming in(request, node);
    in.ask(in.system.inodes.get_attributes(in.call, in.inode, info != nullptr));
}

void on_setattr(fuse_req_t request, fuse_ino_t node, struct stat* values, int fields, fuse_file_info* info) {
    Incoming in(request, node);
    const auto chooses = [fields](int time, int now) { return (fields & (time | now)) == time; };
    const squash::Manner manner{.through_descriptor = info != nullptr,
                                .chooses_times = chooses(FUSE_SET_ATTR_ATIME, FUSE_SET_ATTR_ATIME_NOW) ||
                                                 chooses(FUSE_SET_ATTR_MTIME, FUSE_SET_ATTR_MTIME_NOW)};
    const AttributeChanges changes = to_changes(*values, fields, in.system.loop.wall_time());
    const client::Handle* through = info != nullptr && changes.size ? &in.system.files.handle(info->fh) : nullptr;
    in.change(in.system.inodes.set_attributes(in.call, in.inode, changes, manner, through));
}

void on_readlink(fuse_req_t request, fuse_ino_t node) {
    Incoming in(request, node);
    in.ask(in.system.inodes.read_link(in.call, in.inode));
}

void on_mknod(fuse_req_t request, fuse_ino_t directory, const char* name, mode_t mode, dev_t device) {
    Incoming in(request, directory);
    NewInode inode = new_inode(kind_of(mode), mode, in.call);
    inode.device = device;
    in.make(name, std::move(inode));
}

void on_mkdir(fuse_req_t request, fuse_ino_t directory, const char* name, mode_t mode) {
    Incoming in(request, directory);
    in.make(name, new_inode(InodeKind::directory, mode, in.call));
}

void on_symlink(fuse_req_t request, const char* target, fuse_ino_t directory, const char* name) {
    Incoming in(request, directory);
    NewInode link = new_inode(InodeKind::symlink, ACCESSPERMS, in.call);
    link.target = target;
    in.make(name, std::move(link));
}

void on_link(fuse_req_t request, fuse_ino_t node, fuse_ino_t directory, const char* name) {
    Incoming in(request, node);
    const Place where = in.place(directory, name);
    in.require(squash::may_link, where.directory);
    in.change(in.system.inodes.link(in.call, in.inode, where));
}

void on_unlink(fuse_req_t request, fuse_ino_t directory, const char* name) {
    Incoming in(request, directory);
    in.require(squash::may_remove, name);
    in.change(in.system.inodes.unlink(in.call, {in.inode, name}));
}

void on_rmdir(fuse_req_t request, fuse_ino_t directory, const char* name) {
    Incoming in(request, directory);
    in.require(squash::may_remove, name);
    in.change(in.system.inodes.remove_directory(in.call, {in.inode, name}));
}

void on_rename(fuse_req_t request, fuse_ino_t from_directory, const char* from_name, fuse_ino_t to_directory,
               const char* to_name, unsigned flags) {
    if (flags != 0 && flags != RENAME_NOREPLACE && flags != RENAME_EXCHANGE) {
        fuse_reply_err(request, EINVAL);
        return;
    }
    Incoming in(request, from_directory);
    const Place to = in.place(to_directory, to_name);
    const Replace flagged = flags == RENAME_EXCHANGE ? Replace::exchange : Replace::refused;
    const Replace replace = flags == 0 ? Replace::allowed : flagged;
    in.require(squash::may_rename, from_name, to, replace);
    in.change(in.system.inodes.rename(in.call, in.place(from_directory, from_name), to, replace));
}

void on_statfs(fuse_req_t request, fuse_ino_t node) {
    Incoming in(request, node);
    in.ask(in.system.inodes.usage(in.call));
}

void on_setxattr(fuse_req_t request, fuse_ino_t node, const char* name, const char* value, std::size_t size,
                 int flags) {
    if (flags != 0 && flags != XATTR_CREATE && flags != XATTR_REPLACE) {
        fuse_reply_err(request, EINVAL);
        return;
    }
    const XattrMode flagged = flags == XATTR_CREATE ? XattrMode::create : XattrMode::replace;
    Incoming(request, node).change_xattr({flags == 0 ? XattrMode::set : flagged, name, std::string(value, size)});
}

void on_removexattr(fuse_req_t request, fuse_ino_t node, const char* name) {
    Incoming(request, node).change_xattr({XattrMode::remove, name});
}

void on_getxattr(fuse_req_t request, fuse_ino_t node, const char* name, std::size_t room) {
    Incoming in(request, node);
    in.require(squash::may_read_xattr, name);
    in.ask(in.system.xattrs.get(in.call, in.inode, name, room));
}

void on_listxattr(fuse_req_t request, fuse_ino_t node, std::size_t room) {
    Incoming in(request, node);
    in.ask(in.system.xattrs.list(in.call, in.inode, room));
}

void on_open(fuse_req_t request, fuse_ino_t node, fuse_file_info* info) {
    Incoming in(request, node);
    in.require(squash::may_open, info->flags);
    in.ask(in.system.files.open(in.call, in.inode, *info));
}

void on_create(fuse_req_t request, fuse_ino_t directory, const char* name, mode_t mode, fuse_file_info* info) {
    Incoming in(request, directory);
    in.require(squash::may_add, InodeKind::file);
    in.change(
        in.system.files.create(in.call, in.place(directory, name), new_inode(InodeKind::file, mode, in.call), *info));
}

void on_read(fuse_req_t request, fuse_ino_t node, std::size_t size, off_t offset, fuse_file_info* info) {
    const Incoming in(request, node);
    in.transfer(Effect::none, in.system.files.read(in.call, *info, offset, size));
}

void on_copy_file_range(fuse_req_t request, fuse_ino_t node, off_t from_offset, fuse_file_info* from,
                        fuse_ino_t /*to_node*/, off_t to_offset, fuse_file_info* to, std::size_t size, int /*flags*/) {
    Incoming in(request, node);
    in.change(in.system.files.copy(in.call, from->fh, from_offset, to->fh, to_offset, size));
}

void on_write(fuse_req_t request, fuse_ino_t node, const char* bytes, std::size_t size, off_t offset,
              fuse_file_info* info) {
    const Incoming in(request, node);
    in.transfer(Effect::may_land,
                in.system.files.write(in.call, *info, offset, in.system.device.take_write(bytes, size)));
}

void on_fallocate(fuse_req_t request, fuse_ino_t node, int mode, off_t offset, off_t size, fuse_file_info* info) {
    Incoming in(request, node);
    in.change(in.system.files.allocate(in.call, info->fh, mode, offset, size));
}

// The kernel does the other kinds of seek by itself. A negative offset becomes one beyond every file.
void on_lseek(fuse_req_t request, fuse_ino_t node, off_t offset, int whence, fuse_file_info* info) {
    Incoming in(request, node);
    in.ask(
        in.system.files.seek(in.call, info->fh, offset, whence == SEEK_DATA ? client::Seek::data : client::Seek::hole));
}

// Programs take EINTR from `close` for success, so it counts as a change.
void on_flush(fuse_req_t request, fuse_ino_t node, fuse_file_info* info) {
    Incoming in(request, node);
    in.change(in.system.files.flush(in.call, info->fh, info->lock_owner));
}

void on_fsync(fuse_req_t request, fuse_ino_t node, int /*data_only*/, fuse_file_info* info) {
    Incoming in(request, node);
    in.ask(in.system.files.sync(in.call, info->fh));
}

void on_release(fuse_req_t request, fuse_ino_t node, fuse_file_info* info) {
    const Incoming in(request, node);
    in.system.files.release(info->fh);
    in.call.succeed();
}

void on_getlk(fuse_req_t request, fuse_ino_t node, fuse_file_info* info, struct flock* range) {
    Incoming in(request, node);
    in.ask(Locks::find(in.call, in.system.files.handle(info->fh), to_lock(*range, info->lock_owner)));
}

// A request that is given up gains no lock, so it may be repeated.
void set_lock(Incoming in, std::uint64_t number, const Lock& wanted, bool waits) {
    in.ask(in.system.locks.set(in.call, in.system.files.handle(number), wanted, waits ? Blocking::yes : Blocking::no));
}

void on_setlk(fuse_req_t request, fuse_ino_t node, fuse_file_info* info, struct flock* range, int waits) {
    set_lock({request, node}, info->fh, to_lock(*range, info->lock_owner), waits != 0);
}

void on_flock(fuse_req_t request, fuse_ino_t node, fuse_file_info* info, int operation) {
    set_lock({request, node}, info->fh, to_lock(operation, info->lock_owner), (operation & LOCK_NB) == 0);
}

void on_opendir(fuse_req_t request, fuse_ino_t directory, fuse_file_info* info) {
    Incoming in(request, directory);
    in.require(squash::may_use, R_OK);
    in.ask(in.system.listings.open(in.call, in.inode, *info));
}

template <Listings::Detail detail>
void on_readdir(fuse_req_t request, fuse_ino_t directory, std::size_t size, off_t offset, fuse_file_info* info) {
    Incoming in(request, directory);
    in.ask(in.system.listings.read(in.call, in.inode, info->fh, offset, size, detail));
}

void on_releasedir(fuse_req_t request, fuse_ino_t directory, fuse_file_info* info) {
    const Incoming in(request, directory);
    in.system.listings.release(info->fh);
    in.call.succeed();
}

void on_fsyncdir(fuse_req_t request, fuse_ino_t directory, int /*data_only*/, fuse_file_info* /*info*/) {
    Incoming in(request, directory);
    in.ask(in.system.inodes.sync(in.call));
}

}  // namespace

fuse_lowlevel_ops operations() {
    return {.init = on_init,
            .lookup = on_lookup,
            .forget = on_forget,
            .getattr = on_getattr,
            .setattr = on_setattr,
            .readlink = on_readlink,
            .mknod = on_mknod,
            .mkdir = on_mkdir,
            .unlink = on_unlink,
            .rmdir = on_rmdir,
            .symlink = on_symlink,
            .rename = on_rename,
            .link = on_link,
            .open = on_open,
            .read = on_read,
            .write = on_write,
            .flush = on_flush,
            .release = on_release,
            .fsync = on_fsync,
            .opendir = on_opendir,
            .readdir = on_readdir<Listings::Detail::names>,
            .releasedir = on_releasedir,
            .fsyncdir = on_fsyncdir,
            .statfs = on_statfs,
            .setxattr = on_setxattr,
            .getxattr = on_getxattr,
            .listxattr = on_listxattr,
            .removexattr = on_removexattr,
            .create = on_create,
            .getlk = on_getlk,
            .setlk = on_setlk,
            .flock = on_flock,
            .fallocate = on_fallocate,
            .readdirplus = on_readdir<Listings::Detail::attributes>,
            .copy_file_range = on_copy_file_range,
            .lseek = on_lseek};
}

}  // namespace gabion::fuse
