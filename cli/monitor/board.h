#pragma once

#include <string>
#include <vector>

#include "common/base/log.h"
#include "common/runtime/server.h"
#include "common/runtime/task_group.h"

namespace gabion::cli {

/// The latest vitals of a process's units: its master, or its disks. Each unit sends its own, so looking at them costs
/// the units nothing, and one whose loop is stuck shows by its silence.
class Board {
public:
    static constexpr Duration report_period = 250ms;
    static constexpr Duration longest_silence = 5s;

    struct Unit {
        std::string name;
        Reading::Labels labels;
    };

    Board(Loop& loop, Log log, std::vector<Unit> units);

    void report(std::size_t unit, Vitals vitals);
    void report_failure(std::size_t unit, const Error& error);

    /// Returns once every unit that runs has reported anew, or has had the time to.
    Task<> await_news();

    /// A line for each unit that cannot do its work.
    [[nodiscard]] std::string troubles() const;
    [[nodiscard]] bool leading() const;
    [[nodiscard]] std::vector<Reading> readings() const;

private:
    struct Entry {
        Unit unit;
        Vitals vitals{.trouble = "it is starting"};
        std::optional<Instant> heard;  ///< Nothing unless it runs.
        bool logged_stuck = false;
    };

    [[nodiscard]] bool is_stuck(const Entry& entry) const;
    [[nodiscard]] std::string trouble_of(const Entry& entry) const;
    Task<> log_stuck_units();

    Loop& loop_;
    Log log_;
    std::vector<Entry> entries_;
    Signal reported_;
    TaskGroup tasks_;
};

}  // namespace gabion::cli
