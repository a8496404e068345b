#pragma once

#include <deque>
#include <string_view>

#include "tests/sim/workloads/subject.h"

namespace gabion::sim {

/// Subjects that take over from each other, so that no history grows too long to check.
/// `Item` is made from a Subject and a salt, and says when it is `spent()`.
template <class Item>
class Series {
public:
    /// The one in use, which is made if need be. Null if that failed.
    Task<Item*> current(Actor& actor, std::string_view stem, InodeKind kind) {
        if (needs_another()) {
            const auto subject = co_await Subject::make(actor, stem, kind);
            // Another client may have been quicker, and the point is to share.
            if (subject && needs_another()) items_.emplace_back(*subject, actor.dice().roll());
        }
        co_return needs_another() ? nullptr : &items_.back();
    }

    std::deque<Item>& all() { return items_; }

private:
    [[nodiscard]] bool needs_another() const { return items_.empty() || items_.back().spent(); }

    std::deque<Item> items_;
};

}  // namespace gabion::sim
