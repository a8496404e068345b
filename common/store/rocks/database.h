#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include "common/runtime/disk.h"
#include "common/runtime/real/descriptor.h"
#include "common/store/store.h"

namespace rocksdb {
class DB;
class Snapshot;
}  // namespace rocksdb

namespace gabion {

/// Whether a read may wait for the disk. One that may not fails with Errc::timed_out where it would have to.
enum class Reach : std::uint8_t { memory, disk };

/// One open RocksDB, with blocking calls in our own terms. Thread-safe.
class Database {
public:
    using Snapshot = std::shared_ptr<const rocksdb::Snapshot>;

    static Result<std::shared_ptr<Database>> open(const std::filesystem::path& folder, Opening opening);

    Database(std::filesystem::path folder, Descriptor lock, std::unique_ptr<rocksdb::DB> rocks);
    ~Database();

    Result<std::optional<std::string>> get(const std::string& key, Reach reach);
    Result<std::vector<KeyValue>> scan(const KeyRange& range, std::size_t limit, Reach reach,
                                       const Snapshot& snapshot = {});

    /// Never waits for the disk. Yields false, with nothing written, while flushing is too far behind.
    /// One caller at a time.
    Result<bool> try_write(const StoreBatch& batch);

    Result<> flush();

    /// Must be destroyed before the database.
    Snapshot snapshot();

    /// Says that this is about to be destroyed, so that `open` waits for that instead of finding the folder in use.
    void announce_close();

private:
    std::filesystem::path folder_;
    Descriptor lock_;
    std::unique_ptr<rocksdb::DB> rocks_;
};

}  // namespace gabion
