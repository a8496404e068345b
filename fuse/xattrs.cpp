#include "fuse/xattrs.h"

#include "common/posix/acl.h"

namespace gabion::fuse {
namespace {

bool is_acl(std::string_view name) { return name == posix::access_acl_name || name == posix::default_acl_name; }

/// The namespaces of a local disk. SELinux gives the whole mount one label, and once `ls -l` has heard that there are
/// none for single files, it stops asking for each.
Result<> check_name(std::string_view name) {
    for (const std::string_view prefix : {"user.", "trusted.", "security."}) {
        if (name == prefix) return fail(Errc::invalid_argument, "nothing follows the namespace {}", name);
        if (name.starts_with(prefix) && name != "security.selinux") return {};
    }
    if (is_acl(name)) return {};
    return fail(Errc::unsupported, "an extended attribute cannot be called {}", name);
}

void reply_bytes(const Call& call, std::string_view bytes, std::size_t room) {
    if (room == 0) {
        fuse_reply_xattr(call.request, bytes.size());
    } else if (room < bytes.size()) {
        fuse_reply_err(call.request, ERANGE);
    } else {
        fuse_reply_buf(call.request, bytes.data(), bytes.size());
    }
}

}  // namespace

Task<Result<Xattrs>> ExtendedAttributes::all_of(Call call, InodeId inode) {
    const pid_t thread = call.caller.pid;
    Result<Xattrs> xattrs = co_await core_.xattrs(inode, call.deadline);
    if (failed_with(xattrs, Errc::not_found) && (known_.remains(inode) || walks_.found(thread, inode) != nullptr)) {
        co_return Xattrs();
    }
    co_return walks_.check(thread, inode, std::move(xattrs));
}

Answer ExtendedAttributes::get(Call call, InodeId inode, std::string name, std::size_t room) {
    CO_TRY(check_name(name));
    const Xattrs xattrs = CO_TRY(co_await all_of(call, inode));
    if (is_acl(name)) lends_.note_acl(inode);
    if (const auto found = xattrs.find(name); found != xattrs.end()) {
        reply_bytes(call, found->second, room);
    } else {
        fuse_reply_err(call.request, ENODATA);
    }
    co_return {};
}

Answer ExtendedAttributes::list(Call call, InodeId inode, std::size_t room) {
    const Xattrs xattrs = CO_TRY(co_await all_of(call, inode));
    std::string names;
    for (const auto& [name, value] : xattrs) {
        if (call.is_root() || !name.starts_with("trusted.")) names.append(name).push_back('\0');
    }
    reply_bytes(call, names, room);
    co_return {};
}

Answer ExtendedAttributes::change(Call call, InodeId inode, XattrChange wanted) {
    CO_TRY(check_name(wanted.name));
    const pid_t thread = call.caller.pid;
    if (is_acl(wanted.name) && !call.is_root()) {
        const Attributes old =
            CO_TRY(walks_.check(thread, inode, co_await core_.stat(inode, call.deadline))).attributes;
        CO_TRY(call.check_acts_as_owner(old));
        // The kernel has a flag for this, which libfuse cannot pass on.
        wanted.drops_setgid =
            wanted.name == posix::access_acl_name && wanted.mode != XattrMode::remove && call.lacks_setgid_group(old);
    }
    Result<client::Stat> result = co_await core_.set_attributes(inode, {.xattr = std::move(wanted)}, call.deadline);
    lends_.end_lend(inode);
    pages_.suspect_privileges(inode);
    CO_TRY(walks_.check(thread, inode, std::move(result)));
    call.succeed();
    co_return {};
}

}  // namespace gabion::fuse
