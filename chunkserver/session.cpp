#include "chunkserver/session.h"

namespace gabion::chunk {
namespace {

constexpr int beats_per_lease = 8;
constexpr Duration retry_pause = 100ms;
constexpr Duration patience = 10s;
constexpr Duration space_period = 500ms;

/// Deletion is paced, so that a bug or a slip leaves time to stop the servers, and does not swamp the disk.
constexpr Duration drop_period = 10ms;
constexpr std::size_t drops_per_period = 8;
constexpr Duration drop_time_per_mib = 1ms;

}  // namespace

Session::Session(DiskContext& context, Catalog& catalog, Authority& authority, Primaries& primaries,
                 MasterLink& masters, DiskIdentity identity, std::uint64_t capacity)
    : context_(context),
      catalog_(catalog),
      authority_(authority),
      primaries_(primaries),
      masters_(masters),
      identity_(std::move(identity)),
      capacity_(capacity),
      lease_length_(context.tuning.disk_lease),
      tasks_(context.env.loop) {
    tasks_.spawn(run());
    tasks_.spawn(drop_ordered());
}

DiskLoad Session::load() const {
    DiskLoad load{.total_bytes = total_bytes_,
                  .free_bytes = context_.is_full() ? 0 : context_.limit_bytes - context_.used_bytes,
                  .used_bytes = context_.used_bytes,
                  .replicas = catalog_.size(),
                  .counters = context_.counters,
                  .version = std::string(context_.env.version)};
    load.counters.io_errors = context_.disk.io_errors();
    return load;
}

Task<> Session::run() {
    Loop& loop = context_.env.loop;
    co_await measure_space();
    tasks_.spawn(keep_measuring_space());
    for (std::optional<Errc> reported;; co_await sleep_until(loop.after(retry_pause))) {
        // A disk that hangs must fall silent, or the masters would go on waiting for it.
        if (context_.disk.is_hung(lease_length_)) continue;
        const std::uint64_t session = context_.env.random.next();
        Result<> state = co_await register_replicas(session);
        while (state) {
            const Instant next = loop.after(lease_length_ / beats_per_lease);
            state = co_await beat(session);
            if (!state) break;
            if (std::exchange(reported, std::nullopt))
                context_.env.log.info("{} is back in the cluster", context_.disk.path());
            co_await sleep_until(next);
        }
        const Errc code = state.error().code;
        if (code != Errc::not_leader && code != Errc::stale && std::exchange(reported, code) != code) {
            context_.env.log.warning("{} is out of the cluster: {}", context_.disk.path(), state.error().message);
        }
    }
}

Task<Result<>> Session::register_replicas(std::uint64_t session) {
    const std::uint64_t suspensions = authority_.suspensions();
    context_.news.clear();
    for (RegisterDisk page{identity_, session}; !page.last_page;) {
        const std::vector<ChunkId> chunks = catalog_.list(page.first, RegisterDisk::page_size);
        page.replicas = reports_on(chunks);
        page.last_page = chunks.size() < RegisterDisk::page_size;
        page.founding = catalog_.founding();
        const Orders orders = CO_TRY(co_await masters_.call_once(page, context_.env.loop.after(patience)));
        obey(orders.drops);
        if (page.founding == 0) CO_TRY(co_await catalog_.set_founding(orders.founding));
        if (!chunks.empty()) page.first = ChunkId{raw(chunks.back()) + 1};
    }
    authority_.resume_up_to(suspensions);
    co_return {};
}

Task<Result<>> Session::beat(std::uint64_t session) {
    if (context_.disk.is_hung(lease_length_)) {
        context_.env.log.probe("hung disk fell silent");
        co_return fail(Errc::io_error, "the disk has stopped answering");
    }
    const Heartbeat beat{identity_.id, session, authority_.roster_generation(), load(), take_news()};
    const Instant asked = context_.env.loop.now();
    DiskLease lease = CO_TRY(co_await masters_.call_once(beat, asked + patience));
    obey(lease.drops);
    lease_length_ = lease.length;
    authority_.renew(asked, std::move(lease));
    co_return {};
}

std::vector<ReplicaReport> Session::take_news() {
    for (const auto& [chunk, primary] : primaries_) {
        if (primary->is_idle()) context_.news.insert(chunk);
    }
    std::vector<ChunkId> chunks;
    while (!context_.news.empty() && chunks.size() < RegisterDisk::page_size) {
        chunks.push_back(context_.news.extract(context_.news.begin()).value());
    }
    return reports_on(chunks);
}

std::vector<ReplicaReport> Session::reports_on(const std::vector<ChunkId>& chunks) const {
    std::vector<ReplicaReport> reports;
    for (const ChunkId chunk : chunks) {
        const std::optional<ReplicaSummary> summary = catalog_.summary_of(chunk);
        ReplicaReport& report = reports.emplace_back(chunk, summary ? summary->version : 0, ReplicaCondition::resting);
        if (!summary) {
            report.condition = ReplicaCondition::gone;
        } else if (summary->damaged) {
            report.condition = ReplicaCondition::damaged;
        } else if (const auto primary = primaries_.find(chunk); primary != primaries_.end()) {
            report.condition = primary->second->is_idle() ? ReplicaCondition::idle : ReplicaCondition::leading;
        }
    }
    return reports;
}

// The replica is out of use from this moment, however long its deletion takes.
void Session::obey(const std::vector<DropOrder>& orders) {
    for (const DropOrder& order : orders) {
        const std::optional<ReplicaSummary> summary = catalog_.summary_of(order.chunk);
        if (!summary || summary->version > order.version) continue;
        authority_.suspend(order.chunk);
        if (const auto primary = primaries_.extract(order.chunk))
            primary.mapped()->resign("its replica is being dropped");
        drops_.push_back(order);
    }
    ordered_.notify();
}

Task<> Session::drop_ordered() {
    for (;;) {
        while (drops_.empty()) co_await ordered_.wait();
        const Instant began = context_.env.loop.now();
        std::uint64_t bytes = 0;
        std::vector<ChunkId> chunks;
        std::vector<Task<Result<>>> work;
        for (; !drops_.empty() && work.size() < drops_per_period; drops_.pop_front()) {
            chunks.push_back(drops_.front().chunk);
            bytes += catalog_.summary_of(chunks.back()).value_or(ReplicaSummary{}).used_bytes;
            work.push_back(catalog_.drop(drops_.front().chunk, drops_.front().version));
        }
        co_await all_of(context_.env.loop, std::move(work));
        for (const ChunkId chunk : chunks) {
            if (catalog_.summary_of(chunk)) continue;
            authority_.resume(chunk);
            context_.news.insert(chunk);
        }
        co_await sleep_until(began + std::max<Duration>(drop_period, drop_time_per_mib * (bytes / MiB)));
    }
}

Task<> Session::measure_space() {
    const std::uint64_t used_before = context_.used_bytes;
    const Result<DiskSpace> space = co_await context_.disk.space();
    if (!space) co_return context_.disk.give_up(space.error());
    // Held back for mutations that are already on their way, for checkpoints, and so for restarting and deleting.
    const std::uint64_t reserve = 4 * context_.journal.size();
    const std::uint64_t spare = space->free_bytes - std::min(space->free_bytes, reserve);
    const std::uint64_t limit = spare == 0 ? 0 : std::min(used_before, context_.used_bytes) + spare;
    context_.limit_bytes = capacity_ == 0 ? limit : std::min(limit, capacity_);
    total_bytes_ = capacity_ == 0 ? space->total_bytes : std::min(space->total_bytes, capacity_);
}

Task<> Session::keep_measuring_space() {
    for (;;) {
        co_await sleep_until(context_.env.loop.after(space_period));
        co_await measure_space();
    }
}

}  // namespace gabion::chunk
