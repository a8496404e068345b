#include "tests/sim/check/log_history.h"
#include "tests/sim/workloads/series.h"
#include "tests/sim/workloads/workload.h"

namespace gabion::sim {
namespace {

using client::Access;
using client::Handle;

struct LogFile : Subject {
    LogFile(Subject subject, std::uint64_t salt) : Subject(std::move(subject)), history(salt) {}

    [[nodiscard]] bool spent() const { return doomed || history.records() >= 200; }

    LogHistory history;
    std::uint64_t acknowledged = 0;  ///< The end of the furthest record, where readers are most likely to go wrong.
};

Task<> append(Actor& actor, LogFile& file, Handle& handle, std::uint64_t appender, std::size_t size) {
    LogHistory::Record& record = file.history.add_record(appender, size);
    const auto offset = co_await actor.call(
        file.changing(file.by_handle(actor, fmt::format("append record {} of {}", record.number, size), &record.call)),
        [&](Deadline deadline) { return handle.append(file.history.content_of(record), deadline); });
    if (!offset) co_return;
    actor.process().say(fmt::format("  record {} is at {}", record.number, *offset));
    record.offset = *offset;
    file.acknowledged = std::max(file.acknowledged, *offset + size);
}

/// Writes the first record as a small file's contents, so that appenders find them in a pack.
Task<bool> begin_in_a_pack(Actor& actor, LogFile& file) {
    if (actor.dice().one_in(2)) co_return true;
    const auto handle = co_await file.open(actor, Access::write);
    if (!handle) co_return false;
    const std::size_t size = actor.dice().skewed(LogHistory::min_record_size, 8 * KiB);
    LogHistory::Record& record = file.history.add_record(actor.stage().new_number(), size);
    file.acknowledged = size;
    const auto write = [&](Deadline deadline) { return handle->write(0, file.history.content_of(record), deadline); };
    co_return co_await actor.call(file.changing(file.by_handle(actor, "write a record", &record.call)), write) &&
        co_await actor.call(file.by_handle(actor, "flush"), [&](Deadline deadline) { return handle->flush(deadline); });
}

Task<> append_in_bursts(Actor& actor, LogFile& file) {
    const auto handle = co_await file.open(actor, Access::append);
    if (!handle) co_return;
    Dice& dice = actor.dice();
    const std::uint64_t appender = actor.stage().new_number();
    const std::uint64_t largest = actor.stage().plan().shape.largest_write();
    TaskGroup pipeline(actor.process().loop());
    for (std::uint64_t bursts = dice.between(1, 5); bursts > 0; --bursts) {
        for (std::uint64_t count = dice.skewed(1, 8); count > 0; --count) {
            const std::size_t size = dice.one_in(30) ? largest : dice.skewed(LogHistory::min_record_size, largest);
            pipeline.spawn(append(actor, file, *handle, appender, size));
            if (dice.one_in(3)) co_await sleep_until(actor.process().loop().after(dice.between(0ms, 2ms)));
        }
        co_await file.unlink_now_and_then(actor);
        co_await pipeline.join();
        co_await actor.rest_now_and_then();
    }
}

Task<> read_near_the_end(Actor& actor, LogFile& file) {
    Dice& dice = actor.dice();
    const auto handle = co_await file.open(actor, dice.one_of({Access::read, Access::follow}));
    for (std::uint64_t count = dice.between(1, 8); handle && count > 0; --count) {
        Call call;
        const std::uint64_t offset = file.acknowledged - dice.skewed(0, file.acknowledged);
        const std::size_t asked = dice.skewed(1, 128 * KiB);
        if (dice.one_in(3)) {
            if (const auto size = co_await file.size(actor, call)) file.history.saw_size(call, {*size, *size});
        } else if (const auto bytes = co_await file.read(actor, *handle, offset, asked, call)) {
            file.history.saw_bytes(call, offset, bytes->span(), SizeBounds::of_read(offset, asked, bytes->size()));
        }
        co_await actor.rest_now_and_then();
    }
}

/// Yields how many bytes came.
Task<std::size_t> follow_once(Actor& actor, LogFile& file, Handle& handle, std::uint64_t offset) {
    Call call;
    const std::size_t asked = actor.dice().between(1, 128 * KiB);
    Request request = file.by_handle(actor, fmt::format("follow {} at {}", asked, offset), &call);
    request.wait = Plan::longest_stall + 2s;
    request.expected = [gone = request.expected](Errc code) { return code == Errc::timed_out || (gone && gone(code)); };
    const auto bytes =
        co_await actor.call(request, [&](Deadline deadline) { return handle.follow(offset, asked, deadline); });
    if (!actor.troubled() && call.end - call.start > Plan::longest_stall) {
        // It may wait this long only if there was nothing to read.
        const Duration then = call.end - Plan::longest_stall;
        file.history.saw_size({then, call.end, Effect::happened}, {.at_most = offset});
    }
    if (!bytes) co_return 0;
    if (bytes->empty() || bytes->size() > asked) {
        actor.stage().object(fmt::format("{} during {} gave {} bytes", request.what, to_text(call), bytes->size()));
    }
    file.history.saw_bytes(call, offset, bytes->span(), {.at_least = offset + bytes->size()});
    co_return bytes->size();
}

Task<> follow(Actor& actor, LogFile& file) {
    const auto handle = co_await file.open(actor, Access::follow);
    std::uint64_t offset = file.acknowledged - actor.dice().skewed(0, file.acknowledged);
    for (int count = 0; handle && count < 20 && !actor.stage().stopping(); ++count) {
        const std::size_t size = co_await follow_once(actor, file, *handle, offset);
        if (size == 0) co_return;
        offset += size;
    }
}

Task<Result<>> audit_file(Actor& auditor, LogFile& file) {
    if (file.doomed) co_return file.history.check(std::nullopt);
    const auto handle = co_await file.open(auditor, Access::read);
    if (!handle) co_return violation("it cannot be opened");
    constexpr std::size_t step = 256 * KiB;
    std::string content;
    for (std::size_t offset = 0; content.size() == offset; offset += step) {
        Call call;
        content += text_of(CO_TRY(co_await file.read(auditor, *handle, offset, step, call)).span());
    }
    co_return file.history.check(bytes_of(content));
}

class LogWorkload final : public Workload {
public:
    explicit LogWorkload(bool rotates) : rotates_(rotates) {}

    [[nodiscard]] int sessions_per_client() const override { return rotates_ ? 1 : 2; }

    Task<> session(Actor& actor, int lane) override {
        LogFile* file = co_await files_.current(actor, rotates_ ? "rotated" : "log", InodeKind::file, begin_in_a_pack);
        if (file == nullptr) co_return;
        if (rotates_ && actor.dice().one_in(4)) {
            co_await file->truncate(actor, 0, file->history.add_cut());
        } else if (lane == 0) {
            co_await append_in_bursts(actor, *file);
        } else if (actor.dice().one_in(2)) {
            co_await follow(actor, *file);
        } else {
            co_await read_near_the_end(actor, *file);
        }
    }

    Task<Result<>> audit(Actor& auditor) override {
        for (LogFile& file : files_.all()) CO_TRY(in_context(file.name, co_await audit_file(auditor, file)));
        co_return {};
    }

private:
    bool rotates_;
    Series<LogFile> files_;
};

}  // namespace

std::unique_ptr<Workload> make_log_workload(Work work) { return std::make_unique<LogWorkload>(work == Work::rotate); }

}  // namespace gabion::sim
