#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <vector>

#include "common/base/buffer.h"
#include "tests/sim/check/call.h"
#include "tests/sim/check/cell.h"

namespace gabion::sim {

/// Whether anything could have cost that client a change which it had only buffered.
using Losses = std::function<bool(std::uint64_t client, const Call& change)>;

/// All that clients did to one file that is written at offsets, punched and truncated. Every byte written tells which
/// write it came from. Each byte is judged alone, as is whether the file reaches it, so no call needs to be atomic.
/// Clients and handles are told apart by numbers other than 0; a client that restarts takes a new one.
class FileHistory {
public:
    static constexpr std::size_t max_writes = 127;

    struct Change {
        std::uint8_t number = 0;  ///< Writes count from 1. The rest have 0. A truncation reaches to the end.
        std::uint64_t begin = 0;
        std::uint64_t end = 0;
        std::uint64_t client = 0;
        std::uint64_t awaits_flush_of = 0;  ///< A handle.
        bool flushed = false;
        Call call;

        [[nodiscard]] bool is_truncation() const { return end == SizeBounds::unbounded; }
    };

    /// `salt` makes this file's bytes unlike any other's.
    explicit FileHistory(std::uint64_t salt) : salt_(salt) {}

    /// The caller fills in `call`. The calls on one handle must not overlap.
    Change& add_write(std::uint64_t client, std::uint64_t handle, std::uint64_t offset, std::size_t size);
    Change& add_punch(std::uint64_t client, std::uint64_t handle, std::uint64_t offset, std::size_t size);
    Change& add_truncation(std::uint64_t client, std::uint64_t handle, std::uint64_t size);
    [[nodiscard]] Buffer content_of(const Change& write) const;

    void saw_flush(std::uint64_t handle, const Result<>& outcome);
    void saw_bytes(std::uint64_t client, const Call& call, std::uint64_t offset, std::size_t asked, ByteView bytes);
    void saw_size(std::uint64_t client, const Call& call, std::uint64_t size);
    void saw_data(std::uint64_t client, const Call& call, std::uint64_t from, std::optional<std::uint64_t> found);
    void saw_hole(std::uint64_t client, const Call& call, std::uint64_t from, std::optional<std::uint64_t> found);

    [[nodiscard]] Result<> check(const Losses& losses) const;

    [[nodiscard]] std::size_t writes() const { return writes_.size(); }
    [[nodiscard]] std::size_t calls() const { return writes_.size() + erasures_.size() + views_.size(); }

private:
    /// Bytes that came from one write, or zeros.
    struct Run {
        std::uint64_t begin;
        std::uint64_t end;
        std::uint8_t number;
    };

    struct View {
        std::uint64_t client = 0;
        Call call;
        SizeBounds size;
        std::vector<Run> runs;
    };

    [[nodiscard]] Buffer mask(std::uint64_t offset, std::size_t size) const;
    [[nodiscard]] Result<std::vector<Run>> decode(std::uint64_t offset, ByteView bytes) const;
    void add_view(View view);
    [[nodiscard]] Cell content_at(std::uint64_t position, const Losses& losses) const;
    [[nodiscard]] Cell reach_at(std::uint64_t position, const Losses& losses) const;

    std::uint64_t salt_;
    std::deque<Change> writes_;
    std::deque<Change> erasures_;  ///< Punches and truncations.
    std::vector<View> views_;      ///< In the order they ended.
    Result<> bad_bytes_;
};

}  // namespace gabion::sim
