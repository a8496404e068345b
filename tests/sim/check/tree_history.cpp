#include "tests/sim/check/tree_history.h"

#include <algorithm>
#include <array>
#include <set>
#include <vector>

#include "tests/sim/check/tree_model.h"

namespace gabion::sim {
namespace {

/// A depth-first search that remembers its dead ends, after Wing, Gong and Lowe.
class Search {
public:
    explicit Search(std::vector<TreeCall> calls) : calls_(std::move(calls)), placed_(calls_.size(), '\0') {
        // So the next call that must be placed comes first, and those with no answer are tried last.
        std::ranges::sort(calls_, {},
                          [](const TreeCall& call) { return std::pair(call.call.latest(), call.call.start); });
    }

    /// Whether the calls that are left can follow `model`. It recurses once for each.
    bool completes(const TreeModel& model) {  // NOLINT(misc-no-recursion)
        const std::size_t next = placed_.find('\0');
        if (next == std::string::npos || !calls_[next].call.happened()) return true;
        if (!visited_.emplace(placed_, model).second) return false;
        furthest_ = std::max(furthest_, next);
        for (std::size_t index = next; index < calls_.size(); ++index) {
            if (placed_[index] != '\0' || calls_[index].call.start > calls_[next].call.end) continue;
            TreeModel after = model;
            if (!after.apply(calls_[index])) continue;
            placed_[index] = 1;
            if (completes(after)) return true;
            placed_[index] = '\0';
        }
        return false;
    }

    /// The call that no order got past.
    [[nodiscard]] const TreeCall& obstacle() const { return calls_[furthest_]; }

private:
    std::vector<TreeCall> calls_;
    std::string placed_;  ///< A flag for each call.
    std::set<std::pair<std::string, TreeModel>> visited_;
    std::size_t furthest_ = 0;
};

}  // namespace

std::string to_text(const TreeCall& call) {
    constexpr std::array verbs{"lookup", "list", "make", "unlink", "rmdir", "rename"};
    std::string text = fmt::format("{} {}/{}", verbs.at(std::to_underlying(call.verb)), raw(call.directory), call.name);
    if (call.verb == Verb::make && call.kind == InodeKind::directory) text += " as a directory";
    if (call.verb == Verb::rename) {
        text += fmt::format(" {} {}/{}", call.replace ? "over" : "to", raw(call.to_directory), call.to_name);
    }
    return text;
}

Result<> check(const TreeHistory& history) {
    std::vector<TreeCall> calls;
    std::set<InodeId> made{history.top};
    for (const TreeCall& call : history.calls) {
        if (call.call.effect == Effect::none || (!call.is_change() && !call.call.happened())) continue;
        calls.push_back(call);
        if (call.verb != Verb::make || call.refusal) continue;
        if (call.inode == InodeId{}) calls.back().inode = TreeModel::placeholder(calls.size());
        if (!made.insert(calls.back().inode).second) return violation("inode {} was issued twice", raw(call.inode));
    }
    Search search(std::move(calls));
    if (search.completes(TreeModel(history.top))) return {};
    return violation("no order of the calls explains the answer to {} during {}", to_text(search.obstacle()),
                     to_text(search.obstacle().call));
}

}  // namespace gabion::sim
