#include "tests/sim/workloads/visit.h"

namespace gabion::sim {

using client::Access;

Task<Result<>> DataFile::audit(Actor& auditor) {
    Stage& stage = auditor.stage();
    if (!doomed) {
        const auto handle = co_await open(auditor, Access::read);
        if (!handle) co_return violation("it cannot be opened");
        Visit visit(auditor, *this, *handle, 0);
        co_await visit.stat();
        co_await visit.read_all();
    }
    co_return history.check([&stage](std::uint64_t client, const Call& change) {
        return stage.plan().faults.contains(Fault::full) || stage.lapses().next(client, change.start) != forever;
    });
}

Task<> Visit::pay(Actor& actor, DataFile& file, std::uint64_t scale, std::uint64_t calls) {
    Dice& dice = actor.dice();
    const Access access = dice.one_of({Access::read, Access::write, Access::write, Access::write, Access::append});
    const auto handle = co_await file.open(actor, access);
    if (!handle) co_return;
    Visit visit(actor, file, *handle, scale);
    for (std::uint64_t count = dice.between(1, calls); count > 0; --count) {
        co_await (access == Access::read ? visit.look() : visit.act());
        co_await file.unlink_now_and_then(actor);
        co_await actor.rest_now_and_then();
        if (dice.one_in(2)) visit.reuse_pages();
    }
    if (access != Access::read && !dice.one_in(5)) co_await visit.flush();
}

Task<> Visit::look() {
    if (dice_.one_in(4)) return stat();
    if (dice_.one_in(6)) return seek();
    const std::uint64_t offset = draw_offset();
    return read(offset, draw_size(2 * scale_));
}

Task<> Visit::act() {
    if (dice_.one_in(3)) {
        co_await look();
    } else if (dice_.one_in(8)) {
        co_await flush();
    } else if (dice_.one_in(8)) {
        co_await truncate(draw_offset());
    } else if (actor_.stage().plan().faults.contains(Fault::copies) && dice_.one_in(10)) {
        co_await set_copies();
    } else if (dice_.one_in(10)) {
        co_await punch();
    } else {
        const std::uint64_t offset = draw_offset();
        co_await write(offset, draw_size(std::min(scale_, actor_.stage().plan().shape.largest_write())));
    }
}

std::uint64_t Visit::draw_offset() {
    const std::uint64_t limit = 4 * scale_;
    std::uint64_t offset = dice_.one_in(2) ? file_.landmarks.back() : dice_.pick(file_.landmarks);
    if (dice_.one_in(4) || offset > limit)
        offset = round_down(dice_.below(limit), dice_.one_of({std::uint64_t{1}, block_size, scale_}));
    return dice_.one_in(2) ? offset : offset - dice_.skewed(0, offset);
}

std::size_t Visit::draw_size(std::uint64_t largest) {
    const std::uint64_t size = dice_.one_in(3) ? dice_.between(1, largest) : dice_.skewed(1, largest);
    return dice_.one_in(4) ? round_up(size, block_size) : size;
}

Task<> Visit::read(std::uint64_t offset, std::size_t size) {
    Call call;
    std::weak_ptr<void> watch;
    if (handle_.delegated()) watch = actor_.kernel().watch_pages(file_.scope(), file_.inode);
    const auto bytes = co_await file_.read(actor_, handle_, offset, size, call);
    if (!bytes) co_return;
    file_.history.saw_bytes(actor_.number(), call, offset, size, bytes->span());
    pages_ = {watch, offset, size, *bytes};
}

void Visit::reuse_pages() {
    if (pages_.watch.expired() || !handle_.delegated() || handle_.outlived_lease()) return;
    Stage& stage = actor_.stage();
    actor_.process().say(fmt::format("  the kernel's {} bytes at {} ({})", pages_.asked, pages_.offset, file_.name));
    stage.world().trace().probe(actor_.process().name(), "kernel reused pages");
    const Call call{stage.stamp(), stage.stamp(), Effect::happened};
    file_.history.saw_bytes(actor_.number(), call, pages_.offset, pages_.asked, pages_.bytes.span());
}

Task<> Visit::stat() {
    Call call;
    if (const auto size = co_await file_.size(actor_, call)) file_.history.saw_size(actor_.number(), call, *size);
}

Task<> Visit::seek() {
    const std::uint64_t offset = draw_offset();
    const bool to_data = dice_.one_in(2);
    Call call;
    const auto found = co_await actor_.call(
        file_.by_handle(actor_, fmt::format("seek {} from {}", to_data ? "data" : "a hole", offset), &call),
        [&](Deadline deadline) {
            return handle_.seek(offset, to_data ? client::Seek::data : client::Seek::hole, deadline);
        });
    if (!found) co_return;
    actor_.process().say(*found ? fmt::format("  at {}", **found) : "  none");
    if (to_data) {
        file_.history.saw_data(actor_.number(), call, offset, *found);
    } else {
        file_.history.saw_hole(actor_.number(), call, offset, *found);
    }
}

Task<> Visit::write(std::uint64_t offset, std::size_t size) {
    if (file_.history.writes() == FileHistory::max_writes) co_return;
    FileHistory::Change& change = file_.history.add_write(actor_.number(), number_, offset, size);
    file_.landmarks.insert(file_.landmarks.end(), {change.begin, change.end});
    const std::string what = fmt::format("write {} at {} as number {}", size, offset, change.number);
    std::ignore = co_await actor_.call(
        file_.changing(file_.by_handle(actor_, what, &change.call)),
        [&](Deadline deadline) { return handle_.write(offset, file_.history.content_of(change), deadline); });
}

Task<> Visit::punch() {
    const std::uint64_t offset = draw_offset();
    const std::size_t size = draw_size(2 * scale_);
    Call& call = file_.history.add_punch(actor_.number(), number_, offset, size).call;
    std::ignore = co_await actor_.call(
        file_.changing(file_.by_handle(actor_, fmt::format("punch {} at {}", size, offset), &call)),
        [&](Deadline deadline) { return handle_.punch(offset, size, deadline); });
}

Task<> Visit::set_copies() {
    const std::uint64_t usual = actor_.stage().plan().shape.tuning.copies;
    const auto copies = static_cast<std::uint32_t>(dice_.between(std::min<std::uint64_t>(usual, 2), usual));
    std::ignore = co_await actor_.call(
        file_.changing(file_.by_number(fmt::format("copies {}", copies))),
        [&](Deadline deadline) { return actor_.core().set_copies(file_.inode, copies, deadline); });
}

Task<> Visit::truncate(std::uint64_t size) {
    file_.landmarks.push_back(size);
    return file_.truncate(actor_, size, file_.history.add_truncation(actor_.number(), number_, size).call);
}

Task<bool> Visit::flush() {
    const Result<> outcome = co_await actor_.call(file_.by_handle(actor_, "flush"),
                                                  [&](Deadline deadline) { return handle_.flush(deadline); });
    file_.history.saw_flush(number_, outcome);
    unharmed_ = unharmed_ && outcome;
    co_return unharmed_;
}

}  // namespace gabion::sim
