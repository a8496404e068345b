#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/ids.h"
#include "common/base/units.h"
#include "common/wire/fields.h"

// The namespace, as masters and clients both speak of it.
namespace gabion {

inline constexpr std::size_t max_name_size = 255;
inline constexpr std::size_t max_path_size = 4095;
inline constexpr std::uint64_t max_record_size = 16 * MiB;
inline constexpr std::uint64_t max_file_size = std::uint64_t{1} << 62U;

/// A file of up to this size may lie in a pack.
inline constexpr std::uint64_t max_packed_size = 256 * KiB;

inline constexpr std::size_t max_xattr_size = 64 * KiB;
inline constexpr std::size_t max_xattrs_size = 128 * KiB;  ///< Of all the names and values of one inode.
inline constexpr std::size_t max_locks = 4096;             ///< Of one client on one file.

enum class InodeKind : std::uint8_t { file, directory, symlink, fifo, socket, character_device, block_device };
constexpr InodeKind last_value(InodeKind /*tag*/) { return InodeKind::block_device; }

struct Attributes {
    InodeId inode{};
    InodeKind kind = InodeKind::file;
    std::uint32_t mode = 0;  ///< Permission bits only: 07777.
    std::uint32_t uid = 0;
    std::uint32_t gid = 0;
    std::uint32_t links = 0;
    std::uint64_t size = 0;
    WallTime accessed;
    WallTime modified;
    WallTime changed;
    std::uint64_t allocated = 0;  ///< The bytes that are not holes, in one copy.
    std::uint64_t device = 0;     ///< Of a device file.

    GABION_FIELDS(inode, kind, mode, uid, gid, links, size, accessed, modified, changed, allocated, device)
};

/// Extended attributes by name. ACLs are among them, in the form that Linux gives them.
using Xattrs = std::map<std::string, std::string>;

/// All of an inode that programs can see, but for its contents.
struct Metadata {
    Attributes attributes;
    std::string target;        ///< Of a symbolic link.
    std::uint32_t copies = 0;  ///< In the masters' state, zero stands for the cluster's default.
    Xattrs xattrs;

    [[nodiscard]] InodeId id() const { return attributes.inode; }
    [[nodiscard]] bool is_directory() const { return attributes.kind == InodeKind::directory; }
    GABION_FIELDS(attributes, target, copies, xattrs)
};

enum class XattrMode : std::uint8_t { set, create, replace, remove };
constexpr XattrMode last_value(XattrMode /*tag*/) { return XattrMode::remove; }

struct XattrChange {
    XattrMode mode = XattrMode::set;
    std::string name;
    std::string value;
    bool drops_setgid = false;  ///< For an access ACL that is set by somebody outside the file's group.

    GABION_FIELDS(mode, name, value, drops_setgid)
};

/// What is left out stays as it is.
struct AttributeChanges {
    std::optional<std::uint32_t> mode;
    std::optional<std::uint32_t> uid;
    std::optional<std::uint32_t> gid;
    std::optional<std::uint64_t> size;
    std::optional<WallTime> accessed;
    std::optional<WallTime> modified;

    std::optional<XattrChange> xattr;
    bool only_grow = false;  ///< `size` counts only if the file is shorter.

    GABION_FIELDS(mode, uid, gid, size, accessed, modified, xattr, only_grow)
};

struct NewInode {
    InodeKind kind = InodeKind::file;
    std::uint32_t mode = 0644;
    std::uint32_t uid = 0;
    std::uint32_t gid = 0;
    std::string target;  ///< Of a symbolic link.

    std::uint64_t device = 0;
    std::uint32_t umask = 0;  ///< Taken off `mode`, unless the directory has a default ACL.

    GABION_FIELDS(kind, mode, uid, gid, target, device, umask)
};

/// What a rename does if the new name is taken. With `exchange` it must be.
enum class Replace : std::uint8_t { allowed, refused, exchange };
constexpr Replace last_value(Replace /*tag*/) { return Replace::exchange; }

/// As on Linux, the two families do not see each other.
enum class LockFamily : std::uint8_t { fcntl, flock };
constexpr LockFamily last_value(LockFamily /*tag*/) { return LockFamily::flock; }

enum class LockMode : std::uint8_t { none, shared, exclusive };
constexpr LockMode last_value(LockMode /*tag*/) { return LockMode::exclusive; }

/// An advisory lock on the bytes from `begin` up to `end`. With LockMode::none it asks for them to be unlocked.
struct Lock {
    static constexpr std::uint64_t endless = UINT64_MAX;

    LockFamily family = LockFamily::fcntl;
    std::uint64_t owner = 0;  ///< Any number. The owners of different clients always differ.
    LockMode mode = LockMode::none;
    std::uint64_t begin = 0;
    std::uint64_t end = endless;
    std::uint32_t pid = 0;  ///< Told to the same client only. Others see zero.

    bool operator==(const Lock&) const = default;
    GABION_FIELDS(family, owner, mode, begin, end, pid)
};

struct NamedInode {
    std::string name;
    InodeId inode{};
    InodeKind kind = InodeKind::file;

    GABION_FIELDS(name, inode, kind)
};

/// Part of a directory, in the byte order of the names, without "." and "..".
struct DirectoryPage {
    InodeId parent{};
    std::vector<NamedInode> entries;
    bool more = false;

    GABION_FIELDS(parent, entries, more)
};

/// Room for file data, with the number of copies already divided out.
struct Usage {
    std::uint64_t total_bytes = 0;
    std::uint64_t free_bytes = 0;
    std::uint64_t inodes = 0;

    GABION_FIELDS(total_bytes, free_bytes, inodes)
};

}  // namespace gabion
