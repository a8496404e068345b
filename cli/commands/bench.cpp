#include <algorithm>
#include <bit>
#include <map>
#include <optional>
#include <random>

#include "cli/commands/client_commands.h"
#include "cli/support/output.h"
#include "cli/support/paths.h"
#include "cli/support/reports.h"

namespace gabion::cli {
namespace {

using Stopwatch = std::chrono::steady_clock;

/// Keeps each latency to eight significant bits, so that its size does not grow with the run.
class Histogram {
public:
    void add(Duration latency) {
        const auto nanoseconds = static_cast<std::uint64_t>(latency.count());
        ++counts_[round_down(nanoseconds, std::max<std::uint64_t>(std::bit_floor(nanoseconds) / 128, 1))];
        ++total_;
    }

    [[nodiscard]] double microseconds_at(std::uint64_t percentile) const {
        std::uint64_t seen = 0;
        for (const auto& [nanoseconds, count] : counts_) {
            seen += count;
            if (seen * 100 >= total_ * percentile) return static_cast<double>(nanoseconds) / 1000;
        }
        return 0;
    }

private:
    std::map<std::uint64_t, std::uint64_t> counts_;
    std::uint64_t total_ = 0;
};

/// One of the records in flight.
struct Slot {
    Result<> settle(Histogram& latencies) {
        if (pending) TRY(pending->wait());
        if (submitted) latencies.add(Stopwatch::now() - *submitted);
        *this = {};
        return {};
    }

    std::optional<PendingAppend> pending;
    std::optional<Instant> submitted;  ///< Only for the records that are sampled.
};

std::vector<std::byte> random_bytes(std::size_t size) {
    std::vector<std::byte> bytes(size);
    std::ranges::generate(bytes, [random = std::minstd_rand()]() mutable { return static_cast<std::byte>(random()); });
    return bytes;
}

Result<BenchReport> measure(const Context& context, Appender& appender, const BenchOptions& options) {
    const std::vector<std::byte> record = random_bytes(options.size);
    // The clock is read only for samples. An odd period keeps them from falling on the same places in each batch.
    const std::uint64_t sample_period = std::min(options.in_flight / 16, 64 * KiB / options.size) | 1U;
    std::vector<Slot> slots(options.in_flight);
    Histogram latencies;

    const Instant start = Stopwatch::now();
    std::uint64_t records = 0;
    for (;; ++records) {
        Slot& slot = slots[records % slots.size()];
        TRY(slot.settle(latencies));
        if (records % sample_period == 0) {
            TRY(context.interruption.check());
            const Instant now = Stopwatch::now();
            if (records > 0 && now - start >= options.length) break;
            slot.submitted = now;
        }
        slot.pending = TRY(appender.submit(record));
    }
    for (std::size_t next = 0; next < slots.size(); ++next)
        TRY(slots[(records + next) % slots.size()].settle(latencies));

    return BenchReport{.record_size = options.size,
                       .in_flight = options.in_flight,
                       .records = records,
                       .seconds = std::chrono::duration<double>(Stopwatch::now() - start).count(),
                       .median_microseconds = latencies.microseconds_at(50),
                       .p99_microseconds = latencies.microseconds_at(99)};
}

}  // namespace

Result<> bench_append(const Context& context, const BenchOptions& options) {
    const std::string path = join("/", scratch_name());
    Appender appender = TRY(context.client.appender(path));
    // The appender keeps the file alive, and so nothing is left behind however this process ends.
    TRY(context.client.remove(path));
    const BenchReport report = TRY(measure(context, appender, options));
    return print(options.json ? to_json(report) : to_text(report));
}

}  // namespace gabion::cli
