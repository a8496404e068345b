#include "tests/sim/check/tree_history.h"

#include <algorithm>
#include <array>
#include <set>
#include <vector>

#include "tests/sim/check/tree_model.h"

namespace gabion::sim {
namespace {

struct Step : TreeCall {
    Duration lapse = forever;  ///< The one that may undo this change.
};

/// The namespace, and the changes in it that a lapse may yet undo. A lapse undoes the last few of its client's.
/// A change stays for good, with those before it, once another client has been to its directory or inode, or its own
/// client has made a lasting change there, or anywhere after it returned.
class State {
public:
    explicit State(InodeId top) : model_(top) {}

    /// The states that the step can lead to. Changes are undone only when a step comes near them, which leaves out no
    /// history.
    [[nodiscard]] std::vector<State> after(const Step& step) const {
        std::vector<State> next;
        for (State& state : undone_for(step)) {
            // One that may return early need not have. It can then outlast a change that it overlapped.
            if (state.overlaps_tentative(step)) {
                Step lasting{step};
                lasting.early = false;
                lasting.lapse = forever;
                if (State other = state; other.apply(lasting)) next.push_back(std::move(other));
            }
            if (state.apply(step)) next.push_back(std::move(state));
        }
        return next;
    }

    auto operator<=>(const State&) const = default;

private:
    struct Tentative {
        std::set<InodeId> footprint;
        TreeModel::Undo undo;
        Duration returned;

        [[nodiscard]] bool touches(const std::set<InodeId>& inodes) const {
            return std::ranges::any_of(inodes, [this](InodeId inode) { return footprint.contains(inode); });
        }
        auto operator<=>(const Tentative&) const = default;
    };

    [[nodiscard]] bool overlaps_tentative(const Step& step) const {
        const auto changes = tentative_.find({step.client, step.lapse});
        return changes != tentative_.end() && std::ranges::any_of(changes->second, [&](const Tentative& change) {
                   return change.returned > step.call.start;
               });
    }

    /// This state comes first.
    [[nodiscard]] std::vector<State> undone_for(const Step& step) const {
        std::vector<State> states{*this};
        for (const auto& [stream, changes] : tentative_) {
            const auto [client, lapse] = stream;
            if (client == step.client && step.call.latest() < lapse) continue;
            for (std::size_t index = states.size(); index-- > 0;) {
                for (State state = states[index]; state.tentative_.contains(stream);) {
                    if (state.undo_last(stream, step)) states.push_back(state);
                }
            }
        }
        return states;
    }

    /// Yields whether that matters to the step.
    bool undo_last(const std::pair<std::uint64_t, Duration>& stream, const Step& step) {
        auto& changes = tentative_.at(stream);
        const Tentative last = std::move(changes.back());
        changes.pop_back();
        if (changes.empty()) tentative_.erase(stream);
        const bool mattered = last.touches(model_.footprint(step));
        model_.undo(last.undo);
        // Whether a directory may move depends on all those above it.
        return mattered || step.verb == Verb::rename || last.touches(model_.footprint(step));
    }

    bool apply(const Step& step) {
        std::set<InodeId> footprint = model_.footprint(step);
        auto undo = model_.apply(step);
        if (!undo) return false;
        // A change of names that comes to nothing has not looked into what they lead to.
        if (step.is_change() && step.directory != InodeId{} && undo->entries.empty() && step.refusal != Errc::not_empty)
            footprint = {step.directory};
        // A call that has several things to look at may be refused over any one of them.
        const bool looked = !step.refusal || (step.verb != Verb::rename && step.verb != Verb::link);
        const bool changed = step.is_change() && !step.refusal;
        for (auto& [stream, changes] : tentative_) {
            if (stream.first == step.client ? !changed || step.early || !step.call.happened() : !looked) continue;
            const bool has_waited = stream.first == step.client && step.call.latest() < stream.second;
            const auto last = std::find_if(changes.rbegin(), changes.rend(), [&](const Tentative& change) {
                return change.touches(footprint) || (has_waited && change.returned < step.call.start);
            });
            changes.erase(changes.begin(), last.base());
        }
        std::erase_if(tentative_, [](const auto& stream) { return stream.second.empty(); });
        if (step.lapse != forever)
            tentative_[{step.client, step.lapse}].push_back(
                {std::move(footprint), std::move(*undo), step.call.latest()});
        return true;
    }

    TreeModel model_;
    std::map<std::pair<std::uint64_t, Duration>, std::vector<Tentative>> tentative_;  ///< By client and lapse.
};

/// A depth-first search that remembers its dead ends, after Wing, Gong and Lowe.
class Search {
public:
    explicit Search(std::vector<Step> calls) : calls_(std::move(calls)), placed_(calls_.size(), '\0') {
        // So the next call that must be placed comes first, and those with no answer are tried last.
        std::ranges::sort(calls_, {}, [](const Step& step) { return std::pair(step.call.latest(), step.call.start); });
    }

    /// Whether the calls that are left can follow `state`. It recurses once for each.
    bool completes(const State& state) {  // NOLINT(misc-no-recursion)
        const std::size_t next = placed_.find('\0');
        if (next == std::string::npos || !calls_[next].call.happened()) return true;
        if (!visited_.emplace(placed_, state).second) return false;
        furthest_ = std::max(furthest_, next);
        for (std::size_t index = next; index < calls_.size(); ++index) {
            if (placed_[index] != '\0' || calls_[index].call.start > calls_[next].call.end) continue;
            placed_[index] = 1;
            for (const State& after : state.after(calls_[index])) {
                if (completes(after)) return true;
            }
            placed_[index] = '\0';
        }
        return false;
    }

    /// The call that no order got past.
    [[nodiscard]] const TreeCall& obstacle() const { return calls_[furthest_]; }

private:
    std::vector<Step> calls_;
    std::string placed_;  ///< A flag for each call.
    std::set<std::pair<std::string, State>> visited_;
    std::size_t furthest_ = 0;
};

/// A change that got no answer may have been in its client's cache, like one that returned early.
Duration undoing_lapse(const TreeCall& call, const Lapses& lapses) {
    if (!call.is_change() || call.refusal || (call.call.happened() && !call.early)) return forever;
    return lapses.may_undo(call.client, call.call) ? lapses.next(call.client, call.call.start) : forever;
}

}  // namespace

std::string to_text(const TreeCall& call) {
    constexpr std::array verbs{"lookup", "list",  "stat",   "getxattr", "make",    "link",
                               "unlink", "rmdir", "rename", "chmod",    "setxattr"};
    constexpr std::array manners{"over", "to", "and"};
    const char* verb = verbs.at(std::to_underlying(call.verb));
    if (call.directory == InodeId{}) {
        return fmt::format("{} {}{}", verb, raw(call.inode), call.is_change() ? fmt::format(" to {}", call.value) : "");
    }
    std::string text = fmt::format("{} {}/{}", verb, raw(call.directory), call.name);
    if (call.verb == Verb::make && call.kind == InodeKind::directory) text += " as a directory";
    if (call.verb == Verb::make && call.early) text += " early";
    if (call.verb == Verb::link) text += fmt::format(" for {}", raw(call.inode));
    if (call.verb == Verb::rename) {
        text += fmt::format(" {} {}/{}", manners.at(std::to_underlying(call.replace)), raw(call.to_directory),
                            call.to_name);
    }
    return text;
}

Result<> check(const TreeHistory& history, const Lapses& lapses) {
    std::vector<Step> calls;
    std::set<InodeId> made{history.top};
    for (const TreeCall& call : history.calls) {
        if (call.call.effect == Effect::none || (!call.is_change() && !call.call.happened())) continue;
        calls.push_back({call, undoing_lapse(call, lapses)});
        if (call.verb != Verb::make || call.refusal) continue;
        if (call.inode == InodeId{}) calls.back().inode = TreeModel::placeholder(calls.size());
        if (!made.insert(calls.back().inode).second) return violation("inode {} was issued twice", raw(call.inode));
    }
    Search search(std::move(calls));
    if (search.completes(State(history.top))) return {};
    return violation("no order of the calls explains the answer to {} during {}", to_text(search.obstacle()),
                     to_text(search.obstacle().call));
}

}  // namespace gabion::sim
