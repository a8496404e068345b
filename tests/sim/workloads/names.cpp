#include <algorithm>

#include "tests/sim/check/tree_history.h"
#include "tests/sim/workloads/series.h"
#include "tests/sim/workloads/workload.h"

namespace gabion::sim {
namespace {

/// So few names that calls keep colliding.
constexpr std::array names{"a", "b", "c"};

struct Tree : Subject {
    Tree(Subject subject, std::uint64_t /*salt*/) : Subject(std::move(subject)), history{inode}, directories{inode} {}

    /// The checker's search grows fast with the changes that got no answer.
    [[nodiscard]] bool spent() const {
        const auto in_doubt = [](const TreeCall& call) {
            return call.is_change() && call.call.effect == Effect::unknown;
        };
        return history.calls.size() >= 120 || std::ranges::count_if(history.calls, in_doubt) >= 6;
    }

    TreeHistory history;
    std::vector<InodeId> directories;  ///< All that have been seen, also those that are gone.
};

bool is_refusal(Errc code) {
    return code == Errc::not_found || code == Errc::exists || code == Errc::not_directory ||
           code == Errc::is_directory || code == Errc::not_empty || code == Errc::invalid_argument;
}

/// A new inode's uid is the place of its `make` in the history. So a lookup tells the number of an inode whose maker
/// got no answer.
Result<> note_inode(Tree& tree, TreeCall& call, const Attributes& found) {
    auto& calls = tree.history.calls;
    if (found.uid >= calls.size() || calls[found.uid].verb != Verb::make || calls[found.uid].kind != found.kind) {
        return violation("{} gave inode {}, which nobody made", to_text(call), raw(found.inode));
    }
    TreeCall& maker = calls[found.uid];
    if (maker.inode == InodeId{} && found.kind == InodeKind::directory) tree.directories.push_back(found.inode);
    if (maker.inode != InodeId{} && maker.inode != found.inode) {
        return violation("{} made both inode {} and inode {}", to_text(maker), raw(maker.inode), raw(found.inode));
    }
    maker.inode = call.inode = found.inode;
    call.kind = found.kind;
    return {};
}

/// Yields the inode's attributes, for the verbs that tell them.
Task<Result<std::optional<Attributes>>> dispatch(Actor& actor, TreeCall& call, std::uint32_t place, Deadline deadline) {
    client::Core& core = actor.core();
    const NewInode inode{.kind = call.kind, .uid = place};
    switch (call.verb) {
        case Verb::lookup:
            co_return CO_TRY(co_await core.lookup(call.directory, call.name, deadline)).attributes;
        case Verb::make:
            if (call.kind == InodeKind::directory || actor.dice().one_in(2)) {
                co_return CO_TRY(co_await core.make(call.directory, call.name, inode, deadline)).attributes;
            }
            co_return CO_TRY(co_await core.create(call.directory, call.name, inode, client::Access::write, deadline))
                .stat.attributes;
        case Verb::list:
            call.page = CO_TRY(co_await core.list(call.directory, "", deadline));
            break;
        case Verb::unlink:
            CO_TRY(co_await core.unlink(call.directory, call.name, deadline));
            break;
        case Verb::remove_directory:
            CO_TRY(co_await core.remove_directory(call.directory, call.name, deadline));
            break;
        case Verb::rename:
            CO_TRY(co_await core.rename({call.directory, call.name}, {call.to_directory, call.to_name},
                                        call.replace ? client::Replace::allowed : client::Replace::refused, deadline));
            break;
    }
    co_return std::nullopt;
}

Task<const TreeCall*> perform(Actor& actor, Tree& tree, TreeCall wish) {
    const auto place = static_cast<std::uint32_t>(tree.history.calls.size());
    TreeCall& call = tree.history.calls.emplace_back(std::move(wish));
    const auto answer = co_await actor.call({to_text(call), &call.call, is_refusal},
                                            [&](Deadline deadline) { return dispatch(actor, call, place, deadline); });
    if (!answer && is_refusal(answer.error().code)) {
        call.call.effect = Effect::happened;
        call.refusal = answer.error().code;
    }
    if (answer && *answer) {
        actor.process().say(fmt::format("  inode {}", raw((*answer)->inode)));
        if (const Result<> noted = note_inode(tree, call, **answer); !noted)
            actor.stage().object(noted.error().message);
    }
    for (const NamedInode& entry : call.page.entries) {
        actor.process().say(fmt::format("  {} is inode {}", entry.name, raw(entry.inode)));
    }
    co_return &call;
}

TreeCall draw_call(Dice& dice, const Tree& tree) {
    const auto draw_directory = [&] { return dice.one_in(3) ? tree.inode : dice.pick(tree.directories); };
    TreeCall call{.verb = dice.one_of({Verb::lookup, Verb::list, Verb::make, Verb::make, Verb::make, Verb::unlink,
                                       Verb::remove_directory, Verb::rename, Verb::rename, Verb::rename}),
                  .directory = draw_directory()};
    if (call.verb != Verb::list) call.name = dice.pick(names);
    if (call.verb == Verb::make) call.kind = dice.one_of({InodeKind::file, InodeKind::directory});
    if (call.verb == Verb::rename) {
        call.to_directory = draw_directory();
        call.to_name = dice.pick(names);
        // Systems differ on a rename onto itself that may not replace.
        call.replace = !dice.one_in(4) || (call.directory == call.to_directory && call.name == call.to_name);
    }
    return call;
}

Task<Result<>> audit_tree(Actor& auditor, Tree& tree) {
    // The lookups find more directories on the way.
    for (std::size_t index = 0; index < tree.directories.size(); ++index) {
        const InodeId directory = tree.directories[index];
        const TreeCall* listing = co_await perform(auditor, tree, {.verb = Verb::list, .directory = directory});
        for (const NamedInode& entry : listing->page.entries) {
            co_await perform(auditor, tree, {.verb = Verb::lookup, .directory = directory, .name = entry.name});
        }
    }
    co_return check(tree.history);
}

class TreeWorkload final : public Workload {
public:
    [[nodiscard]] int sessions_per_client() const override { return 2; }

    Task<> session(Actor& actor, int /*lane*/) override {
        Tree* tree = co_await trees_.current(actor, "tree", InodeKind::directory);
        for (std::uint64_t count = actor.dice().between(1, 5); tree != nullptr && count > 0; --count) {
            co_await perform(actor, *tree, draw_call(actor.dice(), *tree));
            if (tree->spent()) break;
        }
    }

    Task<Result<>> audit(Actor& auditor) override {
        for (Tree& tree : trees_.all()) CO_TRY(in_context(tree.name, co_await audit_tree(auditor, tree)));
        co_return {};
    }

private:
    Series<Tree> trees_;
};

}  // namespace

std::unique_ptr<Workload> make_tree_workload() { return std::make_unique<TreeWorkload>(); }

}  // namespace gabion::sim
