#include "cli/copy/progress.h"

#include <algorithm>

namespace gabion::cli {
namespace {

constexpr Duration redraw_period = 100ms;
constexpr std::size_t bar_width = 20;

}  // namespace

Progress::Progress() : started_(std::chrono::steady_clock::now()) {}

Progress::~Progress() {
    if (!line_.drawn()) return;
    draw(std::chrono::steady_clock::now());
    line_.keep();
}

void Progress::expect_file(std::uint64_t size) {
    const std::lock_guard lock(mutex_);
    ++total_files_;
    total_bytes_ += size;
}

void Progress::copied(std::uint64_t bytes, std::uint64_t files) {
    if (!line_.on_terminal()) return;
    const std::lock_guard lock(mutex_);
    bytes_ += bytes;
    files_ += files;
    if (const Instant now = std::chrono::steady_clock::now(); now >= next_draw_) draw(now);
}

bool Progress::note(const Result<>& result) {
    const std::lock_guard lock(mutex_);
    if (!result) line_.erase();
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
    line_.show(line);
    next_draw_ = now + redraw_period;
}

}  // namespace gabion::cli
