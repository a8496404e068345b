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
    /// The one in use, which is made if need be. Null if that failed, or `prepare` did.
    Task<Item*> current(Actor& actor, std::string_view stem, InodeKind kind,
                        Task<bool> (*prepare)(Actor&, Item&) = nullptr) {
        if (needs_another()) {
            const auto subject = co_await Subject::make(actor, stem, kind);
            if (!subject) co_return nullptr;
            Item item(*subject, actor.dice().roll());
            if (prepare != nullptr && !co_await prepare(actor, item)) co_return nullptr;
            // Another client may have been quicker, and the point is to share.
            if (needs_another()) items_.push_back(std::move(item));
        }
        if (needs_another()) co_return nullptr;
        Item& item = items_.back();
        co_return co_await item.come_across(actor) ? &item : nullptr;
    }

    std::deque<Item>& all() { return items_; }

private:
    [[nodiscard]] bool needs_another() const { return items_.empty() || items_.back().spent(); }

    std::deque<Item> items_;
};

}  // namespace gabion::sim
