#pragma once

#include <map>

#include "common/base/ids.h"
#include "common/base/scope_exit.h"
#include "common/runtime/sync.h"

namespace gabion::master {

/// Lets a request sleep until an inode's holds or extents may have changed.
class InodeWatch {
public:
    Task<> wait(InodeId inode, Deadline deadline) {
        const auto entry = waiting_.emplace(std::piecewise_construct, std::tuple(inode), std::tuple());
        const ScopeExit leave([&] { waiting_.erase(entry); });
        co_await entry->second.wait(deadline);
    }

    void notify(InodeId inode) {
        for (auto [entry, end] = waiting_.equal_range(inode); entry != end; ++entry) entry->second.notify();
    }

private:
    std::multimap<InodeId, Signal> waiting_;
};

}  // namespace gabion::master
