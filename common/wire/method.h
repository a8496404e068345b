#pragma once

#include <cstdint>

#include "common/wire/fields.h"

namespace gabion {

/// Leads every message. Raise it when any message changes.
inline constexpr std::uint8_t wire_version = 1;

/// Each request type names its `method` and its `Reply`. A member called `payload` is left out of the fields, and
/// travels beside them without being copied.
enum class Method : std::uint8_t {
    // To any master.
    hello,
    introduce,
    raft,
    read_checkpoint,
    // From a client to the leading master.
    get_status,
    get_usage,
    locate_file,
    begin_lease,
    renew_lease,
    end_lease,
    apply_changes,
    apply_ahead,
    renew_cache,
    find_lock,
    make_way,
    get_inode,
    list_directory,
    map_range,
    await_growth,
    locate_chunk,
    // From an administrator to the leading master.
    add_node,
    change_node,
    ok_to_stop,
    check_inode,
    find_orphans,
    add_key,
    list_keys,
    revoke_key,
    // From an administrator or a master to the leading master.
    list_clients,
    get_history,
    // From the leading master to a client.
    recall,
    invalidate,
    // From a disk to the leading master.
    register_disk,
    heartbeat,
    // From the leading master to a disk.
    fence,
    pull,
    suspend,
    activate,
    seal,
    verify,
    peek,
    fill,
    // From a client to a disk.
    read,
    mutate,
    // Between disks.
    replicate,
    commit,
    fetch_state,
    fetch_blocks,
    fetch_mutation,
};
constexpr Method last_value(Method /*tag*/) { return Method::fetch_mutation; }

struct Done {
    GABION_NO_FIELDS
};

}  // namespace gabion

#define GABION_REQUEST(name, reply)                                    \
    static constexpr ::gabion::Method method = ::gabion::Method::name; \
    using Reply = reply;
