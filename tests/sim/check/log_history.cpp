#include "tests/sim/check/log_history.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "common/base/checksum.h"
#include "tests/support/sim/dice.h"

namespace gabion::sim {
namespace {

std::string to_text(const LogHistory::Record& record) {
    return fmt::format("record {} ({} bytes, {})", record.number, record.size, to_text(record.call));
}

}  // namespace

LogHistory::Record& LogHistory::add_record(std::uint64_t appender, std::size_t size) {
    GABION_ASSERT(size >= min_record_size);
    records_.push_back({.number = static_cast<std::uint32_t>(records_.size()), .appender = appender, .size = size});
    return records_.back();
}

Buffer LogHistory::content_of(const Record& record) const {
    Buffer content = Buffer::allocate(record.size);
    Dice(salt_ + record.number).fill(content.span());
    const auto tag = static_cast<std::uint32_t>(record.number ^ scatter(salt_));
    std::memcpy(content.data(), &tag, sizeof tag);
    return content;
}

void LogHistory::saw_bytes(const Call& call, std::uint64_t offset, ByteView bytes, SizeBounds size) {
    sightings_.push_back({call, size, offset, bytes.size(), crc32c(bytes)});
}

Result<> LogHistory::check(std::optional<ByteView> content) const {
    GABION_ASSERT(cuts_.empty() || sightings_.empty());
    TRY(check_acknowledged_order());
    if (!content) return {};
    const Places places = TRY(parse(*content));
    for (const Record& record : records_) TRY(check_place(record, places[record.number]));
    TRY(check_appender_order(places));
    TRY(check_sightings(*content, places));
    return check_growth(places);
}

Result<LogHistory::Places> LogHistory::parse(ByteView content) const {
    Places places(records_.size());
    for (std::uint64_t offset = 0; offset < content.size();) {
        const ByteView rest = content.subspan(offset);
        std::uint32_t tag = 0;
        std::memcpy(&tag, rest.data(), std::min(rest.size(), sizeof tag));
        const auto number = static_cast<std::uint32_t>(tag ^ scatter(salt_));
        if (number >= records_.size()) return violation("the bytes at {} start no record", offset);
        const Record& record = records_[number];
        if (!text_of(rest).starts_with(text_of(content_of(record).span()))) {
            return violation("{} is not whole at {}", to_text(record), offset);
        }
        if (places[number])
            return violation("{} is there twice, at {} and {}", to_text(record), *places[number], offset);
        places[number] = offset;
        offset += record.size;
    }
    return places;
}

bool LogHistory::may_be_cut(Duration after, Duration before) const {
    return std::ranges::any_of(cuts_, [&](const Call& cut) {
        return cut.effect != Effect::none && cut.latest() > after && cut.start < before;
    });
}

Result<> LogHistory::check_place(const Record& record, std::optional<std::uint64_t> place) const {
    if (!place) {
        if (!record.call.happened() || may_be_cut(record.call.start, forever)) return {};
        return violation("{} was acknowledged at {}, and is lost", to_text(record), record.offset);
    }
    if (record.call.effect == Effect::none) {
        return violation("{} was said to have changed nothing, but is at {}", to_text(record), *place);
    }
    if (record.call.happened() && record.offset != *place) {
        return violation("{} was acknowledged at {}, but is at {}", to_text(record), record.offset, *place);
    }
    for (const Call& cut : cuts_) {
        if (cut.happened() && cut.start > record.call.latest()) {
            return violation("{} outlived the truncation {}", to_text(record), to_text(cut));
        }
    }
    return {};
}

Result<> LogHistory::check_acknowledged_order() const {
    for (const Record& first : records_) {
        for (const Record& second : records_) {
            if (&first == &second || !first.call.happened() || !second.call.happened()) continue;
            if (first.offset + first.size <= second.offset) continue;
            const bool ahead = first.call.end < second.call.start ||
                               (first.appender == second.appender && first.number < second.number);
            const bool overlap = first.offset < second.offset + second.size;
            const Duration start = std::min(first.call.start, second.call.start);
            if ((ahead || overlap) && !may_be_cut(start, std::max(first.call.end, second.call.end))) {
                return violation("{} was acknowledged at {}, which does not fit with {} at {}", to_text(first),
                                 first.offset, to_text(second), second.offset);
            }
        }
    }
    return {};
}

Result<> LogHistory::check_appender_order(const Places& places) const {
    for (const Record& behind : records_) {
        if (!places[behind.number]) continue;
        for (std::uint32_t number = 0; number < behind.number; ++number) {
            const Record& ahead = records_[number];
            if (ahead.appender != behind.appender) continue;
            if (places[number] > places[behind.number]) {
                return violation("{} landed before {} of the same appender", to_text(behind), to_text(ahead));
            }
            if (!places[number] && ahead.call.end > behind.call.start && !may_be_cut(ahead.call.start, forever)) {
                return violation("{} landed without {}, which was ahead of it", to_text(behind), to_text(ahead));
            }
        }
    }
    return {};
}

Result<> LogHistory::check_sightings(ByteView content, const Places& places) const {
    std::set<std::uint64_t> boundaries{content.size()};
    for (const auto& place : places) boundaries.insert(place.value_or(0));
    for (const Sighting& seen : sightings_) {
        if (seen.size.at_least > content.size()) {
            return violation("{} saw {} bytes, but the file ends up with {}", to_text(seen.call), seen.size.at_least,
                             content.size());
        }
        if (seen.length != 0 && crc32c(content.subspan(seen.offset, seen.length)) != seen.crc) {
            return violation("{} read {} bytes at {} that are not the file's", to_text(seen.call), seen.length,
                             seen.offset);
        }
        if (seen.size.at_least == seen.size.at_most && !boundaries.contains(seen.size.at_most)) {
            return violation("{} saw the file end at {}, inside a record", to_text(seen.call), seen.size.at_most);
        }
    }
    return {};
}

Result<> LogHistory::check_growth(const Places& places) const {
    // A record shows the size too: no more than its offset when its call began, and past its end once it returned.
    std::vector<Sighting> all = sightings_;
    for (const Record& record : records_) {
        if (const auto place = places[record.number]) all.push_back({record.call, {*place + record.size, *place}});
    }
    for (const Sighting& earlier : all) {
        for (const Sighting& later : all) {
            if (earlier.call.latest() < later.call.start && earlier.size.at_least > later.size.at_most) {
                return violation(
                    "the file shrank, or a follower was left waiting: it had {} bytes during {}, and at most {} during "
                    "{}",
                    earlier.size.at_least, to_text(earlier.call), later.size.at_most, to_text(later.call));
            }
        }
    }
    return {};
}

}  // namespace gabion::sim
