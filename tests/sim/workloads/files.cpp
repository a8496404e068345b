#include <map>

#include "tests/sim/workloads/series.h"
#include "tests/sim/workloads/visit.h"
#include "tests/sim/workloads/workload.h"

namespace gabion::sim {
namespace {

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
        for (int count = actor.dice().one_in(4) ? 2 : 1; count > 0; --count)
            visits.spawn(Visit::pay(actor, *file, actor.stage().plan().shape.tuning.chunk_size, 12));
        co_await visits.join();
    }

    Task<Result<>> audit(Actor& auditor) override {
        for (auto& [owner, series] : files_) {
            for (DataFile& file : series.all()) CO_TRY(in_context(file.name, co_await file.audit(auditor)));
        }
        co_return {};
    }

private:
    bool shared_;
    std::map<std::string, Series<DataFile>> files_;  ///< By owner.
};

}  // namespace

std::unique_ptr<Workload> make_file_workload(Work work) { return std::make_unique<FileWorkload>(work == Work::shared); }

}  // namespace gabion::sim
