#include "common/metrics/metrics.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>

namespace gabion::metrics {
namespace {

prometheus::ClientMetric convert(const Reading& reading) {
    // The serializer reads the one of these that the family's type names.
    prometheus::ClientMetric metric{
        .counter = {reading.value}, .gauge = {reading.value}, .histogram = {.sample_sum = reading.value}};
    for (const auto& [name, value] : reading.labels) metric.label.push_back({std::string(name), value});
    for (const auto& [bound, count] : reading.buckets) {
        metric.histogram.bucket.push_back({count, bound});
        metric.histogram.sample_count = count;
    }
    return metric;
}

double seconds(timeval time) { return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_usec) / 1e6); }

}  // namespace

std::string to_text(const std::vector<Reading>& readings) {
    using prometheus::MetricType;
    constexpr std::array types{MetricType::Gauge, MetricType::Counter, MetricType::Histogram};
    std::vector<prometheus::MetricFamily> families;
    for (const Reading& reading : readings) {
        auto family = std::ranges::find(families, reading.name, &prometheus::MetricFamily::name);
        if (family == families.end()) {
            family = families.insert(family, {std::string(reading.name), std::string(reading.help),
                                              types.at(std::to_underlying(reading.kind))});
        }
        family->metric.push_back(convert(reading));
    }
    return prometheus::TextSerializer().Serialize(families);
}

std::vector<Reading> read_process() {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    long mapped_pages = 0;
    long resident_pages = 0;
    std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
    return {Reading::counter("process_cpu_seconds_total", "Processor time, in user and system mode.",
                             seconds(usage.ru_utime) + seconds(usage.ru_stime)),
            Reading::gauge("process_resident_memory_bytes", "Memory in use.", resident_pages * sysconf(_SC_PAGESIZE))};
}

}  // namespace gabion::metrics
