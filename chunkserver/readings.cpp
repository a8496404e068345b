#include "chunkserver/readings.h"

#include <limits>

namespace gabion::chunk {
namespace {

double seconds(Duration time) { return std::chrono::duration<double>(time).count(); }

void add_traffic(std::vector<Reading>& readings, const std::string& operation, const Traffic& traffic) {
    const Reading::Labels labels{{"operation", operation}};
    Reading latency{Reading::Kind::histogram, "gabion_disk_request_duration_seconds",
                    "How long clients' requests took. A write includes its replication.",
                    seconds(Duration(traffic.latencies.total_nanoseconds)), labels};
    for (std::uint64_t total = 0; const std::uint64_t count : traffic.latencies.buckets) {
        total += count;
        latency.buckets.emplace_back(seconds(Latencies::bound_of(latency.buckets.size())), total);
    }
    latency.buckets.back().first = std::numeric_limits<double>::infinity();
    readings.insert(
        readings.end(),
        {Reading::counter("gabion_disk_requests_total", "Clients' requests that succeeded.", traffic.operations,
                          labels),
         Reading::counter("gabion_disk_request_errors_total", "Clients' requests that failed.", traffic.errors, labels),
         Reading::counter("gabion_disk_request_bytes_total",
                          "Bytes that clients read and wrote. A write counts at its primary alone.", traffic.bytes,
                          labels),
         std::move(latency)});
}

}  // namespace

std::vector<Reading> readings_of(const DiskLoad& load) {
    const DiskCounters& counters = load.counters;
    std::vector<Reading> readings{
        Reading::gauge("gabion_disk_size_bytes", "The disk's size, or its capacity setting.", load.total_bytes),
        Reading::gauge("gabion_disk_free_bytes", "Room for more replicas.", load.free_bytes),
        Reading::gauge("gabion_disk_used_bytes", "Space that replicas take.", load.used_bytes),
        Reading::gauge("gabion_disk_replicas", "Replicas on the disk.", load.replicas),
        Reading::counter("gabion_disk_stored_bytes_total", "Bytes of clients' writes, as primary or not.",
                         counters.stored_bytes),
        Reading::counter("gabion_disk_repair_bytes_total", "Bytes copied here for repair, draining or balance.",
                         counters.repair_bytes),
        Reading::counter("gabion_disk_io_errors_total", "Reads, writes and syncs that the device failed.",
                         counters.io_errors),
        Reading::counter("gabion_disk_damaged_replicas_total", "Replicas that were found damaged.",
                         counters.damaged_replicas)};
    add_traffic(readings, "read", counters.reads);
    add_traffic(readings, "write", counters.writes);
    return readings;
}

}  // namespace gabion::chunk
