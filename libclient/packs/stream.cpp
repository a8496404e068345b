#include "libclient/packs/stream.h"

namespace gabion::client {
namespace {

/// A commit costs three masters far more than a change in it does, so those that nobody needs yet are gathered.
constexpr Duration gather_time = 10ms;
constexpr Duration gather_time_once_logged = 50ms;

constexpr std::size_t max_backlog = 1024;
constexpr std::uint64_t max_backlog_bytes = 16 * MiB;

/// A pinned pack is neither compacted nor collected.
constexpr Duration pack_idle = 5s;

/// A pack that is only a log pays for its making after this many waits, each soon after the last.
constexpr int waits_for_a_log = 8;
constexpr Duration soon = 50ms;

/// Every later change waits behind a frame, so a pack that does not take it in this time is left for a new one. The
/// time doubles with each that is.
constexpr Duration frame_patience = 3s;
constexpr int max_doublings = 5;

/// A frame's header, and that of its log.
constexpr std::size_t frame_overhead = PackFrame::encoded_size + 16;

}  // namespace

Stream::Stream(Context& context, const std::shared_ptr<Session>& session)
    : context_(context), io_(context, session), tasks_(context.env.loop) {
    tasks_.spawn(send_to_masters());
    tasks_.spawn(write_to_pack());
}

bool Stream::has_room() const { return entries_.size() < max_backlog && backlog_bytes_ < max_backlog_bytes; }

std::uint64_t Stream::push(TimedChange change, std::uint32_t copies, Contents contents) {
    const std::size_t size = encode(change).size();
    backlog_bytes_ += size + contents.bytes.size();
    const bool has_contents = !contents.bytes.empty();
    entries_.push_back({std::move(change), size, copies, std::move(contents), context_.env.loop.now()});
    if (has_contents) {
        unstored_.push_back(pushed());
        for_pack_.notify();
    }
    if (entries_.size() == 1 || entries_.size() == StreamPart::max_changes) for_masters_.notify();
    return pushed();
}

void Stream::wake() {
    for_masters_.notify();
    for_pack_.notify();
    progressed_.notify();
}

template <class Condition>
Task<Result<>> Stream::await(Condition condition, Deadline deadline) {
    while (!condition()) {
        if (io_.session().is_lost()) co_return Session::lost();
        if (!co_await progressed_.wait(deadline)) co_return fail(Errc::timed_out, "the cluster did not answer in time");
    }
    co_return {};
}

Task<Result<>> Stream::await_room(Deadline deadline) {
    return await([this] { return has_room(); }, deadline);
}

Task<Result<>> Stream::await_applied(std::uint64_t number, Deadline deadline) {
    if (number > std::max(wanted_applied_, applied_)) for_masters_.notify();
    wanted_applied_ = std::max(wanted_applied_, number);
    co_return co_await await([=, this] { return is_applied(number); }, deadline);
}

Task<Result<>> Stream::await_durable(std::uint64_t number, Deadline deadline) {
    if (is_durable(number)) co_return {};
    const Loop& loop = context_.env.loop;
    waits_in_a_row_ = loop.now() < last_wait_ + soon ? std::min(waits_in_a_row_ + 1, waits_for_a_log) : 0;
    last_wait_ = loop.now();
    wanted_durable_ = std::max(wanted_durable_, number);
    for_pack_.notify();
    if (!is_logging()) {
        wanted_applied_ = std::max(wanted_applied_, number);
        for_masters_.notify();
    }
    co_return co_await await([=, this] { return is_durable(number); }, deadline);
}

Task<Result<>> Stream::close(Deadline deadline) {
    CO_TRY(co_await await_applied(pushed(), deadline));
    closing_ = true;
    for_pack_.notify();
    co_return co_await await([this] { return !closing_; }, deadline);
}

Task<Result<>> Stream::store_held(Attributes attributes, std::uint32_t copies, Buffer bytes) {
    const auto stored = std::make_shared<Result<PackPlace>>();
    attributes.size = bytes.size();
    const std::uint64_t number =
        push({attributes.changed, Rewrite{attributes, PackPlace{}}}, copies,
             {std::move(bytes), [stored](const Result<PackPlace>& place) { *stored = place; }});
    CO_TRY(co_await await_applied(number, never));
    CO_TRY(*stored);
    co_return {};
}

Instant Stream::batch_due() {
    const Instant due = entries_.front().pushed + gather_time_once_logged;
    return is_durable(pushed()) ? due : std::min(due, entry(std::max(applied_, logged_) + 1).pushed + gather_time);
}

ApplyAhead Stream::take_batch() {
    ApplyAhead batch{.part = {.first = applied_ + 1}};
    std::size_t bytes = 0;
    for (const Entry& next : entries_) {
        if (!next.contents.bytes.empty() || batch.part.changes.size() == StreamPart::max_changes ||
            bytes > max_batch_bytes / 2)
            break;
        bytes += next.size;
        batch.part.changes.push_back(next.change);
        if (next.log_end.chunk != ChunkId{}) batch.log = next.log_end;
    }
    return batch;
}

Task<> Stream::send_to_masters() {
    Session& session = io_.session();
    while (!session.is_lost()) {
        if (entries_.empty() || !entries_.front().contents.bytes.empty()) {
            co_await for_masters_.wait();
            continue;
        }
        const Instant due = batch_due();
        if (wanted_applied_ <= applied_ && entries_.size() < StreamPart::max_changes && context_.env.loop.now() < due) {
            co_await for_masters_.wait(std::min(due, context_.env.loop.after(gather_time)));
            continue;
        }
        const ApplyAhead batch = take_batch();
        const Result<std::vector<Error>> refusals = co_await session.call(batch, never);
        // Either way the cache is now wrong, and nothing that was built on it may go on.
        if (!refusals || !refusals->empty()) {
            if (refusals)
                context_.env.log.error("the masters refused a change that was made here: {}",
                                       refusals->front().message);
            co_return session.lose();
        }
        for (; applied_ + 1 < batch.part.first + batch.part.changes.size(); ++applied_, entries_.pop_front())
            backlog_bytes_ -= entries_.front().size;
        progressed_.notify();
        if (!unstored_.empty()) for_pack_.notify();
    }
}

bool Stream::wants_frame() const {
    if (!unstored_.empty()) return true;
    if (wanted_durable_ < first_unwritten()) return false;
    return is_logging() || (waits_in_a_row_ == waits_for_a_log && entries_.back().copies > 1);
}

Task<> Stream::write_to_pack() {
    const Loop& loop = context_.env.loop;
    for (Instant idle_at = never; !io_.session().is_lost();) {
        if (wants_frame()) {
            const Result<> written = co_await write_frame();
            idle_at = loop.after(pack_idle);
            if (written || io_.session().is_lost()) continue;
            // The names go on without the pack, so that files can be deleted from a full cluster.
            pack_.spent = true;
            last_wait_ = Instant::min();
            waits_in_a_row_ = 0;
            if (!unstored_.empty()) finish_contents(entry(unstored_.front()), std::unexpected(written.error()));
        } else if (closing_ || loop.now() >= idle_at) {
            if (pack_.chunk != ChunkId{} && !co_await switch_pack(0)) co_return;
            idle_at = never;
            closing_ = false;
            progressed_.notify();
        } else {
            co_await for_pack_.wait(idle_at);
        }
    }
}

Task<Result<>> Stream::switch_pack(std::uint32_t copies) {
    CO_TRY(co_await await_applied(written_, never));
    const Outcome outcome =
        CO_TRY(co_await io_.session().submit(SwitchPack{pack_.length, copies}, ChangeQueue::prompt, never));
    pack_ = {ChunkId{outcome.issued}, copies};
    io_.forget_places();
    co_return {};
}

// It takes as many entries as the pack can, and none if it cannot take the first.
Stream::Frame Stream::make_frame() {
    const std::uint64_t room = std::min(PackFrame::max_size, io_.session().chunk_size() - pack_.length);
    StreamPart part{.first = first_unwritten()};
    std::vector<Buffer> parts(1);
    std::uint64_t data_size = 0;
    for (std::uint64_t size = frame_overhead, number = part.first; number <= pushed(); ++number) {
        const Entry& next = entry(number);
        const Buffer& bytes = next.contents.bytes;
        size += next.size + bytes.size();
        if (size > room || part.changes.size() == StreamPart::max_changes ||
            (!bytes.empty() && next.copies != pack_.copies))
            break;
        part.changes.push_back(next.change);
        if (bytes.empty()) continue;
        std::get<Rewrite>(part.changes.back().change).contents = {pack_.chunk,
                                                                  pack_.length + PackFrame::encoded_size + data_size};
        data_size += parts.emplace_back(bytes).size();
    }
    if (part.changes.empty()) return {part.first};
    parts.push_back(Buffer::copy_of(bytes_of(encode_stored(part))));
    const PackFrame header{static_cast<std::uint32_t>(data_size), static_cast<std::uint32_t>(parts.back().size())};
    parts.front() = Buffer::copy_of(bytes_of(encode(header)));
    return {part.first, part.first + part.changes.size() - 1, join(parts)};
}

// A frame that lands after it was given up does no harm. It holds the same changes, under the same numbers.
Task<Result<Verdict>> Stream::try_to_land(Buffer frame) {
    const Later<Result<Receipt>> receipt;
    const auto write = [&]() -> Task<> {
        receipt.set(co_await io_.mutate(pack_.chunk, {.offset = pack_.length, .payload = frame}));
    };
    TaskGroup writer(context_.env.loop);
    writer.spawn(write());
    const auto answer = co_await receipt.get(context_.env.loop.after(frame_patience * (1U << packs_left_behind_)));
    packs_left_behind_ = answer ? 0 : std::min(packs_left_behind_ + 1, max_doublings);
    if (answer) co_return CO_TRY(*answer).verdict;
    context_.env.log.probe("pack left behind");
    co_return Verdict::sealed;
}

Task<Result<>> Stream::write_frame() {
    const std::uint32_t copies = unstored_.empty() ? entries_.back().copies : entry(unstored_.front()).copies;
    if (pack_.chunk == ChunkId{} || pack_.spent ||
        (copies != pack_.copies && (!unstored_.empty() || pack_.copies == 1)))
        co_return co_await switch_pack(copies);
    const Frame frame = make_frame();
    if (frame.bytes.empty()) {
        // A change that is too large for any pack has no contents, and so needs none.
        pack_.spent = pack_.length > 0;
        co_return pack_.spent ? Result<>() : co_await await_applied(frame.first, never);
    }
    pack_.spent = CO_TRY(co_await try_to_land(frame.bytes)) != Verdict::landed;
    if (pack_.spent) co_return {};

    PackPlace place{pack_.chunk, pack_.length + PackFrame::encoded_size};
    while (!unstored_.empty() && unstored_.front() <= frame.last) {
        Entry& stored = entry(unstored_.front());
        const std::size_t size = stored.contents.bytes.size();
        finish_contents(stored, place);
        place.offset += size;
    }
    pack_.length += frame.bytes.size();
    written_ = frame.last;
    if (pack_.copies > 1) logged_ = frame.last;
    if (!is_applied(frame.last)) entry(frame.last).log_end = {pack_.chunk, pack_.length};
    progressed_.notify();
    co_return {};
}

void Stream::finish_contents(Entry& entry, const Result<PackPlace>& place) {
    std::get<Rewrite>(entry.change.change).contents = place ? std::optional(*place) : std::nullopt;
    const Contents contents = std::exchange(entry.contents, {});
    backlog_bytes_ -= contents.bytes.size();
    unstored_.pop_front();
    contents.on_stored(place);
    for_masters_.notify();
}

}  // namespace gabion::client
