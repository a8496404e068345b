#include "common/posix/rules.h"

#include <sys/stat.h>

#include "common/posix/acl.h"

namespace gabion::posix {
namespace {

Result<> check_room(const Xattrs& xattrs, const XattrChange& change) {
    std::size_t size = change.name.size() + change.value.size();
    std::size_t names = change.name.size() + 1;
    for (const auto& [name, value] : xattrs) {
        if (name == change.name) continue;
        size += name.size() + value.size();
        names += name.size() + 1;
    }
    // listxattr cannot return more than one value's worth of names.
    if (size <= max_xattrs_size && names <= max_xattr_size) return {};
    return fail(Errc::no_space, "the extended attributes of a file may have at most {} bytes", max_xattrs_size);
}

/// Keeps only an ACL that says something that the mode does not.
void put_access_acl(Metadata& inode, const Acl& acl) {
    if (!acl.empty()) inode.attributes.mode = (inode.attributes.mode & ~ACCESSPERMS) | acl.mode();
    if (acl.is_extended()) {
        inode.xattrs[std::string(access_acl_name)] = acl.value();
    } else {
        inode.xattrs.erase(std::string(access_acl_name));
    }
}

// As on Linux, an ACL may be created, replaced or removed whether or not there is one.
Result<> change_acl(Metadata& inode, const XattrChange& change) {
    if (inode.attributes.kind == InodeKind::symlink) return fail(Errc::unsupported, "a symbolic link has no ACL");
    const Acl acl = change.mode == XattrMode::remove ? Acl() : TRY(Acl::parse(change.value));
    if (!acl.empty()) TRY(check_room(inode.xattrs, change));
    if (change.name == access_acl_name) {
        put_access_acl(inode, acl);
        if (change.drops_setgid && !acl.empty()) inode.attributes.mode &= ~S_ISGID;
    } else if (acl.empty()) {
        inode.xattrs.erase(change.name);
    } else if (inode.is_directory()) {
        inode.xattrs[change.name] = acl.value();
    } else {
        return fail(Errc::permission_denied, "only a directory has a default ACL");
    }
    return {};
}

Result<> change_xattr(Metadata& inode, const XattrChange& change) {
    if (change.name == access_acl_name || change.name == default_acl_name) return change_acl(inode, change);
    const bool exists = inode.xattrs.contains(change.name);
    if (exists && change.mode == XattrMode::create) return fail(Errc::exists, "that extended attribute exists");
    if (!exists && (change.mode == XattrMode::replace || change.mode == XattrMode::remove))
        return fail(Errc::no_attribute, "there is no such extended attribute");
    if (change.mode == XattrMode::remove) {
        inode.xattrs.erase(change.name);
    } else {
        TRY(check_room(inode.xattrs, change));
        inode.xattrs[change.name] = change.value;
    }
    return {};
}

}  // namespace

Result<> check_name(const std::string& name) {
    if (name.size() > max_name_size)
        return fail(Errc::name_too_long, "a name may have at most {} bytes", max_name_size);
    if (name.empty() || name == "." || name == ".." || name.contains('/') || name.contains('\0'))
        return fail(Errc::invalid_argument, "a name may not be empty, \".\" or \"..\", or hold a slash or a NUL");
    return {};
}

Result<> check_new_inode(const NewInode& inode) {
    if (inode.target.size() > max_path_size)
        return fail(Errc::name_too_long, "a link's target may have at most {} bytes", max_path_size);
    if ((inode.kind == InodeKind::symlink) == inode.target.empty() || inode.target.contains('\0')) {
        return fail(Errc::invalid_argument,
                    "a symbolic link, and nothing else, needs a target, which may not hold a NUL");
    }
    return {};
}

Result<> check_changes(const AttributeChanges& changes) {
    if (changes.size > max_file_size) return fail(Errc::too_large, "a file may have at most {} bytes", max_file_size);
    if (!changes.xattr) return {};
    if (const std::string& name = changes.xattr->name;
        name.empty() || name.size() > max_name_size || name.contains('\0')) {
        return fail(Errc::invalid_argument, "the name of an extended attribute must have 1 to {} bytes, and no NUL",
                    max_name_size);
    }
    if (changes.xattr->value.size() > max_xattr_size)
        return fail(Errc::too_large, "an extended attribute may have at most {} bytes", max_xattr_size);
    return {};
}

Result<> check_file(const Attributes& inode) {
    if (inode.kind == InodeKind::directory) return fail(Errc::is_directory, "is a directory");
    if (inode.kind != InodeKind::file) return fail(Errc::invalid_argument, "not a regular file");
    return {};
}

Result<> check_removable(InodeKind kind, bool as_directory) {
    if (kind == InodeKind::directory && !as_directory) return fail(Errc::is_directory, "is a directory");
    if (kind != InodeKind::directory && as_directory) return fail(Errc::not_directory, "not a directory");
    return {};
}

std::unexpected<Error> no_such_name() { return fail(Errc::not_found, "no such file or directory"); }
std::unexpected<Error> name_taken() { return fail(Errc::exists, "the name is taken"); }
std::unexpected<Error> not_empty() { return fail(Errc::not_empty, "the directory is not empty"); }

Metadata make_inode(const Metadata& directory, const NewInode& wanted, InodeId id, WallTime now) {
    Metadata inode{.attributes = {id, wanted.kind, wanted.mode & ALLPERMS, wanted.uid, wanted.gid, 0,
                                  wanted.target.size(), now, now, now, 0, wanted.device},
                   .target = wanted.target,
                   .copies = directory.copies};
    if ((directory.attributes.mode & S_ISGID) != 0) {
        inode.attributes.gid = directory.attributes.gid;
        if (inode.is_directory()) inode.attributes.mode |= S_ISGID;
    }
    if (wanted.kind == InodeKind::symlink) return inode;
    if (std::optional<Acl> acl = Acl::of(directory.xattrs, default_acl_name)) {
        if (inode.is_directory()) inode.xattrs[std::string(default_acl_name)] = acl->value();
        acl->set_mode(acl->mode() & wanted.mode);
        put_access_acl(inode, *acl);
    } else {
        inode.attributes.mode &= ~(wanted.umask & ACCESSPERMS);
    }
    return inode;
}

void note_name_added(Attributes& directory, Attributes& child, WallTime now) {
    child.links += child.kind == InodeKind::directory ? 2 : 1;
    directory.links += child.kind == InodeKind::directory ? 1 : 0;
    child.changed = directory.modified = directory.changed = now;
}

void note_name_removed(Attributes& directory, Attributes& child, WallTime now) {
    child.links -= child.kind == InodeKind::directory ? 2 : 1;
    directory.links -= child.kind == InodeKind::directory ? 1 : 0;
    child.changed = directory.modified = directory.changed = now;
}

std::optional<std::uint64_t> new_size(const AttributeChanges& changes, std::uint64_t size) {
    return changes.only_grow && changes.size <= size ? std::nullopt : changes.size;
}

Result<> change_attributes(Metadata& inode, const AttributeChanges& changes, WallTime now) {
    Attributes& attributes = inode.attributes;
    TRY(check_changes(changes));
    if (changes.size) TRY(check_file(attributes));
    if (changes.xattr) TRY(change_xattr(inode, *changes.xattr));
    if (const auto size = new_size(changes, attributes.size)) {
        attributes.size = *size;
        attributes.modified = now;
    }
    if (changes.mode) set_mode(inode, *changes.mode);
    attributes.uid = changes.uid.value_or(attributes.uid);
    attributes.gid = changes.gid.value_or(attributes.gid);
    attributes.accessed = changes.accessed.value_or(attributes.accessed);
    attributes.modified = changes.modified.value_or(attributes.modified);
    attributes.changed = now;
    return {};
}

void set_mode(Metadata& inode, std::uint32_t mode) {
    inode.attributes.mode = mode & ALLPERMS;
    if (std::optional<Acl> acl = Acl::of(inode.xattrs, access_acl_name)) {
        acl->set_mode(mode);
        put_access_acl(inode, *acl);
    }
}

}  // namespace gabion::posix
