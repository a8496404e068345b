#include "tests/sim/check/file_history.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "tests/support/sim/dice.h"

namespace gabion::sim {
namespace {

// A written byte is its write's number XOR a mask whose top bit is set. So it is never zero, and turns to noise if it
// is misplaced.
constexpr std::uint64_t top_bits = 0x8080808080808080;

void assign(Cell& cell, const FileHistory::Change& change, std::uint64_t value, const Losses& losses,
            bool repeats = false) {
    if (change.call.effect == Effect::none) return;
    const bool certain = change.call.happened() && (change.flushed || !losses(change.client, change.call));
    cell.assignments.push_back(
        {value, change.call.start, certain ? change.call.end : forever, certain ? 0 : change.client, repeats});
}

}  // namespace

FileHistory::Change& FileHistory::add_write(std::uint64_t client, std::uint64_t handle, std::uint64_t offset,
                                            std::size_t size) {
    GABION_ASSERT(writes_.size() < max_writes && size != 0);
    writes_.push_back({static_cast<std::uint8_t>(writes_.size() + 1), offset, offset + size, client, handle});
    return writes_.back();
}

FileHistory::Change& FileHistory::add_punch(std::uint64_t client, std::uint64_t handle, std::uint64_t offset,
                                            std::size_t size) {
    return erasures_.emplace_back(0, offset, offset + size, client, handle);
}

FileHistory::Change& FileHistory::add_truncation(std::uint64_t client, std::uint64_t handle, std::uint64_t size) {
    return erasures_.emplace_back(0, size, SizeBounds::unbounded, client, handle);
}

Buffer FileHistory::mask(std::uint64_t offset, std::size_t size) const {
    constexpr std::size_t word_size = sizeof(std::uint64_t);
    const std::uint64_t start = round_down(offset, word_size);
    const Buffer words = Buffer::allocate(round_up(offset + size, word_size) - start);
    const auto room = words.span();
    for (std::size_t done = 0; done < room.size(); done += word_size) {
        const std::uint64_t word = scatter(salt_ + start + done) | top_bits;
        std::memcpy(&room[done], &word, word_size);
    }
    return words.slice(offset - start, size);
}

Buffer FileHistory::content_of(const Change& write) const {
    Buffer content = mask(write.begin, write.end - write.begin);
    const std::byte number{write.number};
    for (std::byte& byte : content.span()) byte ^= number;
    return content;
}

Result<std::vector<FileHistory::Run>> FileHistory::decode(std::uint64_t offset, ByteView bytes) const {
    const Buffer decoded = mask(offset, bytes.size());
    const auto numbers = decoded.span();
    for (std::size_t index = 0; index < bytes.size(); ++index) {
        // A byte equal to its mask would pass for a zero, so it gets a number that no write has.
        const std::byte number = bytes[index] == numbers[index] ? std::byte{0xff} : bytes[index] ^ numbers[index];
        numbers[index] = bytes[index] == std::byte{} ? std::byte{} : number;
    }
    std::vector<Run> runs;
    for (auto first = numbers.begin(); first != numbers.end();) {
        const auto last = std::find_if(first, numbers.end(), [&](std::byte number) { return number != *first; });
        const Run run{offset + (first - numbers.begin()), offset + (last - numbers.begin()),
                      std::to_integer<std::uint8_t>(*first)};
        if (run.number != 0 && (run.number > writes_.size() || run.begin < writes_[run.number - 1].begin ||
                                run.end > writes_[run.number - 1].end)) {
            return violation("nobody wrote the bytes from {} to {}", run.begin, run.end);
        }
        runs.push_back(run);
        first = last;
    }
    return runs;
}

void FileHistory::saw_flush(std::uint64_t handle, const Result<>& outcome) {
    // Such a flush tells of no loss, so the next one still has to.
    if (failed_with(outcome, Errc::timed_out) || failed_with(outcome, Errc::outcome_unknown)) return;
    for (auto* changes : {&writes_, &erasures_}) {
        for (Change& change : *changes) {
            if (change.awaits_flush_of != handle) continue;
            change.awaits_flush_of = 0;
            change.flushed = outcome.has_value();
        }
    }
}

void FileHistory::saw_bytes(std::uint64_t client, const Call& call, std::uint64_t offset, std::size_t asked,
                            ByteView bytes) {
    auto runs = bytes.size() > asked ? violation("it is longer than was asked") : decode(offset, bytes);
    if (!runs) {
        if (bad_bytes_) bad_bytes_ = violation("the read {}: {}", to_text(call), runs.error().message);
        return;
    }
    if (bytes.size() < asked) runs->push_back({offset + bytes.size(), offset + asked, 0});
    add_view({client, call, SizeBounds::of_read(offset, asked, bytes.size()), std::move(*runs)});
}

void FileHistory::saw_size(std::uint64_t client, const Call& call, std::uint64_t size) {
    add_view({client, call, {size, size}});
}

// Zeros may or may not be taken for a hole, so a seek shows only where there are zeros, and where the file reaches.
void FileHistory::saw_data(std::uint64_t client, const Call& call, std::uint64_t from,
                           std::optional<std::uint64_t> found) {
    if (found && *found < from) bad_bytes_ = violation("the seek {} went back", to_text(call));
    add_view({client, call, {.at_least = found ? *found + 1 : 0}, {{from, found.value_or(SizeBounds::unbounded), 0}}});
}

void FileHistory::saw_hole(std::uint64_t client, const Call& call, std::uint64_t from,
                           std::optional<std::uint64_t> found) {
    if (!found) return add_view({client, call, {.at_most = from}});
    if (*found < from) bad_bytes_ = violation("the seek {} went back", to_text(call));
    add_view({client, call, {.at_least = std::max(*found, from + 1)}, {{*found, *found + 1, 0}}});
}

void FileHistory::add_view(View view) {
    const auto place =
        std::ranges::upper_bound(views_, view.call.end, {}, [](const View& old) { return old.call.end; });
    views_.insert(place, std::move(view));
}

Cell FileHistory::content_at(std::uint64_t position, const Losses& losses) const {
    const auto covers = [&](const auto& range) { return range.begin <= position && position < range.end; };
    Cell cell;
    for (const auto* changes : {&writes_, &erasures_}) {
        for (const Change& change : *changes) {
            if (covers(change)) assign(cell, change, change.number, losses);
        }
    }
    for (const View& view : views_) {
        const auto run = std::ranges::find_if(view.runs, covers);
        if (run != view.runs.end()) cell.readings.push_back({run->number, view.call, view.client});
    }
    return cell;
}

Cell FileHistory::reach_at(std::uint64_t position, const Losses& losses) const {
    Cell cell;
    for (const Change& write : writes_) {
        // Each piece of a write extends the file, and a truncation may fall between two.
        if (position < write.end) assign(cell, write, 1, losses, true);
    }
    for (const Change& erasure : erasures_) {
        if (erasure.is_truncation()) assign(cell, erasure, position < erasure.begin ? 1 : 0, losses);
    }
    for (const View& view : views_) {
        if (position < view.size.at_least) cell.readings.push_back({1, view.call, view.client});
        if (position >= view.size.at_most) cell.readings.push_back({0, view.call, view.client});
    }
    return cell;
}

Result<> FileHistory::check(const Losses& losses) const {
    TRY(bad_bytes_);
    // Between two of these edges, all positions have the same history.
    std::set<std::uint64_t> edges{0};
    std::set<std::uint64_t> sizes{0};
    for (const Change& write : writes_) {
        edges.insert({write.begin, write.end});
        sizes.insert(write.end);
    }
    for (const Change& erasure : erasures_) {
        edges.insert({erasure.begin, erasure.end});
        if (erasure.is_truncation()) sizes.insert(erasure.begin);
    }
    for (const View& view : views_) {
        for (const Run& run : view.runs) edges.insert({run.begin, run.end});
        if (view.size.at_most != SizeBounds::unbounded) sizes.insert(view.size.at_most);
    }
    for (const std::uint64_t position : edges) {
        if (const Result<> verdict = sim::check(content_at(position, losses)); !verdict) {
            return in_context(fmt::format("the write that byte {} came from (0 for none)", position), verdict);
        }
    }
    for (const std::uint64_t position : sizes) {
        if (const Result<> verdict = sim::check(reach_at(position, losses)); !verdict) {
            return in_context(fmt::format("whether the size is over {} (1 for yes)", position), verdict);
        }
    }
    return {};
}

}  // namespace gabion::sim
