#include <algorithm>
#include <map>

#include "tests/sim/workloads/series.h"
#include "tests/sim/workloads/visit.h"
#include "tests/sim/workloads/workload.h"

namespace gabion::sim {
namespace {

using client::Access;

struct SmallFile : DataFile {
    using DataFile::DataFile;

    std::uint64_t creator = 0;
    Call creation;
    std::uint64_t remover = 0;
    Call removal{.effect = Effect::none};
    bool busy = false;  ///< Its name is being changed, or may have been.
};

/// A directory that one client fills with small files, and that others look into now and then.
struct Nest : Subject {
    Nest(Subject subject, std::uint64_t /*salt*/) : Subject(std::move(subject)) {}

    [[nodiscard]] bool spent() const { return files.size() >= 24; }

    /// Null for a file whose creator got no answer, or has none yet.
    SmallFile* find(InodeId number) {
        const auto found = std::ranges::find(files, number, &SmallFile::inode);
        return found == files.end() ? nullptr : &*found;
    }

    std::deque<SmallFile> files;
};

class Errand {
public:
    Errand(Actor& actor, Nest& nest)
        : actor_(actor), dice_(actor.dice()), nest_(nest), largest_(actor.stage().plan().shape.tuning.chunk_size / 4) {}

    Task<> run() {
        SmallFile* file = pick();
        if (file == nullptr || (!nest_.spent() && dice_.one_in(3))) {
            co_await create();
        } else if (dice_.one_in(10)) {
            co_await scan();
        } else if (dice_.one_in(6)) {
            co_await unlink(*file);
        } else if (dice_.one_in(6)) {
            if (SmallFile* successor = co_await create()) co_await rename(*successor, *file);
        } else if (co_await look_up(*file)) {
            co_await use(*file);
        }
    }

private:
    SmallFile* pick() {
        std::vector<SmallFile*> living;
        for (SmallFile& file : nest_.files) {
            if (!file.doomed) living.push_back(&file);
        }
        if (living.empty()) return nullptr;
        return dice_.one_in(2) ? living.back() : dice_.pick(living);
    }

    /// Files mostly stay small enough for a pack.
    std::uint64_t draw_scale() { return dice_.one_in(8) ? largest_ : largest_ / 8; }

    Task<> fill(SmallFile& file, Visit& visit) {
        const std::uint64_t size = dice_.one_in(2) ? dice_.between(1, largest_) : dice_.skewed(1, largest_ + 1);
        if (!dice_.one_in(10)) co_await visit.write(0, size);
        while (dice_.one_in(4)) co_await visit.act();
        if (dice_.one_in(10)) co_await actor_.rest();
        if (!dice_.one_in(6) && co_await visit.flush()) file.fragile = false;
    }

    Task<SmallFile*> create() {
        const std::string name = fmt::format("f{}", actor_.stage().new_number());
        Call call;
        const auto created = co_await actor_.call(
            nest_.changing({fmt::format("create {}/{}", nest_.name, name), &call}),
            [&](Deadline deadline) { return actor_.core().create(nest_.inode, name, {}, Access::write, deadline); });
        if (!created) co_return nullptr;
        const InodeId inode = created->stat.attributes.inode;
        actor_.process().say(fmt::format("{} is inode {}", name, raw(inode)));
        SmallFile& file = nest_.files.emplace_back(Subject{name, inode, nest_.inode}, dice_.roll());
        file.creator = actor_.number();
        file.creation = call;
        file.fragile = actor_.troubled();
        Visit visit(actor_, file, *created->handle, draw_scale());
        co_await fill(file, visit);
        co_return &file;
    }

    /// Other clients must come by a file's number as programs do. Once one has, no lapse can undo the file.
    void note_found(SmallFile& file, const Call& call) {
        if (actor_.number() != file.creator) file.fragile = false;
        const bool undone = actor_.stage().lapses().next(file.remover, file.removal.start) != forever;
        // A paused remover has yet to learn of its lapse.
        if (file.removal.happened() && file.removal.end < call.start && !undone && !actor_.troubled())
            actor_.stage().object(fmt::format("{} was found during {}, after its removal", file.name, to_text(call)));
    }

    Task<bool> look_up(SmallFile& file) {
        Call call;
        Request request = file.by_number("lookup", &call);
        request.expected = [&file, name = file.name](Errc code) {
            return code == Errc::not_found && (file.doomed || file.fragile || file.busy || file.name != name);
        };
        const auto found = co_await actor_.call(request, [&](Deadline deadline) {
            return actor_.kernel().lookup(nest_.inode, nest_.inode, file.name, deadline);
        });
        if (!found || found->attributes.inode != file.inode) co_return false;
        note_found(file, call);
        if (found->current) file.history.saw_size(actor_.number(), call, found->attributes.size);
        co_return true;
    }

    Task<> use(SmallFile& file) {
        if (dice_.one_in(3)) co_return co_await read(file);
        if (dice_.one_in(2)) co_return co_await Visit::pay(actor_, file, draw_scale(), 4);
        const auto handle = co_await file.open(actor_, Access::write);
        if (!handle) co_return;
        Visit visit(actor_, file, *handle, draw_scale());
        co_await visit.truncate(0);
        co_await fill(file, visit);
    }

    Task<> read(SmallFile& file) {
        const auto handle = co_await file.open(actor_, Access::read);
        if (!handle) co_return;
        if (dice_.one_in(8)) co_await actor_.rest();
        Visit visit(actor_, file, *handle, 0);
        co_await visit.read_all();
    }

    /// In the order of the listing, which sets off prefetch.
    Task<> scan() {
        Call call;
        const auto page = co_await actor_.call({"list " + nest_.name, &call}, [&](Deadline deadline) {
            return actor_.kernel().list(nest_.inode, nest_.inode, deadline);
        });
        if (!page) co_return;
        for (const NamedInode& entry : page->entries) {
            SmallFile* file = nest_.find(entry.inode);
            if (file == nullptr) continue;
            note_found(*file, call);
            co_await read(*file);
        }
    }

    Request begin_removal(SmallFile& file, const std::string& verb) {
        file.doomed = file.busy = true;
        file.remover = actor_.number();
        file.removal = {};
        return nest_.changing(file.by_number(verb, &file.removal));
    }

    Task<> unlink(SmallFile& file) {
        if (file.busy || file.doomed) co_return;
        std::ignore = co_await actor_.call(begin_removal(file, "unlink"), [&](Deadline deadline) {
            return actor_.core().unlink(nest_.inode, file.name, deadline);
        });
    }

    Task<> rename(SmallFile& file, SmallFile& victim) {
        if (file.busy || file.doomed || victim.busy || victim.doomed) co_return;
        file.busy = true;
        Request request = begin_removal(victim, fmt::format("rename {} over", file.name));
        request.expected = file.by_number("").expected;
        const Result<> renamed = co_await actor_.call(request, [&](Deadline deadline) {
            return actor_.core().rename({nest_.inode, file.name}, {nest_.inode, victim.name}, Replace::allowed,
                                        deadline);
        });
        if (!renamed) co_return;
        file.name = victim.name;
        file.busy = file.fragile = false;
    }

    Actor& actor_;
    Dice& dice_;
    Nest& nest_;
    std::uint64_t largest_;  ///< That a pack takes.
};

Task<Result<>> audit_file(Actor& auditor, SmallFile& file, const DirectoryPage& page) {
    const Lapses& lapses = auditor.stage().lapses();
    const auto entry = std::ranges::find(page.entries, file.inode, &NamedInode::inode);
    const bool listed = entry != page.entries.end();
    if (listed && file.removal.happened() && !lapses.may_undo(file.remover, file.removal))
        co_return violation("it outlived its removal {}", to_text(file.removal));
    if (listed && !file.busy && entry->name != file.name) co_return violation("it is called {}", entry->name);
    if (!listed && !file.doomed && !(file.fragile && lapses.may_undo(file.creator, file.creation)))
        co_return violation("it was created during {}, and is lost", to_text(file.creation));
    file.doomed = !listed;
    file.fragile = false;
    co_return co_await file.audit(auditor);
}

class SmallFileWorkload final : public Workload {
public:
    [[nodiscard]] int sessions_per_client() const override { return 2; }

    Task<> session(Actor& actor, int lane) override {
        Dice& dice = actor.dice();
        if (lane == 1 && dice.one_in(2)) co_return;
        Nest* nest = co_await nests_[actor.process().name()].current(actor, "nest", InodeKind::directory);
        if (lane == 1) {
            std::deque<Nest>& others = dice.pick(nests_).second.all();
            if (!others.empty()) nest = dice.one_in(2) ? &others.back() : &dice.pick(others);
            if (nest != nullptr && !co_await nest->come_across(actor)) co_return;
        }
        for (std::uint64_t count = dice.between(1, lane == 0 ? 6 : 3); nest != nullptr && count > 0; --count) {
            Errand errand(actor, *nest);
            co_await errand.run();
        }
        if (dice.one_in(8)) co_await actor.sync();
        // Long enough for the pack to be given back, and compacted.
        if (dice.one_in(4)) co_await actor.rest();
    }

    Task<Result<>> audit(Actor& auditor) override {
        for (auto& [owner, series] : nests_) {
            for (Nest& nest : series.all()) {
                const DirectoryPage page = CO_TRY(co_await auditor.call({"list " + nest.name}, [&](Deadline deadline) {
                    return auditor.core().list(nest.inode, "", deadline);
                }));
                for (SmallFile& file : nest.files) {
                    CO_TRY(in_context(fmt::format("{}/{} (inode {})", nest.name, file.name, raw(file.inode)),
                                      co_await audit_file(auditor, file, page)));
                }
            }
        }
        co_return {};
    }

private:
    std::map<std::string, Series<Nest>> nests_;  ///< By owner.
};

}  // namespace

std::unique_ptr<Workload> make_small_file_workload() { return std::make_unique<SmallFileWorkload>(); }

}  // namespace gabion::sim
