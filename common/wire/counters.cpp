#include "common/wire/counters.h"

#include <numeric>

namespace gabion {

std::uint64_t Latencies::count() const { return std::reduce(buckets.begin(), buckets.end()); }

// Within a bucket, the requests are taken to be spread evenly.
Duration Latencies::quantile(double part) const {
    double rank = part * static_cast<double>(count());
    for (std::size_t bucket = 0; bucket < bucket_count; ++bucket) {
        const auto inside = static_cast<double>(buckets[bucket]);
        if (inside > 0 && rank <= inside) {
            const Duration low = bucket == 0 ? 0ns : bound_of(bucket - 1);
            return low + std::chrono::duration_cast<Duration>((bound_of(bucket) - low) * (rank / inside));
        }
        rank -= inside;
    }
    return {};
}

}  // namespace gabion
