#include "cli/support/output.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdio>
#include <cstring>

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

std::string shell_quoted(std::string_view text) {
    const auto plain = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || std::strchr("/._-", letter) != nullptr;
    };
    if (!text.empty() && std::ranges::all_of(text, plain)) return std::string(text);
    std::string quoted = "'";
    for (const char letter : text) quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
    return quoted + "'";
}

std::string rough_size(std::uint64_t bytes) {
    if (bytes < 1024) return fmt::format("{} B", bytes);
    constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double amount = static_cast<double>(bytes) / 1024;
    std::size_t unit = 0;
    for (; amount >= 1024; ++unit) amount /= 1024;
    return fmt::format("{:.1f} {}", amount, units.at(unit));
}

StatusLine::StatusLine() : on_terminal_(isatty(STDERR_FILENO) != 0) {}

void StatusLine::show(const std::string& text) {
    if (!on_terminal_) return;
    std::fputs((erase_line + text.substr(0, terminal_width() - 1)).c_str(), stderr);
    drawn_ = true;
}

void StatusLine::erase() {
    if (std::exchange(drawn_, false)) std::fputs(erase_line, stderr);
}

void StatusLine::keep() {
    if (std::exchange(drawn_, false)) std::fputs("\n", stderr);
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
