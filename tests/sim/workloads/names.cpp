#include <algorithm>
#include <map>

#include "tests/sim/check/tree_history.h"
#include "tests/sim/workloads/series.h"
#include "tests/sim/workloads/workload.h"

namespace gabion::sim {
namespace {

/// So few names that calls keep colliding.
constexpr std::array names{"a", "b", "c"};
constexpr const char* tag_name = "user.tag";

/// The inodes that one client has come across, also those that are gone. It uses no other numbers.
struct Known {
    std::vector<InodeId> directories;
    std::vector<InodeId> files;
    int creating = 0;  ///< Calls under way that have a file open for writing.
};

struct Tree : Subject {
    Tree(Subject subject, std::uint64_t /*salt*/) : Subject(std::move(subject)), history{inode} {}

    /// The checker's search grows fast with the changes that got no answer.
    [[nodiscard]] bool spent() const {
        const auto in_doubt = [](const TreeCall& call) {
            return call.is_change() && call.call.effect == Effect::unknown;
        };
        return history.calls.size() >= 150 || std::ranges::count_if(history.calls, in_doubt) >= 6;
    }

    Known& known_to(const Actor& actor) { return known.try_emplace(actor.number(), Known{{inode}}).first->second; }

    TreeHistory history;
    std::map<std::uint64_t, Known> known;  ///< By client.
};

bool is_refusal(Errc code) {
    return code == Errc::not_found || code == Errc::exists || code == Errc::not_directory ||
           code == Errc::is_directory || code == Errc::not_empty || code == Errc::invalid_argument;
}

/// A new inode's uid is the place of its `make` in the history. So a lookup tells the number of an inode whose maker
/// got no answer.
Result<> note_inode(Tree& tree, Known& known, TreeCall& call, const Attributes& found) {
    auto& calls = tree.history.calls;
    if (found.uid >= calls.size() || calls[found.uid].verb != Verb::make || calls[found.uid].kind != found.kind) {
        return violation("{} gave inode {}, which nobody made", to_text(call), raw(found.inode));
    }
    TreeCall& maker = calls[found.uid];
    if (maker.inode != InodeId{} && maker.inode != found.inode) {
        return violation("{} made both inode {} and inode {}", to_text(maker), raw(maker.inode), raw(found.inode));
    }
    maker.inode = call.inode = found.inode;
    call.kind = found.kind;
    auto& inodes = found.kind == InodeKind::directory ? known.directories : known.files;
    if (std::ranges::count(inodes, found.inode) == 0) inodes.push_back(found.inode);
    return {};
}

/// These two yield the inode's attributes, for the verbs that find or make one.
using Answer = Result<std::optional<Attributes>>;

Task<Answer> look(Actor& actor, InodeId top, TreeCall& call, Deadline deadline) {
    if (call.verb == Verb::lookup) {
        const auto [found, current] = CO_TRY(co_await actor.kernel().lookup(top, call.directory, call.name, deadline));
        if (current) call.status = {found.links, found.mode};
        co_return found;
    }
    if (call.verb == Verb::list) {
        call.page = CO_TRY(co_await actor.kernel().list(top, call.directory, deadline));
    } else if (call.verb == Verb::stat) {
        const Attributes found = CO_TRY(co_await actor.kernel().stat(top, call.inode, deadline));
        call.status = {found.links, found.mode};
    } else {
        const Xattrs xattrs = CO_TRY(co_await actor.core().xattrs(call.inode, deadline));
        if (xattrs.contains(tag_name)) call.value = std::stoul(xattrs.at(tag_name));
    }
    co_return std::nullopt;
}

Task<Answer> make(Actor& actor, TreeCall& call, std::uint32_t place, Deadline deadline) {
    const NewInode inode{.kind = call.kind, .mode = TreeCall::first_mode, .uid = place};
    if (!call.early)
        co_return CO_TRY(co_await actor.core().make(call.directory, call.name, inode, deadline)).attributes;
    const client::Created created =
        CO_TRY(co_await actor.core().create(call.directory, call.name, inode, client::Access::write, deadline));
    if (actor.dice().one_in(2)) {
        const Result<> flushed = co_await created.handle->flush(deadline);
        // The file has been made, so no failure may pass for one that changed nothing.
        if (failed_with(flushed, Errc::timed_out)) co_return fail(Errc::outcome_unknown, "the flush timed out");
        call.early = !flushed;
    }
    co_return created.stat.attributes;
}

Task<Answer> change(client::Core& core, const TreeCall& call, Deadline deadline) {
    if (call.verb == Verb::link) {
        CO_TRY(co_await core.link(call.inode, {call.directory, call.name}, deadline));
    } else if (call.verb == Verb::unlink) {
        CO_TRY(co_await core.unlink(call.directory, call.name, deadline));
    } else if (call.verb == Verb::remove_directory) {
        CO_TRY(co_await core.remove_directory(call.directory, call.name, deadline));
    } else if (call.verb == Verb::rename) {
        CO_TRY(co_await core.rename({call.directory, call.name}, {call.to_directory, call.to_name}, call.replace,
                                    deadline));
    } else if (call.verb == Verb::set_mode) {
        CO_TRY(co_await core.set_attributes(call.inode, {.mode = call.value}, deadline));
    } else {
        const XattrChange tag{.name = tag_name, .value = std::to_string(call.value)};
        CO_TRY(co_await core.set_attributes(call.inode, {.xattr = tag}, deadline));
    }
    co_return std::nullopt;
}

void tell(Process& process, const TreeCall& call) {
    if (call.verb == Verb::lookup || call.verb == Verb::make) process.say(fmt::format("  inode {}", raw(call.inode)));
    if (call.status) process.say(fmt::format("  {} links, mode {}", call.status->links, call.status->mode));
    if (call.verb == Verb::get_tag) process.say(fmt::format("  tag {}", call.value));
    for (const NamedInode& entry : call.page.entries)
        process.say(fmt::format("  {} is inode {}", entry.name, raw(entry.inode)));
}

Task<const TreeCall*> perform(Actor& actor, Tree& tree, TreeCall wish) {
    const auto place = static_cast<std::uint32_t>(tree.history.calls.size());
    TreeCall& call = tree.history.calls.emplace_back(std::move(wish));
    call.client = actor.number();
    Known& known = tree.known_to(actor);
    const int opens = call.verb == Verb::make && call.early ? 1 : 0;
    known.creating += opens;
    Request request{to_text(call), &call.call, is_refusal};
    if (call.is_change()) request = tree.changing(std::move(request));
    const Answer answer = co_await actor.call(request, [&](Deadline deadline) {
        if (call.verb == Verb::make) return make(actor, call, place, deadline);
        return call.is_change() ? change(actor.core(), call, deadline) : look(actor, tree.inode, call, deadline);
    });
    known.creating -= opens;
    if (!answer && is_refusal(answer.error().code)) {
        call.call.effect = Effect::happened;
        call.refusal = answer.error().code;
    }
    if (answer && *answer) {
        if (const Result<> noted = note_inode(tree, known, call, **answer); !noted)
            actor.stage().object(noted.error().message);
    }
    if (answer) tell(actor.process(), call);
    co_return &call;
}

Verb draw_verb(Dice& dice, bool may_change) {
    if (!may_change || dice.one_in(3))
        return dice.one_of(
            {Verb::lookup, Verb::lookup, Verb::lookup, Verb::list, Verb::stat, Verb::stat, Verb::get_tag});
    return dice.one_of({Verb::make, Verb::make, Verb::make, Verb::make, Verb::link, Verb::unlink, Verb::unlink,
                        Verb::remove_directory, Verb::rename, Verb::rename, Verb::rename, Verb::set_mode,
                        Verb::set_tag});
}

TreeCall draw_call(Dice& dice, const Known& known, bool may_change) {
    const auto draw_recent = [&](const std::vector<InodeId>& inodes) {
        return inodes[inodes.size() - 1 - dice.skewed(0, inodes.size() - 1)];
    };
    const auto draw_directory = [&] { return dice.one_in(2) ? known.directories[0] : draw_recent(known.directories); };
    TreeCall call{.verb = draw_verb(dice, may_change)};
    if (call.verb == Verb::link && known.files.empty()) call.verb = Verb::make;
    if (call.verb == Verb::stat || call.verb == Verb::get_tag || call.verb >= Verb::set_mode) {
        call.inode = known.files.empty() || dice.one_in(3) ? draw_directory() : draw_recent(known.files);
        if (call.is_change()) call.value = dice.between(1, 0777);
        call.early = call.is_change() && known.creating > 0;
        return call;
    }
    call.directory = draw_directory();
    if (call.verb != Verb::list) call.name = dice.pick(names);
    if (call.verb == Verb::link) call.inode = draw_recent(known.files);
    if (call.verb == Verb::make && dice.one_in(3)) call.kind = InodeKind::directory;
    call.early =
        call.verb == Verb::unlink || (call.verb == Verb::make && call.kind == InodeKind::file && !dice.one_in(4));
    if (call.verb == Verb::rename) {
        call.to_directory = dice.one_in(2) ? call.directory : draw_directory();
        call.to_name = dice.pick(names);
        // Systems differ on a rename onto itself that may not replace.
        if (call.directory != call.to_directory || call.name != call.to_name)
            call.replace = dice.one_of({Replace::allowed, Replace::allowed, Replace::refused, Replace::exchange});
    }
    return call;
}

Task<Result<>> audit_tree(Actor& auditor, Tree& tree) {
    // The lookups find more directories on the way.
    const Known& known = tree.known_to(auditor);
    for (std::size_t index = 0; index < known.directories.size(); ++index) {  // NOLINT(modernize-loop-convert)
        const InodeId directory = known.directories[index];
        const TreeCall* listing = co_await perform(auditor, tree, {.verb = Verb::list, .directory = directory});
        for (const NamedInode& entry : listing->page.entries) {
            co_await perform(auditor, tree, {.verb = Verb::lookup, .directory = directory, .name = entry.name});
            co_await perform(auditor, tree, {.verb = Verb::get_tag, .inode = entry.inode});
        }
    }
    co_return check(tree.history, auditor.stage().lapses());
}

class TreeWorkload final : public Workload {
public:
    [[nodiscard]] int sessions_per_client() const override { return 2; }

    /// Some sessions only look, and linger, so that others' changes find what they have cached.
    Task<> session(Actor& actor, int /*lane*/) override {
        Dice& dice = actor.dice();
        Tree* tree = co_await trees_.current(actor, "tree", InodeKind::directory);
        const bool may_change = !dice.one_in(3);
        for (std::uint64_t count = dice.between(1, 7); tree != nullptr && !tree->spent() && count > 0; --count) {
            const TreeCall call = draw_call(dice, tree->known_to(actor), may_change);
            co_await perform(actor, *tree, call);
            if (may_change || !dice.one_in(2)) continue;
            co_await sleep_until(actor.process().loop().after(dice.skewed(1, 1200) * 1ms));
            co_await perform(actor, *tree, call);
        }
        if (dice.one_in(8)) co_await actor.sync();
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
