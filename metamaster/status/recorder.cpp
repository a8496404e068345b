#include "metamaster/status/recorder.h"

#include "metamaster/status/space.h"

namespace gabion::master {
namespace {

constexpr std::size_t repair_window = 12;

std::uint64_t rate_of(std::uint64_t amount, Duration taken, Duration unit = 1s) {
    if (taken <= 0s) return 0;
    const double rate = static_cast<double>(amount) * (std::chrono::duration<double>(unit) / taken);
    // A disk may report any number.
    return static_cast<std::uint64_t>(std::min(rate, static_cast<double>(max_file_size)));
}

void add_growth(std::uint64_t& sum, std::uint64_t before, std::uint64_t after) {
    sum += after - std::min(before, after);
}

void add_growth(Traffic& sum, const Traffic& before, const Traffic& after) {
    for (const auto member : {&Traffic::operations, &Traffic::bytes, &Traffic::errors})
        add_growth(sum.*member, before.*member, after.*member);
    for (std::size_t index = 0; index < Latencies::bucket_count; ++index)
        add_growth(sum.latencies.buckets[index], before.latencies.buckets[index], after.latencies.buckets[index]);
}

void add_growth(DiskCounters& sum, const DiskCounters& before, const DiskCounters& after) {
    add_growth(sum.reads, before.reads, after.reads);
    add_growth(sum.writes, before.writes, after.writes);
    add_growth(sum.stored_bytes, before.stored_bytes, after.stored_bytes);
    add_growth(sum.repair_bytes, before.repair_bytes, after.repair_bytes);
}

}  // namespace

Recorder::Recorder(Loop& loop, const Tuning& tuning, Disks& disks, const Placement& placement, const Repair& repair,
                   Census& census)
    : loop_(loop),
      copies_(tuning.copies),
      disks_(disks),
      placement_(placement),
      repair_(repair),
      census_(census),
      tasks_(loop) {
    tasks_.spawn(run());
}

Task<> Recorder::run() {
    co_await disks_.await_settled();
    collect({});
    Stretch long_stretch;
    for (Instant last = loop_.now();;) {
        co_await sleep_until(last + GetHistory::fine_period);
        const std::uint64_t needy = (co_await census_.take()).value_or(Census::Tally{}).needy;
        const Instant now = loop_.now();
        const Stretch stretch = collect(now - std::exchange(last, now));
        record(fine_, stretch, needy);

        repairing_.push_back(stretch);
        const auto is_idle = [](const Stretch& past) { return past.repaired == 0 && past.work.repair_bytes == 0; };
        while (!repairing_.empty() && (needy == 0 || repairing_.size() > repair_window || is_idle(repairing_.front())))
            repairing_.pop_front();

        long_stretch.length += stretch.length;
        add_growth(long_stretch.work, {}, stretch.work);
        if (long_stretch.length >= GetHistory::coarse_period) record(coarse_, std::exchange(long_stretch, {}), needy);
    }
}

Recorder::Stretch Recorder::collect(Duration length) {
    Stretch stretch{.length = length, .repaired = repair_.repaired() - std::exchange(repaired_, repair_.repaired())};
    std::erase_if(watched_, [this](const auto& entry) { return !disks_.all().contains(entry.first); });
    for (const auto& [id, disk] : disks_.all()) {
        const DiskCounters& counters = disk.load.counters;
        if (!disks_.is_up(id) && !watched_.contains(id)) continue;
        // What a disk did before this leader's time belongs to no sample.
        Watched& watched =
            watched_.try_emplace(id, counters.started < began_ ? counters : DiskCounters{}).first->second;
        if (watched.seen.started != counters.started) watched.seen = {};
        DiskCounters work;
        add_growth(work, std::exchange(watched.seen, counters), counters);
        add_growth(stretch.work, {}, work);
        watched.rates = {rate_of(work.reads.bytes, length), rate_of(work.stored_bytes + work.repair_bytes, length)};
    }
    return stretch;
}

void Recorder::record(std::deque<Sample>& samples, const Stretch& stretch, std::uint64_t chunks_to_repair) const {
    const Traffic& reads = stretch.work.reads;
    const Traffic& writes = stretch.work.writes;
    const Space space = usable_space(disks_, placement_, copies_);
    if (samples.size() == History::max_samples) samples.pop_front();
    samples.push_back({.end = loop_.wall_time(),
                       .length = stretch.length,
                       .read_bytes = reads.bytes,
                       .written_bytes = writes.bytes,
                       .reads = reads.operations,
                       .writes = writes.operations,
                       .errors = reads.errors + writes.errors,
                       .read_median = reads.latencies.quantile(0.5),
                       .read_p99 = reads.latencies.quantile(0.99),
                       .write_median = writes.latencies.quantile(0.5),
                       .write_p99 = writes.latencies.quantile(0.99),
                       .repair_bytes = stretch.work.repair_bytes,
                       .total_bytes = space.total_bytes,
                       .free_bytes = space.free_bytes,
                       .chunks_to_repair = chunks_to_repair});
}

Task<Result<History>> Recorder::history(GetHistory request) {
    const std::deque<Sample>& samples = request.coarse ? coarse_ : fine_;
    co_return History{request.coarse ? GetHistory::coarse_period : GetHistory::fine_period,
                      {samples.begin(), samples.end()}};
}

Recorder::Rates Recorder::rates() const {
    if (fine_.empty()) return {};
    const Sample& last = fine_.back();
    return {rate_of(last.read_bytes, last.length), rate_of(last.written_bytes, last.length)};
}

Recorder::Rates Recorder::rates_of(DiskId disk) const {
    const auto watched = watched_.find(disk);
    return watched == watched_.end() ? Rates{} : watched->second.rates;
}

void Recorder::measure(RepairProgress& progress) const {
    Stretch sum;
    for (const Stretch& stretch : repairing_) {
        sum.length += stretch.length;
        sum.repaired += stretch.repaired;
        sum.work.repair_bytes += stretch.work.repair_bytes;
    }
    progress.chunks_per_minute = rate_of(sum.repaired, sum.length, 1min);
    progress.bytes_per_second = rate_of(sum.work.repair_bytes, sum.length);
}

}  // namespace gabion::master
