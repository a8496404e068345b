#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "common/base/buffer.h"
#include "tests/sim/check/call.h"

namespace gabion::sim {

/// All that clients did to one file that is only appended to, and perhaps cut back to nothing now and then.
/// Each record starts with its own number, so the file's last content tells which landed, and where.
class LogHistory {
public:
    static constexpr std::size_t min_record_size = sizeof(std::uint32_t);

    struct Record {
        std::uint32_t number = 0;
        std::uint64_t appender = 0;
        std::size_t size = 0;
        Call call;
        std::uint64_t offset = 0;  ///< What the call returned.
    };

    /// `salt` makes this file's bytes unlike any other's.
    explicit LogHistory(std::uint64_t salt) : salt_(salt) {}

    /// Add one appender's records in the order of their calls. The caller fills in `call` and `offset`.
    Record& add_record(std::uint64_t appender, std::size_t size);
    [[nodiscard]] Buffer content_of(const Record& record) const;

    /// A truncation to nothing. A file that has any cannot be checked against what readers saw.
    Call& add_cut() { return cuts_.emplace_back(); }

    void saw_bytes(const Call& call, std::uint64_t offset, ByteView bytes, SizeBounds size);
    void saw_size(const Call& call, SizeBounds size) { saw_bytes(call, 0, {}, size); }

    /// `content` is the whole file after every call has ended, or nothing if the file was deleted.
    [[nodiscard]] Result<> check(std::optional<ByteView> content) const;

    [[nodiscard]] std::size_t records() const { return records_.size(); }

private:
    struct Sighting {
        Call call;
        SizeBounds size;
        std::uint64_t offset = 0;
        std::size_t length = 0;
        std::uint32_t crc = 0;
    };

    /// For each record, its offset in the last content.
    using Places = std::vector<std::optional<std::uint64_t>>;

    [[nodiscard]] Result<Places> parse(ByteView content) const;
    [[nodiscard]] Result<> check_place(const Record& record, std::optional<std::uint64_t> place) const;
    [[nodiscard]] Result<> check_acknowledged_order() const;
    [[nodiscard]] Result<> check_appender_order(const Places& places) const;
    [[nodiscard]] Result<> check_sightings(ByteView content, const Places& places) const;
    [[nodiscard]] Result<> check_growth(const Places& places) const;
    [[nodiscard]] bool may_be_cut(Duration after, Duration before) const;

    std::uint64_t salt_;
    std::deque<Record> records_;
    std::deque<Call> cuts_;
    std::vector<Sighting> sightings_;
};

}  // namespace gabion::sim
