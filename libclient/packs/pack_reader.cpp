#include "libclient/packs/pack_reader.h"

#include <algorithm>
#include <ranges>

namespace gabion::client {
namespace {

constexpr std::size_t max_credit = 128;
static_assert(max_credit < LocateChunk::max_files);
constexpr std::uint64_t max_gap = 32 * KiB;
constexpr std::uint64_t max_run = 1 * MiB;
constexpr std::size_t max_runs = 8;

/// What an entry costs beyond its bytes.
constexpr std::uint64_t overhead = 192;

using Run = std::vector<PackReader::Range>;

std::vector<Run> runs_of(Run ranges) {
    std::ranges::sort(ranges, {}, &PackReader::Range::place);
    std::vector<Run> runs;
    for (const auto& range : ranges) {
        const auto continues = [&](const Run& run) {
            return range.place.chunk == run.back().place.chunk &&
                   range.place.offset <= run.back().place.offset + run.back().size + max_gap &&
                   range.place.offset + range.size <= run.front().place.offset + max_run;
        };
        if (runs.empty() || !continues(runs.back())) runs.emplace_back();
        runs.back().push_back(range);
    }
    return runs;
}

}  // namespace

bool PackReader::has(const Range& range) const {
    const auto found = kept_.find(range.place);
    return found != kept_.end() && found->second.bytes.size() >= range.size;
}

std::optional<Buffer> PackReader::find(const Range& range) {
    if (range.size == 0) return Buffer();
    if (!has(range)) return std::nullopt;
    Kept& kept = kept_.at(range.place);
    if (std::exchange(kept.unread, false)) credit_ = std::min(max_credit, credit_ + 2);
    return kept.bytes.slice(0, range.size);
}

void PackReader::keep(PackPlace place, Buffer bytes, bool ahead_of_need) {
    const std::size_t size = bytes.size();
    if (!kept_.try_emplace(place, std::move(bytes), ahead_of_need).second) return;
    order_.push_back(place);
    for (bytes_ += size + overhead; bytes_ > context_.settings.read_buffer_size / 2; order_.pop_front())
        bytes_ -= kept_.extract(order_.front()).mapped().bytes.size() + overhead;
}

Task<Result<Buffer>> PackReader::read(Range range, Deadline deadline) {
    const ChunkData data = CO_TRY(
        co_await io_.read(range.place.chunk, {.offset = range.place.offset, .size = range.size}, deadline, range.file));
    if (data.payload.size() != range.size)
        co_return fail(Errc::damaged, "chunk {} is too short", raw(range.place.chunk));
    co_return data.payload;
}

Task<Result<>> PackReader::fetch_run(std::vector<Range> run, Deadline deadline) {
    const PackPlace first = run.front().place;
    std::uint64_t end = 0;
    for (const Range& range : run) end = std::max(end, range.place.offset + range.size);
    const Buffer bytes = CO_TRY(co_await read({first, end - first.offset, run.front().file}, deadline));
    for (const Range& range : run)
        keep(range.place, Buffer::copy_of(bytes.span().subspan(range.place.offset - first.offset, range.size)), true);
    co_return {};
}

Task<> PackReader::fetch_together(Range needed, std::vector<Range> others, Deadline deadline) {
    others.push_back(needed);
    std::vector<Task<Result<>>> reads;
    if (io_.reads_by_file()) {
        std::vector<InodeId> files;
        for (const Range& range : others | std::views::reverse) {
            files.push_back(range.file);
            reads.push_back(fetch_run({range}, deadline));
        }
        co_await io_.prepare_to_read(needed.place.chunk, std::move(files), deadline);
    } else {
        for (Run& run : runs_of(std::move(others))) {
            const bool is_needed = std::ranges::count(run, needed.place, &Range::place) > 0;
            if (is_needed || reads.size() < max_runs) reads.push_back(fetch_run(std::move(run), deadline));
        }
    }
    co_await all_of(context_.env.loop, std::move(reads));
}

Task<Result<Buffer>> PackReader::fetch(Range range, std::vector<Range> likely_next, Deadline deadline) {
    // Another pack could be out of reach, and must not hold this file up.
    std::erase_if(likely_next, [&](const Range& other) { return other.place.chunk != range.place.chunk; });
    credit_ = credit_ + 1 - std::min(credit_, likely_next.size());
    credit_ = std::min(credit_, max_credit);
    if (!likely_next.empty()) {
        co_await fetch_together(range, std::move(likely_next), deadline);
        if (has(range)) kept_.at(range.place).unread = false;
        if (std::optional<Buffer> bytes = find(range)) co_return std::move(*bytes);
    }
    const Buffer bytes = Buffer::copy_of(CO_TRY(co_await read(range, deadline)).span());
    keep(range.place, bytes);
    co_return bytes;
}

}  // namespace gabion::client
