#include "tests/support/sim/trace.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <stdexcept>

#include "common/base/checksum.h"
#include "common/base/log.h"
#include "tests/support/sim/dice.h"

namespace gabion::sim {

Verbosity verbosity_from_environment() {
    const char* setting = std::getenv("GABION_SIM_TRACE");  // NOLINT(concurrency-mt-unsafe)
    if (setting == nullptr) return Verbosity::quiet;
    if (std::string_view(setting) == "log") return Verbosity::log;
    if (std::string_view(setting) == "all") return Verbosity::all;
    throw std::invalid_argument(fmt::format("GABION_SIM_TRACE is '{}', but must be 'log' or 'all'", setting));
}

std::string seconds_text(Duration time) { return fmt::format("{}.{:06}", time / 1s, time % 1s / 1us); }

void Trace::say(std::string_view who, std::string_view line, Verbosity shown_at) {
    absorb(now_.count());
    absorb(bytes_of(who));
    absorb(bytes_of(line));
    if (verbosity_ >= shown_at) print(who, line);
    if (watcher_) watcher_(who, line);
}

void Trace::record(std::string_view who, const Step& step) {
    absorb(now_.count());
    absorb(step.number);
    for (const ByteView bytes : {bytes_of(who), bytes_of(step.verb), bytes_of(step.subject), step.head, step.data}) {
        absorb(bytes);
    }
    if (verbosity_ != Verbosity::all) return;
    std::string line = fmt::format("{} {} @{}", step.verb, step.subject, step.number);
    if (!step.data.empty()) line += fmt::format(" data {} crc {:08x}", step.data.size(), crc32c(step.data));
    if (!step.head.empty()) {
        line += fmt::format(" head {} crc {:08x} ", step.head.size(), crc32c(step.head));
        for (const std::byte byte : step.head.first(std::min<std::size_t>(step.head.size(), 24))) {
            line += fmt::format("{:02x}", std::to_integer<unsigned>(byte));
        }
    }
    print(who, line);
}

void Trace::probe(std::string_view who, std::string_view name) {
    ++probes_[std::string(name)];
    record(who, {.verb = "probe", .subject = name});
    if (watcher_) watcher_(who, name);
}

std::uint64_t Trace::reached(std::string_view probe) const {
    const auto found = probes_.find(probe);
    return found == probes_.end() ? 0 : found->second;
}

void Trace::absorb(std::uint64_t value) { hash_ = scatter(hash_ + 1) ^ value; }

void Trace::absorb(ByteView bytes) { absorb(bytes.empty() ? 0 : (bytes.size() << 32U) | crc32c(bytes)); }

void Trace::print(std::string_view who, std::string_view line) const {
    fmt::print(stderr, "{:>11} {:<10} {}\n", seconds_text(now_), who, printable(line));
}

}  // namespace gabion::sim
