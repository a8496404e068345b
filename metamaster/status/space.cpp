#include "metamaster/status/space.h"

#include <algorithm>

namespace gabion::master {
namespace {

using Sizes = std::map<std::string_view, std::uint64_t>;

/// How much can be stored in `copies` copies, no two in one place. One large place cannot make up for small ones.
std::uint64_t spread_over(const Sizes& places, std::uint64_t copies) {
    std::vector<std::uint64_t> sizes;
    std::uint64_t rest = 0;
    for (const auto& [name, size] : places) rest += sizes.emplace_back(size);
    std::ranges::sort(sizes, std::greater());
    copies = std::clamp<std::uint64_t>(sizes.size(), 1, copies);
    std::uint64_t best = rest / copies;
    for (std::uint64_t largest = 1; largest < copies; ++largest)
        best = std::min(best, (rest -= sizes[largest - 1]) / (copies - largest));
    return best;
}

struct Room {
    Sizes by_server;
    Sizes by_host;

    void add(const DiskIdentity& place, std::uint64_t bytes) {
        by_server[place.server] += bytes;
        by_host[place.host] += bytes;
    }

    /// Each copy needs a server of its own, and two of them need two hosts if there are several.
    [[nodiscard]] std::uint64_t usable(std::uint64_t copies) const {
        return std::min(spread_over(by_server, copies), spread_over(by_host, std::min<std::uint64_t>(copies, 2)));
    }
};

}  // namespace

Space usable_space(const Disks& disks, const Placement& placement, std::uint64_t copies) {
    Room total;
    Room free;
    for (const auto& [id, disk] : disks.all()) {
        if (!disks.is_up(id) || disk.record.is_leaving()) continue;
        total.add(disk.record.identity, disk.load.total_bytes);
        free.add(disk.record.identity, placement.has_room(disk) ? disk.load.free_bytes : 0);
    }
    return {total.usable(copies), free.usable(copies)};
}

}  // namespace gabion::master
