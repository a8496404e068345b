#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>

namespace gabion {

enum class LogLevel : std::uint8_t { info, warning, error };

/// Where one server or client reports to its operator. A default-made Log discards everything.
class Log {
public:
    using Sink = std::function<void(LogLevel, std::string_view)>;

    using ProbeSink = std::function<void(std::string_view)>;

    Log() = default;
    explicit Log(Sink sink, ProbeSink probes = {}) : sink_(std::move(sink)), probes_(std::move(probes)) {}

    /// One timestamped line for each message, with control characters escaped.
    static Log to_stderr();

    template <class... Args>
    void info(fmt::format_string<Args...> text, Args&&... args) const {
        write(LogLevel::info, text, fmt::make_format_args(args...));
    }
    template <class... Args>
    void warning(fmt::format_string<Args...> text, Args&&... args) const {
        write(LogLevel::warning, text, fmt::make_format_args(args...));
    }
    template <class... Args>
    void error(fmt::format_string<Args...> text, Args&&... args) const {
        write(LogLevel::error, text, fmt::make_format_args(args...));
    }

    /// Marks a rare branch, so that the simulator can show that it ran.
    void probe(std::string_view name) const {
        if (probes_) probes_(name);
    }

private:
    void write(LogLevel level, fmt::string_view text, fmt::format_args args) const;

    Sink sink_;
    ProbeSink probes_;
};

/// `text` with controls, marks of direction and bytes that are not UTF-8 spelt out, so that a name cannot forge a line
/// or drive a terminal.
std::string printable(std::string_view text);

}  // namespace gabion
