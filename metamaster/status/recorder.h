#pragma once

#include "metamaster/status/census.h"

namespace gabion::master {

/// Turns the counters in disks' heartbeats into rates, and into a history of bounded length.
class Recorder {
public:
    struct Rates {
        std::uint64_t read = 0;  ///< Bytes a second.
        std::uint64_t written = 0;
    };

    Recorder(Loop& loop, const Tuning& tuning, Disks& disks, const Placement& placement, const Repair& repair,
             Census& census);

    Task<Result<History>> history(GetHistory request);

    /// Over the last sample.
    [[nodiscard]] Rates rates() const;
    [[nodiscard]] Rates rates_of(DiskId disk) const;

    /// Fills in the two rates, over the last few samples.
    void measure(RepairProgress& progress) const;

private:
    /// Work that is being added up for a sample.
    struct Stretch {
        Duration length{};
        DiskCounters work;
        std::uint64_t repaired = 0;
    };

    struct Watched {
        DiskCounters seen;
        Rates rates;
    };

    Task<> run();
    Stretch collect(Duration length);
    void record(std::deque<Sample>& samples, const Stretch& stretch, std::uint64_t chunks_to_repair) const;

    Loop& loop_;
    std::uint64_t copies_;
    Disks& disks_;
    const Placement& placement_;
    const Repair& repair_;
    Census& census_;
    WallTime began_ = loop_.wall_time();
    std::map<DiskId, Watched> watched_;
    std::uint64_t repaired_ = 0;
    std::deque<Stretch> repairing_;  ///< The last few, from one in which something was repaired.
    std::deque<Sample> fine_;
    std::deque<Sample> coarse_;
    TaskGroup tasks_;
};

}  // namespace gabion::master
