#include "common/store/rocks/database.h"

#include <rocksdb/cache.h>
#include <rocksdb/db.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/statistics.h>
#include <rocksdb/table.h>
#include <sys/file.h>

#include <condition_variable>
#include <mutex>
#include <set>

namespace gabion {
namespace {

namespace fs = std::filesystem;

/// RocksDB before 8.5.3 can step over a block that it failed to load, and still call the scan a success. So we count,
/// for each thread, the blocks that were looked for in the cache in vain and not put there afterwards.
class BlockCounter final : public rocksdb::Statistics {
public:
    static inline thread_local std::uint64_t unloaded = 0;

    BlockCounter() { set_stats_level(rocksdb::kExceptHistogramOrTimers); }

    void recordTick(std::uint32_t ticker, std::uint64_t count) override {
        if (ticker == rocksdb::BLOCK_CACHE_MISS) unloaded += count;
        if (ticker == rocksdb::BLOCK_CACHE_ADD) unloaded -= count;
    }

    void recordInHistogram(std::uint32_t /*histogram*/, std::uint64_t /*value*/) override {}
    void histogramData(std::uint32_t /*histogram*/, rocksdb::HistogramData* /*data*/) const override {}
    void setTickerCount(std::uint32_t /*ticker*/, std::uint64_t /*count*/) override {}
    [[nodiscard]] std::uint64_t getTickerCount(std::uint32_t /*ticker*/) const override { return 0; }
    std::uint64_t getAndResetTickerCount(std::uint32_t /*ticker*/) override { return 0; }
};

/// The folders whose database this process is closing.
struct Closing {
    std::mutex mutex;
    std::condition_variable shrunk;
    std::set<fs::path> folders;
};

Closing& closing() {
    static Closing instance;
    return instance;
}

rocksdb::BlockBasedTableOptions table_options() {
    static const std::shared_ptr<rocksdb::Cache> cache = rocksdb::NewLRUCache(48 * MiB, /*num_shard_bits=*/2);
    rocksdb::BlockBasedTableOptions table;
    table.block_cache = cache;
    table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
    // Indexes and filters grow with the data, so they are cut into blocks that take their chances in the cache.
    table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
    table.partition_filters = true;
    table.cache_index_and_filter_blocks = true;
    table.pin_top_level_index_and_filter = true;
    // What was in memory before a flush is likely to be read after it.
    table.prepopulate_block_cache = rocksdb::BlockBasedTableOptions::PrepopulateBlockCache::kFlushOnly;
    return table;
}

rocksdb::Options options_for(Opening opening) {
    rocksdb::Options options;
    options.create_if_missing = opening == Opening::create;
    options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table_options()));
    options.statistics = std::make_shared<BlockCounter>();
    options.compression = rocksdb::kLZ4Compression;

    options.write_buffer_size = 4 * MiB;
    options.max_write_buffer_number = 3;
    options.target_file_size_base = 32 * MiB;
    options.max_bytes_for_level_base = 64 * MiB;
    options.level_compaction_dynamic_level_bytes = true;

    // A cache-only Get that meets a closed table answers with an empty value, so none may ever be closed.
    options.max_open_files = -1;
    options.max_file_opening_threads = 2;
    options.avoid_unnecessary_blocking_io = true;
    options.avoid_flush_during_shutdown = true;
    // After a failed sync, a second try proves nothing.
    options.max_bgerror_resume_count = 0;
    options.allow_fallocate = false;
    options.max_manifest_file_size = 8 * MiB;

    options.info_log_level = rocksdb::WARN_LEVEL;
    options.max_log_file_size = 1 * MiB;
    options.keep_log_file_num = 3;
    options.stats_dump_period_sec = 0;
    options.stats_persist_period_sec = 0;
    return options;
}

rocksdb::ReadOptions read_options(Reach reach) {
    rocksdb::ReadOptions options;
    options.read_tier = reach == Reach::memory ? rocksdb::kBlockCacheTier : rocksdb::kReadAllTier;
    return options;
}

Result<> check(const rocksdb::Status& status, const fs::path& folder) {
    if (status.ok()) return {};
    Errc code = Errc::io_error;
    if (status.IsCorruption()) code = Errc::damaged;
    if (status.IsNoSpace()) code = Errc::no_space;
    if (status.IsNotSupported()) code = Errc::unsupported;
    return fail(code, "the store in {}: {}", folder.native(), status.ToString());
}

std::unexpected<Error> not_in_memory() { return std::unexpected(Error{Errc::timed_out, {}}); }

/// RocksDB writes into a folder before it looks whether a database is there, and takes tables that it has no record of
/// for garbage.
Result<> check_folder(const fs::path& folder, Opening opening) {
    if (::access((folder / "CURRENT").c_str(), F_OK) == 0) return {};
    if (errno != ENOENT) return cannot("open the store in", folder);
    std::error_code missing;
    for (fs::directory_iterator entry(folder, missing); entry != fs::directory_iterator(); entry.increment(missing)) {
        if (entry->path().extension() == ".sst") {
            return fail(Errc::damaged, "the store in {} has tables but no file CURRENT", folder.native());
        }
    }
    if (opening == Opening::existing) return fail(Errc::not_found, "there is no store in {}", folder.native());
    return {};
}

}  // namespace

Result<std::shared_ptr<Database>> Database::open(const fs::path& folder, Opening opening) {
    {
        std::unique_lock lock(closing().mutex);
        closing().shrunk.wait(lock, [&] { return !closing().folders.contains(folder); });
    }
    TRY(check_folder(folder, opening));
    Descriptor lock = TRY(open_path(folder, O_RDONLY | O_DIRECTORY));
    // RocksDB takes its own lock only after it has renamed the owner's LOG, and tells a rival from a fault only in
    // prose.
    if (::flock(lock.get(), LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK) return cannot("lock", folder);
        return fail(Errc::exists, "the store in {} is in use by another server; stop that one first", folder.native());
    }
    rocksdb::DB* rocks = nullptr;
    TRY(check(rocksdb::DB::Open(options_for(opening), folder, &rocks), folder));
    return std::make_shared<Database>(folder, std::move(lock), std::unique_ptr<rocksdb::DB>(rocks));
}

Database::Database(fs::path folder, Descriptor lock, std::unique_ptr<rocksdb::DB> rocks)
    : folder_(std::move(folder)), lock_(std::move(lock)), rocks_(std::move(rocks)) {}

Database::~Database() {
    rocks_.reset();
    // A child between fork and exec shares the lock, so closing the descriptor might not release it.
    ::flock(lock_.get(), LOCK_UN);
    const std::lock_guard lock(closing().mutex);
    closing().folders.erase(folder_);
    closing().shrunk.notify_all();
}

void Database::announce_close() {
    const std::lock_guard lock(closing().mutex);
    closing().folders.insert(folder_);
}

Result<std::optional<std::string>> Database::get(const std::string& key, Reach reach) {
    std::string value;
    const rocksdb::Status status = rocks_->Get(read_options(reach), key, &value);
    if (status.IsNotFound()) return std::nullopt;
    if (status.IsIncomplete() && reach == Reach::memory) return not_in_memory();
    TRY(check(status, folder_));
    return value;
}

Result<std::vector<KeyValue>> Database::scan(const KeyRange& range, std::size_t limit, Reach reach,
                                             const Snapshot& snapshot) {
    std::vector<KeyValue> found;
    if (limit == 0 || range.end <= range.begin) return found;
    const rocksdb::Slice end(range.end);
    rocksdb::ReadOptions options = read_options(reach);
    options.iterate_upper_bound = &end;
    options.snapshot = snapshot.get();

    BlockCounter::unloaded = 0;
    const std::unique_ptr<rocksdb::Iterator> cursor(rocks_->NewIterator(options));
    for (cursor->Seek(range.begin); cursor->Valid() && BlockCounter::unloaded == 0; cursor->Next()) {
        found.push_back({cursor->key().ToString(), cursor->value().ToString()});
        if (found.size() == limit) break;
    }
    const bool skipped = BlockCounter::unloaded != 0;
    if (reach == Reach::memory && (skipped || cursor->status().IsIncomplete())) return not_in_memory();
    TRY(check(cursor->status(), folder_));
    if (skipped) return fail(Errc::damaged, "the store in {}: a block of a table cannot be read", folder_.native());
    return found;
}

Result<bool> Database::try_write(const StoreBatch& batch) {
    // Each range tombstone makes the next read sort all those in memory again, so short ranges are erased key by key.
    constexpr std::size_t long_range = 64;
    rocksdb::WriteBatch changes;
    for (const KeyRange& range : batch.erased_ranges) {
        const auto entries = scan(range, long_range, Reach::memory);
        if (entries && entries->size() < long_range) {
            for (const KeyValue& entry : *entries) TRY(check(changes.Delete(entry.key), folder_));
        } else {
            TRY(check(changes.DeleteRange(range.begin, range.end), folder_));
        }
    }
    for (const auto& [key, value] : batch.changes) {
        TRY(check(value ? changes.Put(key, *value) : changes.Delete(key), folder_));
    }
    rocksdb::WriteOptions options;
    options.disableWAL = true;
    options.no_slowdown = true;
    const rocksdb::Status status = rocks_->Write(options, &changes);
    // A stall that a failed compaction has made permanent is Incomplete too, but carries that failure's text.
    if (status.IsIncomplete() && status.ToString().ends_with("Write stall")) return false;
    TRY(check(status, folder_));
    return true;
}

Result<> Database::flush() { return check(rocks_->Flush({}), folder_); }

Database::Snapshot Database::snapshot() {
    return {rocks_->GetSnapshot(), [this](const rocksdb::Snapshot* unused) { rocks_->ReleaseSnapshot(unused); }};
}

}  // namespace gabion
