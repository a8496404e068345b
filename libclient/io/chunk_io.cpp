#include "libclient/io/chunk_io.h"

#include <algorithm>
#include <list>

#include "common/base/checksum.h"
#include "common/base/scope_exit.h"

namespace gabion::client {
namespace {

constexpr std::size_t max_places = 4096;

/// While an answer is late, the master is asked this often whether the chunk has moved on. It knows of dead disks.
constexpr Duration check_period = 400ms;

/// How long a disk that the master has no quarrel with may say nothing, before this client calls it unreachable.
constexpr Duration silence_limit = 3s;
constexpr Duration time_per_mib = 250ms;

/// How long a silent replica is given when there is another to ask, and how long it is then avoided.
constexpr Duration replica_patience = 300ms;
constexpr Duration slow_time = 10s;

constexpr Duration growth_wait = ReadChunk::growth_wait + 100ms;
constexpr int damage_tries = 3;

/// Returns once one of the calls has succeeded, or all have failed, or at the deadline.
Task<> await_any_data(Loop& loop, std::list<Call<ReadChunk>>& calls, Deadline deadline) {
    Signal answered;
    std::size_t open = calls.size();
    const auto watch = [&](Call<ReadChunk>& call) -> Task<> {
        co_await call.wait(never);
        open = call.result() || open == 0 ? 0 : open - 1;
        answered.notify();
    };
    TaskGroup watchers(loop);
    for (Call<ReadChunk>& call : calls) watchers.spawn(watch(call));
    co_await answered.until([&] { return open == 0; }, deadline);
}

}  // namespace

void ChunkIo::forget_places() {
    places_.clear();
    forgotten_ = context_.env.loop.now();
}

ChunkIo::Place ChunkIo::known(const Target& target, Instant since) const {
    const auto entry = places_.find(target);
    return entry == places_.end() || entry->second.asked < since ? nullptr : entry->second.place;
}

void ChunkIo::remember(const Target& target, Place place, Instant asked) {
    if (places_.size() >= max_places) places_.clear();
    if (asked > forgotten_) places_[target] = {std::move(place), asked};
}

Task<Result<ChunkIo::Place>> ChunkIo::locate(Target target, bool write, std::uint64_t failed_version, Duration max_age,
                                             Deadline deadline) {
    Loop& loop = context_.env.loop;
    const Instant began = loop.now();
    const ChunkId chunk = target.first;
    const auto usable = [&]() -> Place {
        const Place place = known(target, began - max_age);
        return place && place->version > failed_version && (place->ticket.write || !write) ? place : nullptr;
    };
    if (Place place = locating_.locked(target) ? nullptr : usable()) co_return place;
    const auto lock = co_await locating_.lock(target, deadline);
    if (!lock.permit) co_return fail(Errc::timed_out, "chunk {} cannot be reached", raw(chunk));
    if (Place place = usable()) co_return place;

    const Instant asked = loop.now();
    LocateChunk request{.chunk = chunk, .write = write, .failed_version = failed_version};
    if (target.second != InodeId{}) request.files = {target.second};
    Place place = std::make_shared<ChunkPlace>(CO_TRY(co_await session_->call(request, deadline)));
    if (write && place->replicas.empty()) co_return fail(Errc::malformed, "the master named no primary");
    remember(target, place, asked);
    co_return place;
}

Task<> ChunkIo::prepare_to_read(ChunkId pack, std::vector<InodeId> files, Deadline deadline) {
    const Instant asked = context_.env.loop.now();
    std::erase_if(files, [&](InodeId file) { return known({pack, file}, asked - place_life()) != nullptr; });
    if (files.size() < 2) co_return;
    Result<ChunkPlace> place = co_await session_->call(LocateChunk{.chunk = pack, .files = files}, deadline);
    if (!place) co_return;
    const std::map<InodeId, Ticket> further = std::exchange(place->further, {});
    const Place first = std::make_shared<ChunkPlace>(*place);
    for (const InodeId file : files) {
        if (const auto ticket = further.find(file); ticket != further.end()) {
            remember({pack, file}, std::make_shared<ChunkPlace>(first->version, first->replicas, ticket->second, file),
                     asked);
        } else if (first->file == file || first->file == InodeId{}) {
            remember({pack, file}, first, asked);
        }
    }
}

// A file that is written again may move within its pack, and leave its ticket or its reader behind.
Task<Result<ChunkIo::Place>> ChunkIo::locate_bytes(Target target, const ReadChunk& request,
                                                   std::uint64_t failed_version, Deadline deadline) {
    for (int attempt = 0; attempt < 2; ++attempt) {
        const Place place = CO_TRY(co_await locate(target, false, failed_version, place_life(), deadline));
        const Ticket& ticket = place->ticket;
        if (place->file == InodeId{} || (request.offset >= ticket.begin && request.offset + request.size <= ticket.end))
            co_return place;
        places_.erase(target);
    }
    co_return fail(Errc::not_found, "the file has moved from there in chunk {}", raw(target.first));
}

Task<Result<ChunkIo::Place>> ChunkIo::locate_primary(ChunkId chunk, std::uint64_t failed_version) {
    return locate({chunk, {}}, true, failed_version, place_life(), never);
}

Task<> ChunkIo::back_off(int failures, Deadline deadline) {
    constexpr Duration step = 20ms;
    if (failures > 1)
        co_await sleep_until(std::min(deadline, context_.env.loop.after(step * std::min(failures * failures, 25))));
}

Task<> ChunkIo::await_answer(RawCall& call, const Place& place, Duration expected, Deadline deadline) {
    Loop& loop = context_.env.loop;
    const Instant began = loop.now();
    const std::shared_ptr<Channel> channel = call.channel();
    const bool has_others = place->replicas.size() > 1;
    Duration pause = has_others ? replica_patience : check_period;
    for (Duration extra = std::min(expected, growth_wait);
         !co_await call.wait(std::min(deadline, loop.after(pause + extra))); extra = {}) {
        const Duration silence = loop.now() - std::max(began, channel->last_heard());
        if (loop.now() >= deadline ||
            (has_others && (silence >= replica_patience || loop.now() > began + silence_limit)))
            co_return;
        if (silence > silence_limit + expected) co_return channel->close();
        if (has_others) continue;
        const Result<Place> current = co_await locate({place->ticket.chunk, place->file}, place->ticket.write, 0,
                                                      check_period / 2, std::min(deadline, loop.after(check_period)));
        if (current ? (*current)->version != place->version : current.error().code != Errc::timed_out) co_return;
        pause = current ? check_period : Duration::zero();
    }
}

std::unique_ptr<Call<Mutate>> ChunkIo::send(const Place& place, Mutate request) {
    request.ticket = place->ticket;
    request.version = place->version;
    return std::make_unique<Call<Mutate>>(context_.disks.to(place->replicas.front()), request);
}

Task<Result<Receipt>> ChunkIo::await_receipt(Call<Mutate>& call, Place place, std::size_t size) {
    co_await await_answer(call, place, time_per_mib * (size / MiB), never);
    Result<Receipt> receipt = call.result();
    if (failed_with(receipt, Errc::lease_lost)) session_->lose();
    co_return receipt;
}

Task<Result<Receipt>> ChunkIo::mutate(ChunkId chunk, Mutate request) {
    Session::Lane lane = session_->take_lane();
    request.stamp = {lane.id, lane.next, lane.next};
    request.checksum = crc32c(request.payload.span());
    ++lane.next;
    const ScopeExit give_back([&] { session_->return_lane(lane); });

    std::uint64_t failed_version = 0;
    for (int failures = 0, damaged = 0;; co_await back_off(++failures, never)) {
        const Result<Place> place = co_await locate_primary(chunk, failed_version);
        if (failed_with(place, Errc::not_found)) co_return Receipt{Verdict::sealed};
        const auto call = send(CO_TRY(place), request);
        Result<Receipt> receipt = co_await await_receipt(*call, *place, request.payload.size());
        // The primary says this only of a write that it has not numbered, now or in an earlier version.
        if (receipt || (receipt.error().code == Errc::damaged && ++damaged > damage_tries)) co_return receipt;
        failed_version = (*place)->version;
    }
}

Task<Result<ChunkData>> ChunkIo::read_any(const Place& place, const ReadChunk& request, Deadline deadline) {
    Loop& loop = context_.env.loop;
    std::erase_if(context_.slow_until, [&](const auto& entry) { return entry.second < loop.now(); });
    std::vector<const Endpoint*> replicas;
    for (const bool slow : {false, true}) {
        for (const Endpoint& replica : place->replicas) {
            if (context_.slow_until.contains(replica) == slow) replicas.push_back(&replica);
        }
    }
    std::list<Call<ReadChunk>> calls;
    Error problem{Errc::damaged, "no replica is sound"};
    for (const Endpoint* replica : replicas) {
        Call<ReadChunk>& call = calls.emplace_back(context_.disks.to(*replica), request);
        co_await await_answer(call, place, request.await_growth ? growth_wait : Duration::zero(), deadline);
        if (Result<ChunkData> data = call.result()) co_return data;
        if (failed_with(call.result(), Errc::unavailable)) context_.slow_until[*replica] = loop.after(slow_time);
        context_.env.log.probe("read moved on from a replica");
    }
    // They may all just be slow, or waiting for a version change.
    if (calls.size() > 1) co_await await_any_data(loop, calls, std::min(deadline, loop.after(silence_limit)));
    for (const Call<ReadChunk>& call : calls) {
        Result<ChunkData> data = call.result();
        if (data || data.error().code == Errc::lease_lost) co_return data;
        if (problem.code == Errc::damaged) problem = data.error();
    }
    co_return std::unexpected(problem);
}

Task<Result<ChunkData>> ChunkIo::read(ChunkId chunk, ReadChunk request, Deadline deadline, InodeId packed) {
    const Target target{chunk, reads_by_file() ? packed : InodeId{}};
    std::uint64_t failed_version = 0;
    for (int failures = 0, damaged = 0;; co_await back_off(++failures, deadline)) {
        const Place place = CO_TRY(co_await locate_bytes(target, request, failed_version, deadline));
        if (place->replicas.empty()) co_return ChunkData{.written = false};
        request.ticket = place->ticket;
        request.version = place->version;
        Result<ChunkData> data = co_await read_any(place, request, deadline);
        if (data && data->payload.size() <= request.size) co_return data;
        if (data) co_return fail(Errc::malformed, "a chunk server sent more than was asked for");
        if (data.error().code == Errc::lease_lost) session_->lose();
        if (session_->is_lost()) co_return Session::lost();
        if (data.error().code == Errc::damaged && ++damaged == damage_tries) {
            co_return fail(Errc::damaged, "every replica of chunk {} is damaged: {}", raw(chunk), data.error().message);
        }
        if (context_.env.loop.now() >= deadline)
            co_return fail(Errc::timed_out, "chunk {} cannot be read: {}", raw(chunk), data.error().message);
        failed_version = place->version;
    }
}

}  // namespace gabion::client
