#include "metamaster/gate.h"

namespace gabion::master {

void Gate::set(const std::vector<Principal>& principals, const std::vector<MasterAddress>& masters) {
    principals_.clear();
    masters_.clear();
    for (const Principal& principal : principals) principals_[principal.key.control] = principal;
    for (const MasterAddress& master : masters) masters_.insert(master.key.control);
}

bool Gate::allows(const KeyBytes& key, Method method) const {
    const auto principal = principals_.find(key);
    const auto is = [&](Role role) { return principal != principals_.end() && principal->second.role == role; };
    switch (method) {
        case Method::hello:
        case Method::get_status:
            return knows(key);
        case Method::introduce:
        case Method::raft:
        case Method::read_checkpoint:
            return masters_.contains(key);
        case Method::register_disk:
        case Method::heartbeat:
            return is(Role::server);
        case Method::add_node:
        case Method::change_node:
        case Method::ok_to_stop:
        case Method::check_inode:
        case Method::find_orphans:
        case Method::add_key:
        case Method::list_keys:
        case Method::revoke_key:
            return is(Role::admin);
        case Method::list_clients:
        case Method::get_history:
            return is(Role::admin) || masters_.contains(key);
        default:
            return is(Role::client) || is(Role::admin);
    }
}

KeyBytes Gate::data_key_of(const KeyBytes& key) const {
    const auto principal = principals_.find(key);
    return principal == principals_.end() ? KeyBytes{} : principal->second.key.data;
}

}  // namespace gabion::master
