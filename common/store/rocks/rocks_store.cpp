#include "common/store/rocks/rocks_store.h"

#include <set>
#include <tuple>

#include "common/store/rocks/database.h"

namespace gabion {
namespace {

class RocksCheckpoint final : public Checkpoint {
public:
    RocksCheckpoint(EventLoop& loop, const std::shared_ptr<Database>& database)
        : loop_(loop), view_{database, database->snapshot()} {}

    Task<Result<std::vector<KeyValue>>> scan(KeyRange range, std::size_t limit) override {
        return loop_.compute([view = view_, range = std::move(range), limit] {
            return view.database->scan(range, limit, Reach::disk, view.snapshot);
        });
    }

private:
    struct View {
        std::shared_ptr<Database> database;
        Database::Snapshot snapshot;
    };

    EventLoop& loop_;
    View view_;
};

/// Worker jobs share the database, so it is closed by whichever of them ends last.
class RocksStore final : public Store {
public:
    RocksStore(EventLoop& loop, std::shared_ptr<Database> database)
        : loop_(loop), database_(std::move(database)), tasks_(loop.loop()) {}

    ~RocksStore() override {
        database_->announce_close();
        loop_.detach([closing = std::move(database_)] {});
    }

    std::optional<std::string> get(const std::string& key) override {
        return read([&](Reach reach) { return database_->get(key, reach); }, key, {}, 1);
    }

    std::vector<KeyValue> scan(const KeyRange& range, std::size_t limit) override {
        return read([&](Reach reach) { return database_->scan(range, limit, reach); }, range.begin, range.end, limit);
    }

    Task<Result<>> warm(ColdRead miss) override {
        std::set<Read> warmed = std::exchange(warmed_, {});
        warmed.emplace(miss.range.begin, miss.range.end, miss.limit);
        CO_TRY(co_await loop_.compute([database = database_, miss = std::move(miss)]() -> Result<> {
            if (miss.range.end.empty()) {
                TRY(database->get(miss.range.begin, Reach::disk));
            } else {
                TRY(database->scan(miss.range, miss.limit, Reach::disk));
            }
            return {};
        }));
        warmed_ = std::move(warmed);
        tasks_.spawn(forget_warmed());
        co_return {};
    }

    Task<Result<>> write(StoreBatch batch) override {
        // A batch that has to wait is not overtaken.
        const Semaphore::Permit permit = co_await writing_.acquire();
        while (!CO_TRY(database_->try_write(batch))) co_await sleep_until(loop_.loop().after(1ms));
        co_return {};
    }

    Task<Result<>> flush() override {
        return loop_.compute([database = database_] { return database->flush(); });
    }

    std::unique_ptr<Checkpoint> checkpoint() override { return std::make_unique<RocksCheckpoint>(loop_, database_); }

private:
    using Read = std::tuple<std::string, std::string, std::size_t>;

    template <class Attempt>
    std::invoke_result_t<Attempt, Reach>::value_type read(Attempt attempt, const std::string& begin,
                                                          const std::string& end, std::size_t limit) {
        auto result = attempt(Reach::memory);
        if (failed_with(result, Errc::timed_out)) {
            if (!warmed_.contains({begin, end, limit})) throw ColdRead{{begin, end}, limit};
            // The cache cannot hold all that this reader needs, so only waiting here gets it through.
            result = attempt(Reach::disk);
        }
        if (!result) throw StoreFailure{std::move(result).error()};
        return *std::move(result);
    }

    Task<> forget_warmed() {
        warmed_.clear();
        co_return;
    }

    EventLoop& loop_;
    std::shared_ptr<Database> database_;
    Semaphore writing_;

    /// What has been fetched for the reader that is being retried. A retry follows `warm` with nothing in between, and
    /// so does the next `warm` if it misses again: each hands the set on to the next.
    std::set<Read> warmed_;
    TaskGroup tasks_;
};

}  // namespace

Task<Result<std::unique_ptr<Store>>> open_rocks_store(EventLoop& loop, std::filesystem::path folder, Opening opening) {
    auto database = CO_TRY(
        co_await loop.compute([folder = std::move(folder), opening] { return Database::open(folder, opening); }));
    co_return std::make_unique<RocksStore>(loop, std::move(database));
}

}  // namespace gabion
