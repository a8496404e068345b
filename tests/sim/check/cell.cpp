#include "tests/sim/check/cell.h"

#include <algorithm>

namespace gabion::sim {
namespace {

/// The cell held `value` at some moment from `start` to `end`.
struct Evidence {
    std::uint64_t value = 0;
    Duration start = Duration::min();
    Duration end = Duration::min();
};

/// The last evidence of another value that lies wholly before `reading`.
Evidence last_contrary(const std::vector<Evidence>& evidence, const Cell::Reading& reading) {
    Evidence last;
    for (const Evidence& known : evidence) {
        if (known.value != reading.value && known.end < reading.call.start && known.start > last.start) last = known;
    }
    return last;
}

}  // namespace

Result<> check(Cell cell) {
    cell.assignments.push_back({.value = 0, .start = -1ns, .latest = -1ns});
    std::vector<Evidence> evidence;
    evidence.reserve(cell.assignments.size());
    for (const auto& assignment : cell.assignments)
        evidence.push_back({assignment.value, assignment.start, assignment.latest});

    std::vector<Cell::Assignment*> sources;
    for (const Cell::Reading& reading : cell.readings) {
        const Evidence contrary = last_contrary(evidence, reading);
        sources.clear();
        for (auto& source : cell.assignments) {
            if (source.value == reading.value && source.start < reading.call.end && source.latest >= contrary.start) {
                sources.push_back(&source);
            }
        }
        if (sources.empty()) {
            return violation("{} saw {}, though it was {} during {} and nothing since explains the change",
                             to_text(reading.call), reading.value, contrary.value,
                             to_text(Call{std::max(contrary.start, 0ns), std::max(contrary.end, 0ns)}));
        }
        if (std::ranges::any_of(sources, [&](const auto* source) { return source->buffered_by == reading.client; }))
            continue;
        evidence.push_back({reading.value, reading.call.start, reading.call.end});
        if (sources.size() == 1 && !sources[0]->repeats)
            sources[0]->latest = std::min(sources[0]->latest, reading.call.end);
    }
    return {};
}

}  // namespace gabion::sim
