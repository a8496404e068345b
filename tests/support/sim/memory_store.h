#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/store/store.h"
#include "tests/support/sim/device.h"

namespace gabion::sim {

/// What a MemoryStore leaves on its disk.
struct StoreImage {
    std::map<std::string, std::string> entries;
    bool open = false;
};

/// The Store that SimDisk::open_store gives: an ordered map with all the bad habits that the contract allows.
/// Destroying it is a crash, which keeps a random prefix of the unflushed batches. It takes no room on its disk, but
/// shares the disk's latency, errors and hangs.
class MemoryStore final : public Store {
public:
    MemoryStore(Device& device, std::shared_ptr<StoreImage> image);
    ~MemoryStore() override;

    std::optional<std::string> get(const std::string& key) override;
    std::vector<KeyValue> scan(const KeyRange& range, std::size_t limit) override;
    Task<Result<>> warm(ColdRead miss) override;
    Task<Result<>> write(StoreBatch batch) override;
    Task<Result<>> flush() override;
    std::unique_ptr<Checkpoint> checkpoint() override;

private:
    /// The keys that one batch changed, with the values they had before it.
    using Undo = std::map<std::string, std::optional<std::string>>;

    [[nodiscard]] bool is_cold(const std::string& key) const;
    void evict_now_and_then();
    Undo apply(StoreBatch batch);

    Device& device_;
    std::shared_ptr<StoreImage> image_;
    std::deque<Undo> unflushed_;
    std::uint64_t batches_ = 0;

    // A key is cold if its hash with the salt says so, until it is warmed. An eviction draws a new salt.
    std::uint64_t salt_;
    std::set<std::string> warmed_;
    Instant last_warmed_;
};

}  // namespace gabion::sim
