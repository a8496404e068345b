#pragma once

#include "common/auth/keys.h"
#include "common/wire/files.h"
#include "common/wire/method.h"

// From an administrator to the leading master, through a MasterLink. They need no client lease, and may be repeated.
// A node is named by a master's name, a chunk server's name, or the address of one disk.
namespace gabion {

/// Admits a new master or chunk server. A master is made a member once it is running, and votes once it has caught up.
struct AddNode {
    GABION_REQUEST(add_node, Done)
    std::string name;
    bool is_master = false;
    std::string address;  ///< A master's. A chunk server tells its own.
    PublicKey key;

    GABION_FIELDS(name, is_master, address, key)
};

enum class NodeAction : std::uint8_t {
    drain,    ///< Move its replicas elsewhere, and give it no more.
    undrain,  ///< Put it back in service.
    /// For good. Refused for a disk that is up and still has replicas, or is down and has a chunk's last one, and for
    /// a master that the quorum cannot spare.
    remove,
};
constexpr NodeAction last_value(NodeAction /*tag*/) { return NodeAction::remove; }

struct ChangeNode {
    GABION_REQUEST(change_node, Done)
    std::string node;
    NodeAction action = NodeAction::drain;

    GABION_FIELDS(node, action)
};

/// Gives the reasons, a sentence each, why stopping all of these nodes now would block callers or leave a chunk with
/// too few copies. None if it is safe.
struct OkToStop {
    GABION_REQUEST(ok_to_stop, std::vector<std::string>)
    std::vector<std::string> nodes;

    GABION_FIELDS(nodes)
};

/// Admits a client's or an admin's key, and returns once every server that is up does. Says whether it was new.
struct AddKey {
    GABION_REQUEST(add_key, bool)
    std::string name;
    Role role = Role::client;
    PublicKey key;
    std::string directory = "/";  ///< Symbolic links are not followed: a client may have planted them.
    bool read_only = false;

    GABION_FIELDS(name, role, key, directory, read_only)
};

/// For good. Returns once no server takes the key. Says whether it was still admitted.
struct RevokeKey {
    GABION_REQUEST(revoke_key, bool)
    PublicKey key;

    GABION_FIELDS(key)
};

struct KeyReport {
    Principal principal;
    std::optional<std::string> directory;  ///< Where it is now, unless it has been deleted.
    bool revoked = false;
    std::uint64_t clients = 0;

    GABION_FIELDS(principal, directory, revoked, clients)
};

/// The keys of admins, clients and chunk servers, and those that have been revoked.
struct ListKeys {
    GABION_REQUEST(list_keys, std::vector<KeyReport>)
    GABION_NO_FIELDS
};

struct Finding {
    /// No replica of some of the file's bytes could be read whole, or the masters' records contradict each other.
    /// Otherwise only a spare copy is amiss, and the cluster will mend it.
    bool serious = false;
    std::string text;

    GABION_FIELDS(serious, text)
};

struct InodeReport {
    std::vector<Finding> findings;
    std::uint64_t chunks = 0;                  ///< How many were checked.
    std::optional<std::uint64_t> next_offset;  ///< Where to go on, if there are more.

    GABION_FIELDS(findings, chunks, next_offset)
};

/// Checks a directory entry (or with no name, the directory itself), its inode, and a few of its chunks from `offset`
/// on. Every replica is read through. Fails with Errc::not_found if the name has gone.
struct CheckInode {
    GABION_REQUEST(check_inode, InodeReport)
    InodeId directory{};
    std::string name;
    std::uint64_t offset = 0;

    GABION_FIELDS(directory, name, offset)
};

struct OrphanPage {
    std::vector<Finding> findings;
    InodeId next{};  ///< None after the last page.

    GABION_FIELDS(findings, next)
};

/// Looks through the inodes, a page at a time, for those that no path leads to.
struct FindOrphans {
    GABION_REQUEST(find_orphans, OrphanPage)
    InodeId first{};

    GABION_FIELDS(first)
};

}  // namespace gabion
