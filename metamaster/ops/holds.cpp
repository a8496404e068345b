#include "metamaster/ops/holds.h"

#include <algorithm>

#include "common/posix/locks.h"

namespace gabion::master {
namespace {

// Archivers take a file with no blocks for one that is all holes, and a writer may have died before it reported.
std::uint64_t allocated_to(const Inode& file) {
    std::uint64_t allocated = file.attributes.allocated;
    if (file.open) {
        const std::uint64_t length = file.attributes.size - file.open->offset;
        allocated += length - std::min(length, file.open->holes);
    }
    return std::max<std::uint64_t>(allocated, file.size_unsure ? 1 : 0);
}

}  // namespace

const Hold* hold_of(const Inode& inode, ClientId client) {
    const auto hold = std::ranges::find(inode.holds, client, &Hold::client);
    return hold == inode.holds.end() ? nullptr : &*hold;
}

Hold* hold_of(Inode& inode, ClientId client) { return const_cast<Hold*>(hold_of(std::as_const(inode), client)); }

bool holds_exclusively(const Inode& inode, ClientId client) {
    const Hold* hold = hold_of(inode, client);
    return hold != nullptr && hold->wish == exclusive_hold;
}

bool is_covered(const Inode& inode) {
    return !inode.is_directory() && inode.attributes.links == 1 && inode.holds.empty() && !inode.size_unsure;
}

std::vector<ClientId> delegations_against(const Inode& inode, ClientId client, Need need) {
    std::vector<ClientId> clients;
    for (const Hold& hold : inode.holds) {
        if (hold.client != client && hold.wish.delegated && (need != Need::read || hold.writes()))
            clients.push_back(hold.client);
    }
    return clients;
}

std::optional<Obstacle> obstacle_to(const State& state, const Inode& inode, ClientId client, Need need) {
    if (!delegations_against(inode, client, need).empty()) return Obstacle{inode.id(), need};
    // Nobody has been told to drop what a streamed change affects.
    if (state.origin() == Origin::stream) {
        const bool is_allowed = is_covered(inode)
                                    ? holds_exclusively(state.inode(inode.parent).value_or(Inode{}), client)
                                    : holds_exclusively(inode, client);
        return is_allowed ? std::nullopt : std::optional(Obstacle{inode.id(), need});
    }
    // The client's cache may be ahead of this state, and would not show the change.
    if (inode.is_directory() && !inode.holds.empty() && need != Need::read) return Obstacle{inode.id(), need};
    if (!is_covered(inode)) return std::nullopt;
    const Result<Inode> parent = state.inode(inode.parent);
    if (!parent || delegations_against(*parent, client, Need::read).empty()) return std::nullopt;
    return Obstacle{inode.parent, Need::read};
}

void set_hold(State& state, Inode& inode, ClientId client, HoldWish wish) {
    const Hold* old = hold_of(inode, client);
    Hold hold = old == nullptr ? Hold{client} : *old;
    if (!hold.writes()) hold.cuts_confirmed = inode.cuts;
    std::erase_if(inode.holds, [&](const Hold& other) { return other.client == client; });
    if (wish.mode == HoldMode::none) return state.tables().erase(hold_table, {client, inode.id()});

    const bool is_alone =
        wish.mode == HoldMode::write ? inode.holds.empty() : std::ranges::none_of(inode.holds, &Hold::writes);
    hold.wish = {wish.mode, wish.delegated && is_alone};
    inode.holds.push_back(std::move(hold));
    state.tables().put(hold_table, {client, inode.id()});
}

Result<> check_holder(const Inode& inode, ClientId client) {
    if (hold_of(inode, client) == nullptr || inode.is_directory())
        return fail(Errc::permission_denied, "the file is not open");
    return {};
}

Result<> check_writer(const Inode& inode, ClientId client) {
    if (!check_holder(inode, client) || !hold_of(inode, client)->writes())
        return fail(Errc::permission_denied, "the file is not open for writing");
    return {};
}

std::optional<Lock> lock_against(const Inode& inode, ClientId client, const Lock& wanted) {
    for (const Hold& hold : inode.holds) {
        if (hold.client == client) continue;
        for (const Lock& held : hold.locks) {
            if (posix::collide(held, wanted)) return Lock{held.family, 0, held.mode, held.begin, held.end};
        }
    }
    return std::nullopt;
}

InodeView view_of(const Inode& inode, ClientId client) {
    InodeView view{{inode.attributes, inode.target, inode.copies}};
    view.attributes.allocated = allocated_to(inode);
    view.parent = inode.parent;
    view.name = inode.name;
    if (const Hold* hold = hold_of(inode, client)) view.hold = hold->wish;
    if (inode.open && (inode.size_unsure || std::ranges::any_of(inode.holds, &Hold::writes))) {
        view.growing = inode.open->chunk;
        view.growing_from = inode.open->offset;
    }
    if (inode.is_small())
        view.packed = inode.packed ? PackPlace{inode.packed->chunk, inode.packed->chunk_offset} : PackPlace{};
    return view;
}

}  // namespace gabion::master
