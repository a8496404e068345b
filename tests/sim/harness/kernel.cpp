#include "tests/sim/harness/kernel.h"

namespace gabion::sim {

Kernel::Kernel(Stage& stage, Process& process, client::Core& core) : stage_(stage), process_(process), core_(core) {
    core.on_recall([this](client::Recalled recalled) { return drop(std::move(recalled)); });
}

template <class Key>
const Attributes* Kernel::reuse(const std::map<Key, Lent>& kept, const Key& key) {
    const auto found = kept.find(key);
    if (found == kept.end() || process_.loop().now() >= found->second.until) return nullptr;
    process_.say("  from the kernel's cache");
    stage_.world().trace().probe(process_.name(),
                                 std::is_same_v<Key, Name> ? "kernel reused a name" : "kernel reused attributes");
    return &found->second.attributes;
}

void Kernel::keep(InodeId scope, const client::Stat& stat, std::optional<Name> name) {
    Scope& kept = scopes_[scope];
    if (kept.changes > 0) return;
    kept.inodes[stat.attributes.inode] = {stat.attributes, stat.valid_until};
    if (name) kept.names[*name] = {stat.attributes, stat.name_valid_until};
}

Task<Result<Attributes>> Kernel::stat(InodeId scope, InodeId inode, Deadline deadline) {
    if (const Attributes* attributes = reuse(scopes_[scope].inodes, inode)) co_return *attributes;
    const client::Stat stat = CO_TRY(co_await core_.stat(inode, deadline));
    keep(scope, stat, std::nullopt);
    co_return stat.attributes;
}

Task<Result<Kernel::Found>> Kernel::lookup(InodeId scope, InodeId directory, std::string name, Deadline deadline) {
    const Name place{directory, name};
    if (const Attributes* named = reuse(scopes_[scope].names, place)) {
        const Attributes* attributes = reuse(scopes_[scope].inodes, named->inode);
        co_return attributes == nullptr ? Found{*named, false} : Found{*attributes};
    }
    const client::Stat stat = CO_TRY(co_await core_.lookup(directory, name, deadline));
    keep(scope, stat, place);
    co_return Found{stat.attributes};
}

Task<Result<DirectoryPage>> Kernel::list(InodeId scope, InodeId directory, Deadline deadline) {
    DirectoryPage page = CO_TRY(co_await core_.list(directory, "", deadline));
    for (const NamedInode& entry : page.entries) {
        if (const auto stat = core_.peek(directory, entry.name)) keep(scope, *stat, Name{directory, entry.name});
    }
    co_return page;
}

std::weak_ptr<void> Kernel::watch_pages(InodeId scope, InodeId inode) {
    Scope& kept = scopes_[scope];
    if (kept.changes > 0) return {};
    return kept.pages.try_emplace(inode, std::make_shared<InodeId>(inode)).first->second;
}

void Kernel::begin_change(InodeId scope) {
    Scope& kept = scopes_[scope];
    kept.inodes.clear();
    kept.names.clear();
    kept.pages.clear();
    ++kept.changes;
}

Task<> Kernel::dawdle() {
    Dice& dice = stage_.dice();
    if (!dice.one_in(4)) co_return;
    const Duration longest = !stage_.plan().flawless() && dice.one_in(20) ? 1500ms : 3ms;
    co_await sleep_until(process_.loop().after(dice.between(0ms, longest)));
}

// Calls are served before and after the moment at which things are forgotten.
Task<> Kernel::drop(client::Recalled recalled) {
    co_await dawdle();
    process_.say(fmt::format("  the kernel forgets inode {} and {}/{}", raw(recalled.inode), raw(recalled.directory),
                             recalled.whole ? "*" : recalled.name));
    for (auto& [scope, kept] : scopes_) {
        kept.pages.erase(recalled.inode);
        kept.inodes.erase(recalled.inode);
        kept.inodes.erase(recalled.directory);
        kept.names.erase({recalled.directory, recalled.name});
        if (!recalled.whole) continue;
        std::erase_if(kept.names, [&](const auto& name) { return name.first.first == recalled.directory; });
        // It is not known where a file that was only asked for by number lies.
        std::erase_if(kept.inodes,
                      [](const auto& inode) { return inode.second.attributes.kind != InodeKind::directory; });
    }
    co_await dawdle();
}

}  // namespace gabion::sim
