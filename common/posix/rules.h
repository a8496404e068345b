#pragma once

#include "common/base/result.h"
#include "common/wire/files.h"

// What POSIX says of names and inodes. Masters apply these to their state, and clients that run ahead of the masters to
// their caches, so the two cannot disagree.
namespace gabion::posix {

/// Refuses what cannot be the name of a directory entry.
Result<> check_name(const std::string& name);
Result<> check_new_inode(const NewInode& inode);

/// Refuses changes that no inode could take.
Result<> check_changes(const AttributeChanges& changes);

Result<> check_file(const Attributes& inode);

/// Whether `rmdir`, or else `unlink`, may take a name from an inode of that kind.
Result<> check_removable(InodeKind kind, bool as_directory);

std::unexpected<Error> no_such_name();
std::unexpected<Error> name_taken();
std::unexpected<Error> not_empty();

/// An inode with no name yet, and with what it inherits from the directory.
Metadata make_inode(const Metadata& directory, const NewInode& wanted, InodeId id, WallTime now);

/// The link counts and times after a name is made in the directory, or removed.
void note_name_added(Attributes& directory, Attributes& child, WallTime now);
void note_name_removed(Attributes& directory, Attributes& child, WallTime now);

/// The size that the changes leave a file of `size` bytes with, if they set one.
std::optional<std::uint64_t> new_size(const AttributeChanges& changes, std::uint64_t size);

/// Applies all or nothing. The caller cuts or extends the contents.
Result<> change_attributes(Metadata& inode, const AttributeChanges& changes, WallTime now);

/// Sets the mode, and the access ACL's entries that stand for it.
void set_mode(Metadata& inode, std::uint32_t mode);

}  // namespace gabion::posix
