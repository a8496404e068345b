#include "fuse/file_system.h"

#include <cstdio>

#include "fuse/attributes.h"

namespace gabion::fuse {
namespace {

/// Read-ahead and write-back requests in flight. Each may hold 1 MiB of our memory.
constexpr unsigned max_background = 128;

/// A request as it arrives. Whatever libfuse passes by pointer must be copied before the operation returns.
struct Incoming {
    explicit Incoming(fuse_req_t request)
        : system(*static_cast<FileSystem*>(Device::context_of(request))),
          call{request, system.loop.after(system.timeout)} {}

    void ask(Answer answer) const { system.calls.start(call.request, Effect::none, std::move(answer)); }
    void change(Answer answer) const { system.calls.start(call.request, Effect::may_land, std::move(answer)); }

    void make(fuse_ino_t directory, const char* name, NewInode inode) const {
        change(system.inodes.make(call, InodeId{directory}, name, std::move(inode)));
    }

    FileSystem& system;
    Call call;
};

void on_init(void* /*context*/, fuse_conn_info* connection) {
    // Left to itself, the kernel truncates for O_TRUNC and clears setuid bits, each with a `setattr`.
    connection->want &= ~static_cast<unsigned>(FUSE_CAP_ATOMIC_O_TRUNC | FUSE_CAP_HANDLE_KILLPRIV);
    connection->want |= FUSE_CAP_AUTO_INVAL_DATA;
    connection->max_write = Device::max_write;
    connection->max_background = max_background;
}

void on_lookup(fuse_req_t request, fuse_ino_t directory, const char* name) {
    const Incoming in(request);
    in.ask(in.system.inodes.lookup(in.call, InodeId{directory}, name));
}

void on_getattr(fuse_req_t request, fuse_ino_t inode, fuse_file_info* info) {
    const Incoming in(request);
    in.ask(in.system.inodes.get_attributes(in.call, InodeId{inode}, info != nullptr));
}

void on_setattr(fuse_req_t request, fuse_ino_t inode, struct stat* values, int fields, fuse_file_info* /*info*/) {
    const Incoming in(request);
    const AttributeChanges changes = to_changes(*values, fields, in.system.loop.wall_time());
    in.change(in.system.inodes.set_attributes(in.call, InodeId{inode}, changes));
}

void on_readlink(fuse_req_t request, fuse_ino_t inode) {
    const Incoming in(request);
    in.ask(in.system.inodes.read_link(in.call, InodeId{inode}));
}

void on_mknod(fuse_req_t request, fuse_ino_t directory, const char* name, mode_t mode, dev_t /*device*/) {
    if (!S_ISREG(mode)) {
        fuse_reply_err(request, EPERM);
        return;
    }
    const Incoming in(request);
    in.make(directory, name, new_inode(InodeKind::file, mode, in.call.caller()));
}

void on_mkdir(fuse_req_t request, fuse_ino_t directory, const char* name, mode_t mode) {
    const Incoming in(request);
    in.make(directory, name, new_inode(InodeKind::directory, mode, in.call.caller()));
}

void on_symlink(fuse_req_t request, const char* target, fuse_ino_t directory, const char* name) {
    const Incoming in(request);
    NewInode link = new_inode(InodeKind::symlink, ACCESSPERMS, in.call.caller());
    link.target = target;
    in.make(directory, name, std::move(link));
}

void on_link(fuse_req_t request, fuse_ino_t /*inode*/, fuse_ino_t /*directory*/, const char* /*name*/) {
    fuse_reply_err(request, EPERM);
}

void on_unlink(fuse_req_t request, fuse_ino_t directory, const char* name) {
    const Incoming in(request);
    in.change(Inodes::acknowledge(in.call, in.system.core.unlink(InodeId{directory}, name, in.call.deadline)));
}

void on_rmdir(fuse_req_t request, fuse_ino_t directory, const char* name) {
    const Incoming in(request);
    in.change(
        Inodes::acknowledge(in.call, in.system.core.remove_directory(InodeId{directory}, name, in.call.deadline)));
}

void on_rename(fuse_req_t request, fuse_ino_t from_directory, const char* from_name, fuse_ino_t to_directory,
               const char* to_name, unsigned flags) {
    if (flags != 0 && flags != RENAME_NOREPLACE) {
        fuse_reply_err(request, EINVAL);
        return;
    }
    const Incoming in(request);
    const client::Location from{InodeId{from_directory}, from_name};
    const client::Location to{InodeId{to_directory}, to_name};
    const auto replace = flags == 0 ? client::Replace::allowed : client::Replace::refused;
    in.change(Inodes::acknowledge(in.call, in.system.core.rename(from, to, replace, in.call.deadline)));
}

void on_statfs(fuse_req_t request, fuse_ino_t /*inode*/) {
    const Incoming in(request);
    in.ask(in.system.inodes.usage(in.call));
}

void on_open(fuse_req_t request, fuse_ino_t inode, fuse_file_info* info) {
    const Incoming in(request);
    in.ask(in.system.files.open(in.call, InodeId{inode}, *info));
}

void on_create(fuse_req_t request, fuse_ino_t directory, const char* name, mode_t mode, fuse_file_info* info) {
    const Incoming in(request);
    const NewInode file = new_inode(InodeKind::file, mode, in.call.caller());
    in.change(in.system.files.create(in.call, InodeId{directory}, name, file, *info));
}

void on_read(fuse_req_t request, fuse_ino_t /*inode*/, std::size_t size, off_t offset, fuse_file_info* info) {
    const Incoming in(request);
    in.ask(in.system.files.read(in.call, info->fh, offset, size));
}

void on_write(fuse_req_t request, fuse_ino_t /*inode*/, const char* bytes, std::size_t size, off_t offset,
              fuse_file_info* info) {
    const Incoming in(request);
    in.change(in.system.files.write(in.call, *info, offset, in.system.device.take_write(bytes, size)));
}

// Programs take EINTR from `close` for success, so it counts as a change.
void on_flush(fuse_req_t request, fuse_ino_t /*inode*/, fuse_file_info* info) {
    const Incoming in(request);
    in.change(in.system.files.flush(in.call, info->fh));
}

void on_fsync(fuse_req_t request, fuse_ino_t /*inode*/, int /*data_only*/, fuse_file_info* info) {
    const Incoming in(request);
    in.ask(in.system.files.flush(in.call, info->fh));
}

void on_release(fuse_req_t request, fuse_ino_t /*inode*/, fuse_file_info* info) {
    const Incoming in(request);
    in.system.files.release(info->fh);
    in.call.succeed();
}

void on_opendir(fuse_req_t request, fuse_ino_t /*inode*/, fuse_file_info* info) {
    Incoming(request).system.listings.open(request, *info);
}

void on_readdir(fuse_req_t request, fuse_ino_t directory, std::size_t size, off_t offset, fuse_file_info* info) {
    const Incoming in(request);
    in.ask(in.system.listings.read(in.call, InodeId{directory}, info->fh, offset, size));
}

void on_releasedir(fuse_req_t request, fuse_ino_t /*inode*/, fuse_file_info* info) {
    const Incoming in(request);
    in.system.listings.release(info->fh);
    in.call.succeed();
}

// Every change to a directory was on disk when it returned.
void on_fsyncdir(fuse_req_t request, fuse_ino_t /*inode*/, int /*data_only*/, fuse_file_info* /*info*/) {
    fuse_reply_err(request, 0);
}

}  // namespace

fuse_lowlevel_ops operations() {
    return {.init = on_init,
            .lookup = on_lookup,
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
            .readdir = on_readdir,
            .releasedir = on_releasedir,
            .fsyncdir = on_fsyncdir,
            .statfs = on_statfs,
            .create = on_create};
}

}  // namespace gabion::fuse
