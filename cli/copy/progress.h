#pragma once

#include <cstdint>
#include <mutex>

#include "cli/support/output.h"
#include "common/base/units.h"

namespace gabion::cli {

/// Keeps the user informed about a copy: failures always, and a bar if standard error is a terminal. Thread-safe.
class Progress {
public:
    Progress();
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;
    ~Progress();

    void expect_file(std::uint64_t size);
    void copied(std::uint64_t bytes, std::uint64_t files);

    /// As in Failures.
    bool note(const Result<>& result);
    [[nodiscard]] Result<> outcome() const { return failures_.outcome(); }

private:
    void draw(Instant now);

    std::mutex mutex_;
    Failures failures_;
    StatusLine line_;
    Instant started_;
    Instant next_draw_;
    std::uint64_t total_files_ = 0;
    std::uint64_t total_bytes_ = 0;
    std::uint64_t files_ = 0;
    std::uint64_t bytes_ = 0;
};

}  // namespace gabion::cli
