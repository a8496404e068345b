#include "metamaster/ops/holds.h"

#include <algorithm>

namespace gabion::master {

const Hold* hold_of(const Inode& inode, ClientId client) {
    const auto hold = std::ranges::find(inode.holds, client, &Hold::client);
    return hold == inode.holds.end() ? nullptr : &*hold;
}

Hold* hold_of(Inode& inode, ClientId client) { return const_cast<Hold*>(hold_of(std::as_const(inode), client)); }

std::vector<ClientId> delegations_against(const Inode& inode, ClientId client, Need need) {
    std::vector<ClientId> clients;
    for (const Hold& hold : inode.holds) {
        if (hold.client != client && hold.wish.delegated && (need != Need::read || hold.writes()))
            clients.push_back(hold.client);
    }
    return clients;
}

void set_hold(State& state, Inode& inode, ClientId client, HoldWish wish) {
    const Hold* old = hold_of(inode, client);
    const std::uint64_t cuts_confirmed = old != nullptr && old->writes() ? old->cuts_confirmed : inode.cuts;
    std::erase_if(inode.holds, [&](const Hold& hold) { return hold.client == client; });
    if (wish.mode == HoldMode::none) return state.tables().erase(hold_table, {client, inode.id()});

    const bool is_alone =
        wish.mode == HoldMode::write ? inode.holds.empty() : std::ranges::none_of(inode.holds, &Hold::writes);
    wish.delegated = wish.delegated && is_alone;
    inode.holds.push_back({client, wish, cuts_confirmed});
    state.tables().put(hold_table, {client, inode.id()});
}

Result<> check_writer(const Inode& inode, ClientId client) {
    const Hold* hold = hold_of(inode, client);
    if (hold == nullptr || !hold->writes()) return fail(Errc::permission_denied, "the file is not open for writing");
    return {};
}

InodeView view_of(const Inode& inode, ClientId client) {
    InodeView view{inode.attributes, inode.target, inode.copies};
    if (const Hold* hold = hold_of(inode, client)) view.hold = hold->wish;
    if (inode.open && (inode.size_unsure || std::ranges::any_of(inode.holds, &Hold::writes))) {
        view.growing = inode.open->chunk;
        view.growing_from = inode.open->offset;
    }
    return view;
}

Outcome look_at(const Inode& inode, ClientId client) {
    if (!delegations_against(inode, client, Need::read).empty()) return {.obstacle = Obstacle{inode.id(), Need::read}};
    return {.inodes = {view_of(inode, client)}};
}

}  // namespace gabion::master
