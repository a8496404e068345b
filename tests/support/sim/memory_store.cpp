#include "tests/support/sim/memory_store.h"

#include "common/base/checksum.h"
#include "tests/support/sim/process.h"

namespace gabion::sim {
namespace {

constexpr std::uint64_t cold_odds = 16;
constexpr std::uint64_t stall_odds = 32;

using Entries = std::map<std::string, std::string>;

std::vector<KeyValue> scan_entries(const Entries& entries, const KeyRange& range, std::size_t limit) {
    std::vector<KeyValue> found;
    for (auto entry = entries.lower_bound(range.begin);
         entry != entries.end() && entry->first < range.end && found.size() < limit; ++entry) {
        found.push_back({entry->first, entry->second});
    }
    return found;
}

Task<Result<>> wait_for(Device& device, std::string_view verb) {
    CO_TRY(co_await device.perform([](bool /*cut_short*/) { return Result<>(); }));
    device.record({.verb = verb, .subject = "store"});
    co_return {};
}

class MemoryCheckpoint final : public Checkpoint {
public:
    MemoryCheckpoint(Device& device, Entries entries) : device_(device), entries_(std::move(entries)) {}

    Task<Result<std::vector<KeyValue>>> scan(KeyRange range, std::size_t limit) override {
        CO_TRY(co_await wait_for(device_, "scan"));
        co_return scan_entries(entries_, range, limit);
    }

private:
    Device& device_;
    Entries entries_;
};

}  // namespace

MemoryStore::MemoryStore(Device& device, std::shared_ptr<StoreImage> image)
    : device_(device), image_(std::move(image)), salt_(device.dice().roll()) {
    image_->open = true;
}

MemoryStore::~MemoryStore() {
    for (const std::size_t kept = device_.dice().prefix(unflushed_.size()); unflushed_.size() > kept;) {
        apply({.changes = std::move(unflushed_.back())});
        unflushed_.pop_back();
    }
    image_->open = false;
}

bool MemoryStore::is_cold(const std::string& key) const {
    return scatter(salt_ + crc32c(bytes_of(key))) % cold_odds == 0 && !warmed_.contains(key);
}

std::optional<std::string> MemoryStore::get(const std::string& key) {
    if (is_cold(key)) throw ColdRead{{key, ""}};
    const auto found = image_->entries.find(key);
    if (found == image_->entries.end()) return std::nullopt;
    return found->second;
}

std::vector<KeyValue> MemoryStore::scan(const KeyRange& range, std::size_t limit) {
    if (range.begin < range.end && is_cold(range.begin)) throw ColdRead{range, limit};
    return scan_entries(image_->entries, range, limit);
}

Task<Result<>> MemoryStore::warm(ColdRead miss) {
    last_warmed_ = never;
    Result<> outcome = co_await wait_for(device_, "warm");
    last_warmed_ = device_.process().loop().now();
    if (outcome) warmed_.insert(std::move(miss.range.begin));
    co_return outcome;
}

void MemoryStore::evict_now_and_then() {
    // Never while a reader is retrying, which must get through.
    if (last_warmed_ > device_.process().loop().now() - 100ms || !device_.dice().one_in(8)) return;
    salt_ = device_.dice().roll();
    warmed_.clear();
}

MemoryStore::Undo MemoryStore::apply(StoreBatch batch) {
    Entries& entries = image_->entries;
    Undo undo;
    for (const KeyRange& range : batch.erased_ranges) {
        device_.record({.verb = "erase", .subject = range.begin, .head = bytes_of(range.end)});
        for (auto entry = entries.lower_bound(range.begin); entry != entries.end() && entry->first < range.end;) {
            undo.emplace(entry->first, std::move(entry->second));
            entry = entries.erase(entry);
        }
    }
    for (auto& [key, value] : batch.changes) {
        device_.record({.verb = value ? "put" : "erase",
                        .subject = "store",
                        .head = bytes_of(key),
                        .data = value ? bytes_of(*value) : ByteView()});
        auto old = entries.extract(key);
        undo.emplace(key, old ? std::optional(std::move(old.mapped())) : std::nullopt);
        if (value) entries.emplace(key, std::move(*value));
    }
    return undo;
}

Task<Result<>> MemoryStore::write(StoreBatch batch) {
    if (device_.dice().one_in(stall_odds)) CO_TRY(co_await wait_for(device_, "stall"));
    unflushed_.push_back(apply(std::move(batch)));
    ++batches_;
    evict_now_and_then();
    co_return {};
}

Task<Result<>> MemoryStore::flush() {
    const std::uint64_t covered = batches_;
    CO_TRY(co_await wait_for(device_, "flush"));
    while (unflushed_.size() > batches_ - covered) unflushed_.pop_front();
    co_return {};
}

std::unique_ptr<Checkpoint> MemoryStore::checkpoint() {
    return std::make_unique<MemoryCheckpoint>(device_, image_->entries);
}

}  // namespace gabion::sim
