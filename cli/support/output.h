#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/base/result.h"
#include "common/base/shell.h"
#include "common/base/units.h"

namespace gabion::cli {

/// Writes to standard output, unbuffered.
Result<> print(std::string_view text);

/// One line on standard error: "gabion: MESSAGE".
void complain(std::string_view message);

/// A name for standard output: exact in a pipe, and harmless on a terminal.
std::string shown(std::string_view name);

/// Rounded, such as "1.5 GiB".
std::string rough_size(std::uint64_t bytes);

/// Rounded, such as "45 s" or "2 h 10 min".
std::string rough_time(Duration time);

/// A line on standard error that is drawn over and over, if that is a terminal. It is erased at the end.
class StatusLine {
public:
    StatusLine();
    StatusLine(const StatusLine&) = delete;
    StatusLine& operator=(const StatusLine&) = delete;
    ~StatusLine() { erase(); }

    [[nodiscard]] bool on_terminal() const { return on_terminal_; }
    [[nodiscard]] bool drawn() const { return drawn_; }
    void show(const std::string& text);
    void erase();
    /// Leaves what is drawn on the screen.
    void keep();

private:
    bool on_terminal_;
    bool drawn_ = false;
};

/// Tells how far a long job is, on standard error: in place on a terminal, and elsewhere as a line now and then.
class JobProgress {
public:
    void show(std::string_view text);
    /// Makes way for other output.
    void erase() { line_.erase(); }

private:
    StatusLine line_;
    Instant due_ = std::chrono::steady_clock::now() + (line_.on_terminal() ? 0s : 3s);
};

/// Lets a command go on after one of its paths has failed, and still fail in the end.
class Failures {
public:
    /// Reports a failure. Returns whether the remaining paths are worth trying.
    bool note(const Result<>& result);

    /// Its message is what has not been reported yet, which may be nothing.
    [[nodiscard]] Result<> outcome() const;

private:
    bool failed_ = false;
    bool hopeless_ = false;
    Error last_words_;
};

/// Calls `action` for each item, reporting the failures.
template <class Items, class Action>
Result<> for_each_reporting(const Items& items, Action action) {
    Failures failures;
    for (const auto& item : items) {
        if (!failures.note(action(item))) break;
    }
    return failures.outcome();
}

}  // namespace gabion::cli
