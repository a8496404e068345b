#include <cstring>

#include "tests/sim/check/lock_history.h"
#include "tests/sim/workloads/series.h"
#include "tests/sim/workloads/workload.h"

namespace gabion::sim {
namespace {

using client::Access;
using client::Blocking;
using client::Handle;

/// The file is a row of numbers. Ranges are locked a whole number at a time, and `flock` guards the one after those.
constexpr std::uint64_t slot_size = sizeof(std::uint64_t);
constexpr std::uint64_t slots = 3;

struct LockedFile : Subject {
    LockedFile(Subject subject, std::uint64_t /*salt*/) : Subject(std::move(subject)) {}

    [[nodiscard]] bool spent() const { return history.calls() >= 200; }

    LockHistory history;
};

/// One owner, from its first lock to its last unlock.
class Holder {
public:
    Holder(Actor& actor, LockedFile& file, Handle& handle)
        : actor_(actor), stage_(actor.stage()), dice_(actor.dice()), file_(file), handle_(handle) {}

    Task<> run() {
        const Lock wanted = draw_lock();
        if (dice_.one_in(6)) co_return co_await find(wanted);
        if (co_await acquire(wanted, dice_.one_of({Blocking::no, Blocking::yes}))) co_await hold(wanted);
        // Closing the handle gives the locks up too, though nobody hears when.
        if (dice_.one_in(4)) co_return note_release(wanted, closing_bound());
        co_await release(wanted);
    }

private:
    Lock draw_lock() {
        Lock lock{.owner = stage_.new_number(),
                  .mode = dice_.one_of({LockMode::shared, LockMode::exclusive, LockMode::exclusive})};
        if (dice_.one_in(3)) {
            lock.family = LockFamily::flock;
        } else {
            lock.begin = dice_.below(slots) * slot_size;
            lock.end = dice_.between((lock.begin / slot_size) + 1, slots) * slot_size;
        }
        return lock;
    }

    Duration closing_bound() { return actor_.troubled() ? forever : stage_.stamp() + Plan::longest_stall; }

    Task<> find(Lock wanted) {
        Call call;
        const auto found = co_await actor_.call(file_.by_handle(actor_, "find_lock against " + to_text(wanted), &call),
                                                [&](Deadline deadline) { return handle_.find_lock(wanted, deadline); });
        if (found) file_.history.saw(call, wanted, found->has_value());
    }

    /// There is a claim for each slot, since they may be given up one by one.
    Task<bool> acquire(Lock wanted, Blocking blocking) {
        const std::size_t first = claims_.size();
        const std::uint64_t step = wanted.family == LockFamily::flock ? Lock::endless : slot_size;
        for (Lock part = wanted; part.begin < wanted.end; part.begin = part.end) {
            part.end = part.begin + step;
            claims_.push_back(&file_.history.add_claim(actor_.number(), part));
            claims_.back()->call.start = stage_.stamp();
        }
        Call call;
        Request request = file_.by_handle(actor_, "lock " + to_text(wanted), &call);
        if (blocking == Blocking::yes) request.wait = dice_.between(1ms, 6s);
        request.expected = [blocking](Errc code) {
            return code == (blocking == Blocking::yes ? Errc::timed_out : Errc::would_block);
        };
        const Result<> locked =
            co_await actor_.call(request, [&](Deadline deadline) { return handle_.lock(wanted, blocking, deadline); });
        if (failed_with(locked, Errc::would_block)) file_.history.saw(call, wanted, true);
        for (LockHistory::Claim* claim : std::span(claims_).subspan(first)) {
            // A lock that came too late for its caller is given back.
            claim->call = {call.start, call.end, locked ? Effect::happened : Effect::unknown};
            if (!locked) claim->gone_by = failed_with(locked, Errc::would_block) ? call.end : closing_bound();
        }
        co_return locked.has_value();
    }

    void note_release(const Lock& range, Duration gone_by) {
        for (LockHistory::Claim* claim : claims_) {
            if (claim->lock.begin < range.begin || claim->lock.end > range.end) continue;
            claim->kept = std::min(claim->kept, stage_.stamp());
            if (claim->call.happened()) claim->gone_by = std::min(claim->gone_by, gone_by);
        }
    }

    Task<> release(Lock range) {
        range.mode = LockMode::none;
        note_release(range, forever);
        const Result<> done =
            co_await actor_.call(file_.by_handle(actor_, "unlock to " + to_text(range)),
                                 [&](Deadline deadline) { return handle_.lock(range, Blocking::no, deadline); });
        if (done) note_release(range, stage_.stamp());
    }

    /// Nobody else's write may land in the slot meanwhile, not even that of an earlier holder who lost its lease.
    Task<> hold(Lock held) {
        const bool ranged = held.family == LockFamily::fcntl;
        const std::uint64_t offset = ranged ? held.end - slot_size : slots * slot_size;
        std::optional<std::uint64_t> number = co_await read(offset);
        if (number && ranged && held.begin < offset && dice_.one_in(2)) {
            co_await release({held.family, held.owner, LockMode::none, held.begin, offset});
            held.begin = offset;
        }
        bool exclusive = held.mode == LockMode::exclusive;
        if (number && ranged && !exclusive && dice_.one_in(3)) {
            held.mode = LockMode::exclusive;
            exclusive = co_await acquire(held, Blocking::no);
        }
        if (number && exclusive) number = co_await write(offset);
        if (dice_.one_in(2)) co_await actor_.rest();
        if (!number) co_return;
        if (const auto again = co_await read(offset); again && again != number) {
            stage_.object(fmt::format("{}: {} became {} at {}, under the {}", file_.name, *number, *again, offset,
                                      to_text(held)));
        }
    }

    Task<std::optional<std::uint64_t>> read(std::uint64_t offset) {
        Call call;
        const auto bytes = co_await file_.read(actor_, handle_, offset, slot_size, call);
        if (!bytes) co_return std::nullopt;
        for (LockHistory::Claim* claim : claims_) claim->proved = call.start;
        std::uint64_t number = 0;
        if (bytes->size() == slot_size) std::memcpy(&number, bytes->data(), slot_size);
        co_return number;
    }

    /// These calls are patient, since a write that is left in doubt may rightly land after the unlock.
    Task<std::optional<std::uint64_t>> write(std::uint64_t offset) {
        const std::uint64_t number = stage_.new_number();
        Request request = file_.by_handle(actor_, fmt::format("write {} at {}", number, offset));
        request.patient = true;
        const Result<> written = co_await actor_.call(request, [&](Deadline deadline) {
            return handle_.write(offset, Buffer::copy_of(std::as_bytes(std::span(&number, 1))), deadline);
        });
        co_await actor_.rest_now_and_then();
        request.what = fmt::format("flush ({})", file_.name);
        const Result<> flushed =
            co_await actor_.call(request, [&](Deadline deadline) { return handle_.flush(deadline); });
        co_return written&& flushed ? std::optional(number) : std::nullopt;
    }

    Actor& actor_;
    Stage& stage_;
    Dice& dice_;
    LockedFile& file_;
    Handle& handle_;
    std::vector<LockHistory::Claim*> claims_;
};

Task<Result<>> audit_file(Actor& auditor, LockedFile& file) {
    const auto handle = co_await file.open(auditor, Access::write);
    if (!handle) co_return violation("it cannot be opened");
    for (const LockFamily family : {LockFamily::fcntl, LockFamily::flock}) {
        const Lock all{.family = family, .mode = LockMode::exclusive};
        CO_TRY(co_await auditor.call({"lock all of " + file.name},
                                     [&](Deadline deadline) { return handle->lock(all, Blocking::yes, deadline); }));
    }
    co_return file.history.check(auditor.stage().lapses());
}

class LockWorkload final : public Workload {
public:
    [[nodiscard]] int sessions_per_client() const override { return 2; }

    Task<> session(Actor& actor, int lane) override {
        if (lane == 1 && !actor.dice().one_in(3)) co_return;
        LockedFile* file = co_await files_.current(actor, "locked", InodeKind::file);
        if (file == nullptr) co_return;
        const auto handle = co_await file->open(actor, Access::write);
        if (!handle) co_return;
        Holder holder(actor, *file, *handle);
        co_await holder.run();
    }

    Task<Result<>> audit(Actor& auditor) override {
        for (LockedFile& file : files_.all()) CO_TRY(in_context(file.name, co_await audit_file(auditor, file)));
        co_return {};
    }

private:
    Series<LockedFile> files_;
};

}  // namespace

std::unique_ptr<Workload> make_lock_workload() { return std::make_unique<LockWorkload>(); }

}  // namespace gabion::sim
