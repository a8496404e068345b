#include "metamaster/jobs/membership.h"

#include <algorithm>

namespace gabion::master {
namespace {

constexpr Duration period = 500ms;

bool is_same(const MasterAddress& one, const MasterAddress& other) {
    return one.name == other.name && one.address == other.address && one.key == other.key;
}

/// The next membership, if it should change. `caught_up` is an index that a member must have before it votes.
/// A leader that is itself to go hands over instead.
std::optional<std::vector<Member>> next_step(Node& node, const Peers& peers, const std::vector<MasterAddress>& wanted,
                                             std::uint64_t caught_up) {
    std::vector<Member> members = node.storage().membership().members;
    const auto id_at = [&](const MasterAddress& master) {
        const Peers::Acquaintance* peer = peers.find(master);
        return peer != nullptr && peer->introduction.founded ? peer->introduction.id : NodeId{};
    };
    const auto is_wanted = [&](const Member& member) {
        return std::ranges::any_of(wanted, std::bind_front(is_same, member.master));
    };
    const auto is_gone = [&](const Member& member) {
        return id_at(member.master) != member.id && member.id != node.self().id &&
               (id_at(member.master) != NodeId{} || !is_wanted(member));
    };
    if (const auto gone = std::ranges::find_if(members, is_gone); gone != members.end()) {
        members.erase(gone);
        return members;
    }
    for (Member& member : members) {
        if (member.voter || !is_wanted(member) || node.match_index(member.id) < caught_up) continue;
        member.voter = true;
        return members;
    }
    for (const MasterAddress& master : wanted) {
        const auto clashes = [&](const Member& member) {
            return is_same(member.master, master) || member.id == id_at(master);
        };
        if (id_at(master) == NodeId{} || std::ranges::any_of(members, clashes)) continue;
        members.push_back({id_at(master), master, false});
        return members;
    }
    // One that still works goes last, and only if those that remain have a quorum without it.
    const auto unwanted = std::ranges::find_if_not(members, is_wanted);
    if (unwanted == members.end()) return std::nullopt;
    members.erase(unwanted);
    const auto is_working = [&](const Member& member) {
        return member.voter && node.match_index(member.id) >= caught_up;
    };
    if (2 * std::ranges::count_if(members, is_working) <= std::ranges::count_if(members, &Member::voter))
        return std::nullopt;
    if (std::ranges::count(members, node.self().id, &Member::id) == 0) {
        // Had it logged its own removal and then lost touch, it could neither lead nor vote, and nor could the others
        // win.
        node.hand_over(std::ranges::find_if(members, is_working)->id);
        return std::nullopt;
    }
    return members;
}

}  // namespace

Task<> steer_membership(Env env, Ledger& ledger, const Peers& peers) {
    Node& node = ledger.node();
    for (;;) {
        const std::uint64_t caught_up = node.storage().applied().index;
        co_await sleep_until(env.loop.after(period));
        const auto wanted = co_await ledger.read([](const State& state) { return state.globals().masters; });
        const auto members = wanted ? next_step(node, peers, *wanted, caught_up) : std::nullopt;
        if (!members || !node.storage().journal().has_room(block_size)) continue;
        const Result<std::uint64_t> index = node.submit(*members);
        if (!index) continue;
        env.log.probe("membership changed");
        env.log.info("changing the membership of the masters to {} of them", members->size());
        while (node.storage().applied().index < *index) co_await sleep_until(env.loop.after(period / 10));
    }
}

}  // namespace gabion::master
