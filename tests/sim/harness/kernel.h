#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "libclient/core.h"
#include "tests/sim/harness/stage.h"

namespace gabion::sim {

/// Stands in for the kernel above a mount. It reuses every name and Stat for as long as the client core allows, so
/// that the checkers see any that was lent for too long.
///
/// No recall tells of the client's own changes. So each call names a scope, such as the top of a tree, and a change
/// empties its scope, which then keeps nothing until that call has ended.
class Kernel {
public:
    struct Found {
        Attributes attributes;
        bool current = true;  ///< Otherwise only the number, the kind and the uid hold, since just the name was kept.
    };

    Kernel(Stage& stage, Process& process, client::Core& core);

    Task<Result<Attributes>> stat(InodeId scope, InodeId inode, Deadline deadline);
    Task<Result<Found>> lookup(InodeId scope, InodeId directory, std::string name, Deadline deadline);

    /// Also keeps the entries, as for READDIRPLUS.
    Task<Result<DirectoryPage>> list(InodeId scope, InodeId directory, Deadline deadline);

    /// What is read from now on may be reused until this expires, if the handle is delegated.
    std::weak_ptr<void> watch_pages(InodeId scope, InodeId inode);

    void begin_change(InodeId scope);
    void end_change(InodeId scope) { --scopes_[scope].changes; }

private:
    struct Lent {
        Attributes attributes;
        Instant until;
    };

    using Name = std::pair<InodeId, std::string>;
    struct Scope {
        std::map<InodeId, Lent> inodes;
        std::map<Name, Lent> names;
        std::map<InodeId, std::shared_ptr<void>> pages;
        int changes = 0;
    };

    template <class Key>
    const Attributes* reuse(const std::map<Key, Lent>& kept, const Key& key);
    void keep(InodeId scope, const client::Stat& stat, std::optional<Name> name);
    Task<> drop(client::Recalled recalled);
    Task<> dawdle();

    Stage& stage_;
    Process& process_;
    client::Core& core_;
    std::map<InodeId, Scope> scopes_;
};

}  // namespace gabion::sim
