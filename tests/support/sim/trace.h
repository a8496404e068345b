#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "common/base/buffer.h"
#include "common/base/units.h"

namespace gabion::sim {

enum class Verbosity : std::uint8_t {
    quiet,
    log,  ///< Log lines, crashes and injected faults.
    all,  ///< Also every probe, delivery and disk operation.
};

/// What GABION_SIM_TRACE asks for: "log" or "all". Quiet if it is not set.
Verbosity verbosity_from_environment();

/// How often each probe was reached.
using Probes = std::map<std::string, std::uint64_t, std::less<>>;

/// A hash of all that happens in a world, which two runs of a seed must agree on. Printing does not change it.
class Trace {
public:
    /// One delivery or disk operation.
    struct Step {
        std::string_view verb;
        std::string_view subject;
        std::uint64_t number = 0;  ///< A file offset, or a connection's serial number.
        ByteView head;
        ByteView data;
    };

    Trace(const Duration& now, Verbosity verbosity) : now_(now), verbosity_(verbosity) {}

    void say(std::string_view who, std::string_view line, Verbosity shown_at = Verbosity::log);
    void record(std::string_view who, const Step& step);
    void probe(std::string_view who, std::string_view name);

    /// Has `watcher` told of each probe and line, in place of the last one. It runs inside the speaker's turn.
    void watch(std::function<void(std::string_view who, std::string_view words)> watcher) {
        watcher_ = std::move(watcher);
    }

    [[nodiscard]] std::uint64_t hash() const { return hash_; }
    [[nodiscard]] const Probes& probes() const { return probes_; }
    [[nodiscard]] std::uint64_t reached(std::string_view probe) const;

private:
    void absorb(std::uint64_t value);
    void absorb(ByteView bytes);
    void print(std::string_view who, std::string_view line) const;

    const Duration& now_;
    Verbosity verbosity_;
    std::uint64_t hash_ = 0;
    Probes probes_;
    std::function<void(std::string_view, std::string_view)> watcher_;
};

/// A world's time as traces and failure messages show it.
std::string seconds_text(Duration time);

}  // namespace gabion::sim
