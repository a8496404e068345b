#include "cli/copy/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace gabion::cli {
namespace {

constexpr Duration redraw_period = 100ms;
constexpr std::size_t bar_width = 20;
constexpr const char* erase_line = "\r\x1b[K";

std::size_t terminal_width() {
    winsize size{};
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Progress::Progress() : on_terminal_(isatty(STDERR_FILENO) != 0), started_(std::chrono::steady_clock::now()) {}

Progress::~Progress() {
    if (!drawn_) return;
    draw(std::chrono::steady_clock::now());
    std::fputs("\n", stderr);
}

void Progress::expect_file(std::uint64_t size) {
    const std::lock_guard lock(mutex_);
    ++total_files_;
    total_bytes_ += size;
}

void Progress::copied(std::uint64_t bytes, std::uint64_t files) {
    if (!on_terminal_) return;
    const std::lock_guard lock(mutex_);
    bytes_ += bytes;
    files_ += files;
    if (const Instant now = std::chrono::steady_clock::now(); now >= next_draw_) draw(now);
}

bool Progress::note(const Result<>& result) {
    const std::lock_guard lock(mutex_);
    if (!result) erase();
    return failures_.note(result);
}

void Progress::draw(Instant now) {
    const double seconds = std::chrono::duration<double>(now - started_).count();
    std::string line = fmt::format("{}, {}/s, {} of {} files", rough_size(bytes_),
                                   rough_size(static_cast<std::uint64_t>(static_cast<double>(bytes_) / seconds)),
                                   files_, total_files_);
    // The size of a pipe is not known beforehand.
    if (total_bytes_ > 0) {
        const std::uint64_t percent = std::min(bytes_, total_bytes_) * 100 / total_bytes_;
        line = fmt::format("[{:{}}] {:3}%  {}", std::string(percent * bar_width / 100, '='), bar_width, percent, line);
    }
    std::fputs((erase_line + line.substr(0, terminal_width() - 1)).c_str(), stderr);
    drawn_ = true;
    next_draw_ = now + redraw_period;
}

void Progress::erase() {
    if (std::exchange(drawn_, false)) std::fputs(erase_line, stderr);
}

}  // namespace gabion::cli
