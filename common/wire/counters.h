#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "common/base/result.h"
#include "common/base/units.h"
#include "common/wire/fields.h"

// What a disk counts about its own work.
namespace gabion {

/// How long requests took, in buckets whose bounds double: from 32 µs to about 8 s, and one for the rest.
struct Latencies {
    static constexpr std::size_t bucket_count = 20;
    static constexpr Duration first_bound = 32us;

    /// A bucket holds what took less than this, and is not in an earlier one. The last holds whatever is longer, too.
    static constexpr Duration bound_of(std::size_t bucket) { return first_bound * (std::int64_t{1} << bucket); }

    std::array<std::uint64_t, bucket_count> buckets{};
    std::uint64_t total_nanoseconds = 0;

    void add(Duration taken) {
        const std::size_t bucket = std::bit_width(static_cast<std::uint64_t>(taken / first_bound));
        ++buckets[std::min(bucket, bucket_count - 1)];
        total_nanoseconds += taken.count();
    }

    [[nodiscard]] std::uint64_t count() const;

    /// The time within which that part of the requests, from 0 to 1, ended. Zero if there were none.
    [[nodiscard]] Duration quantile(double part) const;

    template <class Archive>
    void serialize(Archive& archive) {
        for (std::uint64_t& bucket : buckets) archive(bucket);
        archive(total_nanoseconds);
    }
};

/// Clients' requests of one kind. A write counts at its primary alone, so sums over disks are what clients did.
struct Traffic {
    std::uint64_t operations = 0;  ///< That succeeded.
    std::uint64_t bytes = 0;
    std::uint64_t errors = 0;  ///< Not those that only tell the client to look the chunk up again.
    Latencies latencies;       ///< Of the operations, but for reads that waited for the chunk to grow.

    void count(std::uint64_t size) {
        ++operations;
        bytes += size;
    }
    void count(const Error& error) { errors += error.code == Errc::stale ? 0 : 1; }

    GABION_FIELDS(operations, bytes, errors, latencies)
};

/// Each number only grows, from zero when the disk's server started.
struct DiskCounters {
    WallTime started;
    Traffic reads;
    Traffic writes;
    std::uint64_t stored_bytes = 0;      ///< Of mutations, as primary or not.
    std::uint64_t repair_bytes = 0;      ///< Copied to this disk for repair, draining or balance.
    std::uint64_t io_errors = 0;         ///< Reads, writes and syncs that the device failed.
    std::uint64_t damaged_replicas = 0;  ///< How many have been found.

    GABION_FIELDS(started, reads, writes, stored_bytes, repair_bytes, io_errors, damaged_replicas)
};

}  // namespace gabion
