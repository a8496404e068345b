#include "metamaster/gate.h"

#include <algorithm>

namespace gabion::master {
namespace {

/// A master has no role. A method that is not listed is refused.
bool is_open_to(Method method, std::optional<Role> role) {
    switch (method) {
        case Method::hello:
        case Method::get_status:
            return true;
        case Method::introduce:
        case Method::raft:
        case Method::read_checkpoint:
            return !role;
        case Method::register_disk:
        case Method::heartbeat:
            return role == Role::server;
        case Method::add_node:
        case Method::change_node:
        case Method::ok_to_stop:
        case Method::check_inode:
        case Method::find_orphans:
        case Method::add_key:
        case Method::list_keys:
        case Method::revoke_key:
            return role == Role::admin;
        case Method::list_clients:
        case Method::get_history:
            return !role || role == Role::admin;
        case Method::get_usage:
        case Method::locate_file:
        case Method::begin_lease:
        case Method::renew_lease:
        case Method::end_lease:
        case Method::apply_changes:
        case Method::apply_ahead:
        case Method::renew_cache:
        case Method::find_lock:
        case Method::make_way:
        case Method::get_inode:
        case Method::list_directory:
        case Method::map_range:
        case Method::await_growth:
        case Method::locate_chunk:
            return role == Role::client || role == Role::admin;
        default:
            return false;
    }
}

}  // namespace

void Gate::set(const Globals& globals, const std::vector<MasterAddress>& fellows,
               const std::vector<MasterAddress>& listed) {
    roster_generation_ = globals.roster_generation;
    principals_.clear();
    masters_.clear();
    for (const Principal& principal : globals.principals) principals_[principal.key.control] = principal;
    for (const MasterAddress& master : fellows) masters_.insert(master.key.control);
    // The settings count too, so that an operator can tell a master that is far behind who the others now are.
    for (const MasterAddress& master : listed) {
        if (std::ranges::count(globals.removed_master_keys, master.key.control) == 0)
            masters_.insert(master.key.control);
    }
}

Result<Limits> Gate::check(const KeyBytes& key, Method method) const {
    const auto principal = principals_.find(key);
    if (principal != principals_.end() && is_open_to(method, principal->second.role)) return principal->second.limits;
    if (masters_.contains(key) && is_open_to(method, std::nullopt)) return Limits{};
    // It was known when it connected.
    if (!knows(key)) return fail(Errc::permission_denied, "this key has been revoked");
    return fail(Errc::permission_denied, "this key may not make that request");
}

KeyBytes Gate::data_key_of(const KeyBytes& key) const {
    const auto principal = principals_.find(key);
    return principal == principals_.end() ? KeyBytes{} : principal->second.key.data;
}

}  // namespace gabion::master
