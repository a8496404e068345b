#include "cli/monitor/board.h"

#include <algorithm>

namespace gabion::cli {

Board::Board(Loop& loop, Log log, std::vector<Unit> units) : loop_(loop), log_(std::move(log)), tasks_(loop) {
    entries_.reserve(units.size());
    for (Unit& unit : units) entries_.push_back({std::move(unit)});
    tasks_.spawn(log_stuck_units());
}

void Board::report(std::size_t unit, Vitals vitals) {
    Entry& entry = entries_.at(unit);
    if (std::exchange(entry.logged_stuck, false)) log_.info("{} is running again", entry.unit.name);
    entry.vitals = std::move(vitals);
    entry.heard = loop_.now();
    reported_.notify();
}

Task<> Board::await_news() {
    const auto is_old = [asked = loop_.now()](const Entry& entry) { return entry.heard && *entry.heard < asked; };
    co_await reported_.until([&] { return std::ranges::none_of(entries_, is_old); }, loop_.after(2 * report_period));
}

void Board::report_failure(std::size_t unit, const Error& error) {
    Entry& entry = entries_.at(unit);
    entry.vitals.trouble = "out of service: " + error.message;
    entry.heard.reset();
}

std::string Board::troubles() const {
    std::string text;
    for (const Entry& entry : entries_) {
        const std::string trouble = trouble_of(entry);
        if (!trouble.empty()) text += fmt::format("{}: {}\n", entry.unit.name, printable(trouble));
    }
    return text;
}

bool Board::leading() const {
    return std::ranges::any_of(entries_,
                               [this](const Entry& entry) { return entry.vitals.leading && !is_stuck(entry); });
}

std::vector<Reading> Board::readings() const {
    std::vector<Reading> all;
    for (const Entry& entry : entries_) {
        all.push_back(Reading::gauge("gabion_healthy", "1 if this master or disk can do its work, as /health tells.",
                                     trouble_of(entry).empty(), entry.unit.labels));
        if (is_stuck(entry)) continue;
        for (Reading reading : entry.vitals.readings) {
            reading.labels.insert(reading.labels.begin(), entry.unit.labels.begin(), entry.unit.labels.end());
            all.push_back(std::move(reading));
        }
    }
    return all;
}

bool Board::is_stuck(const Entry& entry) const { return entry.heard && loop_.now() > *entry.heard + longest_silence; }

std::string Board::trouble_of(const Entry& entry) const {
    if (!is_stuck(entry)) return entry.vitals.trouble;
    return fmt::format("its event loop has been stuck for {} s", (loop_.now() - *entry.heard) / 1s);
}

Task<> Board::log_stuck_units() {
    for (;; co_await sleep_until(loop_.after(1s))) {
        for (Entry& entry : entries_) {
            if (is_stuck(entry) && !std::exchange(entry.logged_stuck, true)) {
                log_.warning("{}: {}", entry.unit.name, trouble_of(entry));
            }
        }
    }
}

}  // namespace gabion::cli
