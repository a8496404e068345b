#include <map>

#include "tests/sim/check/file_history.h"
#include "tests/sim/workloads/series.h"
#include "tests/sim/workloads/workload.h"

namespace gabion::sim {
namespace {

using client::Access;
using client::Handle;

struct DataFile : Subject {
    DataFile(Subject subject, std::uint64_t salt) : Subject(std::move(subject)), history(salt) {}

    [[nodiscard]] bool spent() const { return doomed || history.calls() >= 80; }

    FileHistory history;
    std::vector<std::uint64_t> landmarks{0};  ///< Where changes began and ended, for later calls to aim near.
};

/// The calls on one handle.
class Visit {
public:
    Visit(Actor& actor, DataFile& file, Handle& handle)
        : actor_(actor),
          dice_(actor.dice()),
          shape_(actor.stage().plan().shape),
          file_(file),
          handle_(handle),
          number_(actor.stage().new_number()) {}

    Task<> look() {
        if (dice_.one_in(4)) return stat();
        const std::uint64_t offset = draw_offset();
        return read(offset, draw_size(2 * shape_.tuning.chunk_size));
    }

    Task<> act() {
        if (dice_.one_in(3) || file_.history.writes() == FileHistory::max_writes) return look();
        if (dice_.one_in(8)) return flush();
        if (dice_.one_in(8)) return truncate();
        return write();
    }

    Task<> read(std::uint64_t offset, std::size_t size) {
        Call call;
        const auto bytes = co_await file_.read(actor_, handle_, offset, size, call);
        if (bytes) file_.history.saw_bytes(actor_.number(), call, offset, size, bytes->span());
    }

    Task<> stat() {
        Call call;
        if (const auto size = co_await file_.size(actor_, call)) file_.history.saw_size(actor_.number(), call, *size);
    }

    Task<> flush() {
        const Result<> outcome = co_await actor_.call(file_.by_handle(actor_, "flush"),
                                                      [&](Deadline deadline) { return handle_.flush(deadline); });
        file_.history.saw_flush(number_, outcome);
    }

private:
    std::uint64_t draw_offset() {
        const std::uint64_t limit = 4 * shape_.tuning.chunk_size;
        std::uint64_t offset = dice_.one_in(2) ? file_.landmarks.back() : dice_.pick(file_.landmarks);
        if (dice_.one_in(4) || offset > limit) {
            offset =
                round_down(dice_.below(limit), dice_.one_of({std::uint64_t{1}, block_size, shape_.tuning.chunk_size}));
        }
        return dice_.one_in(2) ? offset : offset - dice_.skewed(0, offset);
    }

    std::size_t draw_size(std::uint64_t largest) {
        const std::uint64_t size = dice_.one_in(3) ? dice_.between(1, largest) : dice_.skewed(1, largest);
        return dice_.one_in(4) ? round_up(size, block_size) : size;
    }

    Task<> write() {
        const std::uint64_t offset = draw_offset();
        const std::size_t size = draw_size(shape_.largest_write());
        FileHistory::Change& change = file_.history.add_write(actor_.number(), number_, offset, size);
        file_.landmarks.insert(file_.landmarks.end(), {change.begin, change.end});
        std::ignore = co_await actor_.call(
            file_.by_handle(actor_, fmt::format("write {} at {} as number {}", size, offset, change.number),
                            &change.call),
            [&](Deadline deadline) { return handle_.write(offset, file_.history.content_of(change), deadline); });
    }

    Task<> truncate() {
        const std::uint64_t size = draw_offset();
        file_.landmarks.push_back(size);
        return file_.truncate(actor_, size, file_.history.add_truncation(size).call);
    }

    Actor& actor_;
    Dice& dice_;
    const Shape& shape_;
    DataFile& file_;
    Handle& handle_;
    std::uint64_t number_;
};

Task<Result<>> audit_file(Actor& auditor, DataFile& file) {
    if (!file.doomed) {
        const auto handle = co_await file.open(auditor, Access::read);
        if (!handle) co_return violation("it cannot be opened");
        Visit visit(auditor, file, *handle);
        co_await visit.stat();
        co_await visit.read(0, std::ranges::max(file.landmarks) + 1);
    }
    co_return file.history.check(auditor.stage().plan().flawless() ? Losses::impossible : Losses::possible);
}

class FileWorkload final : public Workload {
public:
    explicit FileWorkload(bool shared) : shared_(shared) {}

    [[nodiscard]] int sessions_per_client() const override { return 1; }

    Task<> session(Actor& actor, int /*lane*/) override {
        Series<DataFile>& series = files_[shared_ ? "" : actor.process().name()];
        DataFile* file = co_await series.current(actor, shared_ ? "shared" : "own", InodeKind::file);
        if (file == nullptr) co_return;
        // A second handle of the same client works on the same buffers.
        TaskGroup visits(actor.process().loop());
        visits.spawn(visit(actor, *file));
        if (actor.dice().one_in(4)) visits.spawn(visit(actor, *file));
        co_await visits.join();
    }

    Task<Result<>> audit(Actor& auditor) override {
        for (auto& [owner, series] : files_) {
            for (DataFile& file : series.all()) CO_TRY(in_context(file.name, co_await audit_file(auditor, file)));
        }
        co_return {};
    }

private:
    static Task<> visit(Actor& actor, DataFile& file) {
        Dice& dice = actor.dice();
        const Access access = dice.one_of({Access::read, Access::write, Access::write, Access::write, Access::append});
        const auto handle = co_await file.open(actor, access);
        if (!handle) co_return;
        Visit visit(actor, file, *handle);
        for (std::uint64_t count = dice.between(1, 12); count > 0; --count) {
            co_await (access == Access::read ? visit.look() : visit.act());
            co_await file.unlink_now_and_then(actor);
            co_await actor.rest_now_and_then();
        }
        if (access != Access::read && !dice.one_in(5)) co_await visit.flush();
    }

    bool shared_;
    std::map<std::string, Series<DataFile>> files_;  ///< By owner.
};

}  // namespace

std::unique_ptr<Workload> make_file_workload(Work work) { return std::make_unique<FileWorkload>(work == Work::shared); }

}  // namespace gabion::sim
