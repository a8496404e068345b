#include "fuse/recalls.h"

#include <algorithm>

namespace gabion::fuse {
namespace {

/// How long another client is kept waiting for the directory's lock. A bar can stall this mount until the lends run
/// out, if a request that has the lock asks for the attributes, so it is not the first resort.
constexpr Duration lock_patience = 50ms;

/// For this long after another client has changed a name, none of that directory is lent. More changes are likely,
/// and each would have to wait for the lock.
constexpr Duration unrest_time = 1s;

constexpr Duration transit_check_period = 1ms;

}  // namespace

Task<> Recalls::drop(client::Recalled recalled) {
    std::vector<InodeId> inodes = recalled.whole ? lends_.lent_entries(recalled.directory) : std::vector<InodeId>();
    for (const InodeId inode : {recalled.inode, recalled.directory}) {
        if (inode != InodeId{}) inodes.push_back(inode);
    }
    co_await drop_attributes(std::move(inodes));
    if (!recalled.name.empty()) lends_.unrest(recalled.directory).until = loop_.after(unrest_time);
    if (recalled.whole || !recalled.name.empty()) {
        co_await drop_names(recalled.directory, recalled.whole ? std::string() : recalled.name, recalled.whole);
    }
    // A change to one of its entries leaves a directory its owner.
    const bool is_about_entry = !recalled.whole && (!recalled.name.empty() || recalled.inode != InodeId{});
    for (const InodeId inode : {recalled.inode, is_about_entry ? InodeId{} : recalled.directory}) {
        for (const client::Location& lent : lends_.names_of(inode))
            co_await drop_names(lent.directory, lent.name, true);
    }
    co_await pages_.drop(recalled.inode);
}

Task<> Recalls::drop_attributes(std::vector<InodeId> inodes) {
    if (stopped_) co_return;
    std::map<InodeId, std::vector<InodeId>> by_directory;
    Instant until;
    for (const InodeId inode : inodes) {
        if (const std::optional<Lends::Missed> missed = lends_.void_attributes(inode)) {
            by_directory[missed->directory].push_back(inode);
            until = std::max(until, missed->until);
        }
    }
    for (auto& [directory, missed] : by_directory) {
        if (stopped_) co_return;
        const Later<bool> voided;
        tasks_.spawn(void_on_arrival(directory, std::move(missed), voided));
        if (!co_await voided.get(until) && !stopped_) {
            for (const InodeId inode : inodes) lends_.void_attributes(inode);
        }
    }
}

// The kernel has either forgotten the inodes, or is about to make them. No entry is called ".", so voiding that does
// nothing but wait for the lock.
Task<> Recalls::void_on_arrival(InodeId directory, std::vector<InodeId> inodes, Later<bool> voided) {
    co_await events_.offload([this, nodes = known_.nodes_of(directory)] {
        for (const fuse_ino_t node : nodes) device_.void_name(node, ".", false);
    });
    for (const InodeId inode : inodes) lends_.void_attributes(inode);
    voided.set(true);
}

Task<> Recalls::drop_names(InodeId directory, std::string only, bool stay) {
    Lends::Names names = lends_.lent_names(directory, only);
    if (names.empty() || stopped_) co_return;
    const auto withdrawal = std::make_shared<Withdrawal>(Withdrawal{directory, std::move(names), stay});
    for (const auto& [name, lent] : withdrawal->names) withdrawal->until = std::max(withdrawal->until, lent.until);
    ++lends_.unrest(directory).withdrawals;
    tasks_.spawn(withdraw(withdrawal));
    co_await withdrawal->hidden.get(never);
}

Task<> Recalls::withdraw(std::shared_ptr<const Withdrawal> withdrawal) {
    const InodeId directory = withdrawal->directory;
    if (device_.expires_names() || !withdrawal->stay) tasks_.spawn(void_names(withdrawal));
    if (!co_await withdrawal->voided.get(std::min(withdrawal->until, loop_.after(lock_patience)))) {
        ++lends_.unrest(directory).bars;
        lends_.void_attributes(directory);
        withdrawal->hidden.set(true);
        co_await withdrawal->voided.get(withdrawal->until);
        --lends_.unrest(directory).bars;
        unbarred_.notify();
    }
    lends_.strike(directory, withdrawal->names);
    --lends_.unrest(directory).withdrawals;
    withdrawal->hidden.set(true);
}

// A name that may well stay, or that programs may be working below, is only expired. The kernel renews a name without
// taking the lock, so a renewal in transit would undo that, and is waited for.
Task<> Recalls::void_names(std::shared_ptr<const Withdrawal> withdrawal) {
    const bool expire = device_.expires_names() && (withdrawal->stay || withdrawal->names.front().second.is_directory);
    for (const Instant start = loop_.now(); expire && lends_.has_name_in_transit(withdrawal->directory, start);) {
        co_await sleep_until(loop_.after(transit_check_period));
    }
    co_await events_.offload(
        [this, &names = withdrawal->names, nodes = known_.nodes_of(withdrawal->directory), expire] {
            for (const fuse_ino_t node : nodes) {
                for (const auto& [name, lent] : names) device_.void_name(node, name, expire);
            }
        });
    withdrawal->voided.set(true);
}

Task<> Recalls::vacate(InodeId directory, std::vector<Place> former_places) {
    lends_.withhold(directory);
    std::vector<InodeId> inodes = lends_.lent_entries(directory);
    inodes.push_back(directory);
    co_await drop_attributes(std::move(inodes));
    co_await drop_names(directory, "", true);
    std::erase_if(former_places, [](const Place& place) { return place.parent == 0; });
    if (stopped_ || former_places.empty()) co_return;
    tasks_.spawn(events_.offload([this, places = std::move(former_places)] {
        for (const Place& place : places) device_.void_name(place.parent, place.name, false);
    }));
}

Task<> Recalls::admit(InodeId directory) {
    while (lends_.is_barred(directory)) co_await unbarred_.wait();
}

Task<> Recalls::stop() {
    stopped_ = true;
    co_await tasks_.join();
}

}  // namespace gabion::fuse
