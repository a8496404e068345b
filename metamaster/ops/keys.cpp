// Commands on the keys that the cluster admits.
#include <algorithm>
#include <ranges>

#include "metamaster/ops/commands.h"

namespace gabion::master {
namespace {

/// They are all in one record, which each disk is sent whenever a client leaves.
constexpr std::size_t max_keys = 1024;

bool is_word(const std::string& text) {
    constexpr std::size_t max_size = 255;
    return !text.empty() && text.size() <= max_size &&
           std::ranges::all_of(text, [](char letter) { return letter > ' ' && letter <= '~'; });
}

std::string row_of(const KeyBytes& key) { return std::string(text_of(key)); }

Result<InodeId> find_directory(const State& state, const std::string& path) {
    Inode directory = TRY(state.inode(root_inode));
    for (const auto part : std::views::split(path, '/')) {
        if (part.empty()) continue;
        directory = TRY(state.child(directory.id(), {part.begin(), part.end()}));
        if (directory.attributes.kind == InodeKind::symlink)
            return fail(Errc::not_directory, "{} is a symbolic link; give the path that it leads to", directory.name);
        if (!directory.is_directory()) return fail(Errc::not_directory, "not a directory");
    }
    return directory.id();
}

void publish(State& state, Globals globals) {
    ++globals.roster_generation;
    state.tables().put(globals_table, {}, globals);
}

}  // namespace

Result<> check_not_revoked(const State& state, const KeyBytes& key) {
    if (const std::optional<Principal> revoked = state.tables().get(revoked_table, {row_of(key)}))
        return fail(Errc::permission_denied, "the key {} has been revoked", revoked->name);
    return {};
}

Result<> check_word(const std::string& name_or_address) {
    if (is_word(name_or_address)) return {};
    return fail(Errc::invalid_argument, "a name and an address must each be one word of printable ASCII");
}

Result<> check_unused(const State& state, const Globals& globals, const std::string& name, const PublicKey& key) {
    if (const Result<> usable = check_not_revoked(state, key.control); !usable)
        return fail(Errc::not_permitted, "{}, and is never admitted again; make a new one", usable.error().message);
    const auto clashes = [&](const auto& known) {
        return known.name == name || known.key.control == key.control || known.key.data == key.data;
    };
    if (std::ranges::any_of(globals.masters, clashes) || std::ranges::any_of(globals.principals, clashes))
        return fail(Errc::exists, "the cluster already has a member with the name {} or with that key", name);
    return {};
}

Result<bool> apply(State& state, const AddKey& command) {
    const Limits limits{TRY(in_context(command.directory, find_directory(state, command.directory))),
                        command.read_only};
    if (command.role == Role::server)
        return fail(Errc::invalid_argument, "a server's key is admitted with `gabion node add`");
    if (command.role == Role::admin && limits != Limits{})
        return fail(Errc::invalid_argument, "an admin's key cannot be limited");

    Globals globals = state.globals();
    const auto known = std::ranges::find(globals.principals, command.name, &Principal::name);
    if (known != globals.principals.end() && known->key == command.key) {
        if (known->role == command.role && known->limits == limits) return false;
        return fail(Errc::exists, "the key {} has other rights, which cannot be changed; add another and revoke it",
                    command.name);
    }
    TRY(check_unused(state, globals, command.name, command.key));
    // An admin's key that has leaked must be replaceable whatever the number.
    if (globals.principals.size() >= max_keys && command.role != Role::admin)
        return fail(Errc::too_large, "a cluster may have at most {} keys", max_keys);
    globals.principals.push_back({command.name, command.role, command.key, limits});
    publish(state, std::move(globals));
    return true;
}

// Its clients end in the same step, so that nothing of theirs is applied after it, whoever leads next.
Result<bool> apply(State& state, const RevokeKey& command) {
    if (!check_not_revoked(state, command.key.control)) return false;
    Globals globals = state.globals();
    const auto known = std::ranges::find(globals.principals, command.key, &Principal::key);
    if (known == globals.principals.end()) return fail(Errc::not_found, "the cluster has no such key");
    if (known->role == Role::server) {
        return fail(Errc::invalid_argument, "{0} is a chunk server, whose key goes with `gabion node remove {0}`",
                    known->name);
    }
    if (known->role == Role::admin && std::ranges::count(globals.principals, Role::admin, &Principal::role) == 1) {
        return fail(Errc::invalid_argument,
                    "{} is the last admin's key; first add another with `gabion key add --admin`", known->name);
    }
    state.tables().put(revoked_table, {row_of(command.key.control)}, *known);
    globals.principals.erase(known);
    for (auto& [id, client] : state.tables().all(client_table)) {
        if (client.key != command.key.control) continue;
        client.ended = true;
        state.tables().put(client_table, id, client);
    }
    publish(state, std::move(globals));
    return true;
}

Result<bool> apply(State& state, const RemoveServer& command) {
    const auto disks = state.tables().all(disk_table);
    const auto is_leaving = [&](const Principal& principal) {
        bool is_named = principal.name == command.name;
        for (const auto& [id, disk] : disks) {
            if (disk.key != principal.key.data) continue;
            if (disk.standing != Standing::removed) return false;
            is_named = is_named || disk.identity.server == command.name;
        }
        return is_named && principal.role == Role::server;
    };
    Globals globals = state.globals();
    if (std::erase_if(globals.principals, is_leaving) == 0) return false;
    publish(state, std::move(globals));
    return true;
}

}  // namespace gabion::master
