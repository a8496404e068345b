#include "cli/support/output.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "common/base/log.h"
#include "common/config/text_file.h"

namespace gabion::cli {
namespace {

constexpr const char* erase_line = "\r\x1b[K";

std::size_t terminal_width() {
    winsize size{};
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Result<> print(std::string_view text) {
    Result<> written = config::write_all(STDOUT_FILENO, text, "standard output");
    if (!written) written.error().code = Errc::closed;
    return written;
}

void complain(std::string_view message) {
    if (message.empty()) return;
    std::ignore = config::write_all(STDERR_FILENO, fmt::format("gabion: {}\n", printable(message)), "standard error");
}

std::string shown(std::string_view name) {
    static const bool terminal = isatty(STDOUT_FILENO) != 0;
    return terminal ? printable(name) : std::string(name);
}

std::string rough_size(std::uint64_t bytes) {
    if (bytes < 1024) return fmt::format("{} B", bytes);
    constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = static_cast<double>(bytes) / 1024;
    std::size_t unit = 0;
    for (; amount >= 1024; ++unit) amount /= 1024;
    return fmt::format("{:.1f} {}", amount, units.at(unit));
}

std::string rough_time(Duration time) {
    const std::int64_t seconds = std::chrono::ceil<std::chrono::seconds>(time).count();
    if (seconds < 120) return fmt::format("{} s", seconds);
    const std::int64_t minutes = (seconds + 30) / 60;
    return minutes < 60 ? fmt::format("{} min", minutes) : fmt::format("{} h {} min", minutes / 60, minutes % 60);
}

StatusLine::StatusLine() : on_terminal_(isatty(STDERR_FILENO) != 0) {}

void StatusLine::show(const std::string& text) {
    if (!on_terminal_) return;
    std::size_t size = std::min(text.size(), terminal_width() - 1);
    const auto is_inside_letter = [&] { return (static_cast<unsigned char>(text[size]) & 0xc0U) == 0x80U; };
    while (size > 0 && is_inside_letter()) --size;
    std::fputs((erase_line + text.substr(0, size)).c_str(), stderr);
    drawn_ = true;
}

void StatusLine::erase() {
    if (std::exchange(drawn_, false)) std::fputs(erase_line, stderr);
}

void StatusLine::keep() {
    if (std::exchange(drawn_, false)) std::fputs("\n", stderr);
}

void JobProgress::show(std::string_view text) {
    const Instant now = std::chrono::steady_clock::now();
    if (now < due_) return;
    due_ = now + (line_.on_terminal() ? 100ms : 30s);
    if (line_.on_terminal()) return line_.show(printable(text));
    std::ignore = config::write_all(STDERR_FILENO, printable(text) + '\n', "standard error");
}

bool Failures::note(const Result<>& result) {
    if (result || hopeless_) return !hopeless_;
    failed_ = true;
    for (const Errc code : {Errc::timed_out, Errc::outcome_unknown, Errc::unavailable, Errc::no_space, Errc::closed}) {
        hopeless_ = hopeless_ || result.error().code == code;
    }
    // Left for the end, so that an interrupt or a closed pipe ends the program silently first.
    if (hopeless_) {
        last_words_ = result.error();
    } else {
        complain(result.error().message);
    }
    return !hopeless_;
}

Result<> Failures::outcome() const {
    if (failed_) return std::unexpected(last_words_);
    return {};
}

}  // namespace gabion::cli
