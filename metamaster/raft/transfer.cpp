#include "metamaster/raft/transfer.h"

namespace gabion::master {
namespace {

constexpr std::size_t page_rows = 2048;
constexpr std::size_t page_bytes = 1 * MiB;
constexpr Duration page_timeout = 5s;

}  // namespace

Task<Result<CheckpointPage>> CheckpointSource::read(ReadCheckpoint request) {
    if (request.first_key.empty() && !transfers_.contains(request.transfer)) {
        transfers_[request.transfer] =
            std::make_shared<Transfer>(storage_.store().checkpoint(), storage_.state_space());
        tasks_.spawn(forget_when_idle(request.transfer));
    }
    if (!transfers_.contains(request.transfer)) co_return fail(Errc::stale, "the checkpoint is no longer kept");
    const std::shared_ptr<Transfer> transfer = transfers_.at(request.transfer);
    transfer->last_used = loop_.now();

    const KeyRange range{transfer->space + request.first_key, keys_under(transfer->space).end};
    std::vector<KeyValue> rows = CO_TRY(co_await transfer->checkpoint->scan(range, page_rows));
    CheckpointPage page;
    for (std::size_t bytes = 0; KeyValue & row : rows) {
        if (bytes > page_bytes) break;
        bytes += row.key.size() + row.value.size();
        page.rows.emplace(row.key.substr(transfer->space.size()), std::move(row.value));
    }
    co_return page;
}

Task<> CheckpointSource::forget_when_idle(std::uint64_t id) {
    const Instant& last_used = transfers_.at(id)->last_used;
    while (loop_.now() < last_used + (2 * page_timeout)) co_await sleep_until(last_used + (2 * page_timeout));
    transfers_.erase(id);
}

Task<Result<>> fetch_checkpoint(Env env, RaftStorage& storage, std::shared_ptr<Channel> source) {
    const std::string space = storage.spare_space();
    CO_TRY(co_await storage.store().write({.erased_ranges = {keys_under(space)}}));
    for (ReadCheckpoint request{.transfer = env.random.next()};;) {
        CheckpointPage page = CO_TRY(co_await source->call(request, env.loop.after(page_timeout)));
        if (page.rows.empty()) co_return {};
        request.first_key = page.rows.rbegin()->first + '\0';
        StoreBatch batch;
        for (auto& [key, value] : page.rows) batch.changes.emplace(space + key, std::move(value));
        CO_TRY(co_await storage.store().write(std::move(batch)));
    }
}

}  // namespace gabion::master
