#include "fuse/second_walks.h"

namespace gabion::fuse {
namespace {

/// The kernel does not say when a system call is over. The second walk is taken to be over after this time.
constexpr Duration walk_time = 2s;

}  // namespace

Task<Result<client::Stat>> SecondWalks::lookup(pid_t thread, InodeId directory, std::string name, Deadline deadline) {
    for (InodeId vanished{};;) {
        client::Stat stat = CO_TRY(co_await core_.lookup(directory, name, deadline));
        const InodeId inode = stat.attributes.inode;
        if (!walks_.contains(thread) || inode == vanished) co_return stat;

        Result<Found> held = co_await hold(stat, deadline);
        if (failed_with(held, Errc::not_found)) {
            vanished = inode;
            continue;
        }
        Found found = CO_TRY(std::move(held));
        if (const auto walk = walks_.find(thread); walk != walks_.end()) walk->second.found = std::move(found);
        // A recall may have come meanwhile, so this must not be lent.
        co_return client::Stat{.attributes = stat.attributes};
    }
}

Task<Result<SecondWalks::Found>> SecondWalks::hold(client::Stat stat, Deadline deadline) {
    Found found{.stat = {.attributes = stat.attributes}};
    if (stat.attributes.kind == InodeKind::file) {
        found.handle = CO_TRY(co_await core_.open(stat.attributes.inode, client::Access::read, deadline));
    } else if (stat.attributes.kind == InodeKind::symlink) {
        found.target = CO_TRY(co_await core_.read_link(stat.attributes.inode, deadline));
    }
    co_return found;
}

const SecondWalks::Found* SecondWalks::found(pid_t thread, InodeId inode) const {
    const auto walk = walks_.find(thread);
    if (walk == walks_.end()) return nullptr;
    const std::optional<Found>& found = walk->second.found;
    return found && found->stat.attributes.inode == inode ? &*found : nullptr;
}

std::unexpected<Error> SecondWalks::walk_again(pid_t thread) {
    begin(thread);
    return fail(Errc::stale, "another client changed the name");
}

SecondWalks::Walk& SecondWalks::begin(pid_t thread) {
    const auto [walk, is_new] = walks_.try_emplace(thread);
    walk->second.expiry = loop_.after(walk_time);
    if (is_new) timers_.spawn(expire(thread));
    return walk->second;
}

// No walk finds a vanished inode twice, so this one is reached by no name: it is a working directory, say.
bool SecondWalks::misses_again(pid_t thread, InodeId inode) {
    return std::exchange(begin(thread).missed, inode) == inode;
}

void SecondWalks::finish(pid_t thread) { walks_.erase(thread); }

void SecondWalks::clear() {
    timers_.cancel();
    walks_.clear();
}

Task<> SecondWalks::expire(pid_t thread) {
    co_await sleep_until(loop_.after(walk_time));
    for (auto walk = walks_.find(thread); walk != walks_.end(); walk = walks_.find(thread)) {
        if (walk->second.expiry <= loop_.now()) {
            walks_.erase(walk);
            break;
        }
        co_await sleep_until(walk->second.expiry);
    }
}

}  // namespace gabion::fuse
