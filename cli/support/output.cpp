#include "cli/support/output.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>

#include "common/base/log.h"
#include "common/config/text_file.h"

namespace gabion::cli {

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
