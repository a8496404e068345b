#pragma once

#include "common/runtime/real/local_disk.h"
#include "common/store/store.h"
#include "tests/unit/platform/support.h"

namespace gabion {

using Entries = std::vector<std::pair<std::string, std::string>>;

inline const KeyRange all_keys{"", std::string(8, '\xff')};
inline constexpr std::size_t no_limit = 1'000'000;

inline std::string numbered(std::size_t number) { return fmt::format("key{:06}", number); }

/// A machine for a Store, with what `sim::Solo` offers.
class RealMachine {
public:
    template <class T>
    T run(Task<T> task) {
        return loop_.run(std::move(task));
    }

    Loop& loop() { return loop_.loop(); }
    Disk& disk() { return *disk_; }

    /// RocksDB keeps no log and does not flush when it closes, so closing it loses what a crash would.
    static void crash() {}

private:
    TempFolder folder_;
    EventLoop loop_;
    std::unique_ptr<Disk> disk_ = make_local_disk(loop_, folder_ / "data");
};

/// Blocking calls to the Store of one machine.
template <class Machine>
class StoreOn {
public:
    Result<> open(Opening opening) {
        store = TRY(machine.run(machine.disk().open_store(opening)));
        return {};
    }

    void restart() {
        store.reset();
        machine.crash();
        must(open(Opening::existing));
    }

    void write(StoreBatch batch) { must(machine.run(store->write(std::move(batch)))); }
    void put(const std::string& key, std::string value) { write({.changes = {{key, std::move(value)}}}); }
    void flush() { must(machine.run(store->flush())); }

    template <class Reader>
    auto read(Reader reader) {
        return machine.run(read_store(*store, std::move(reader)));
    }

    std::optional<std::string> get(const std::string& key) {
        return must(read([&] { return store->get(key); }));
    }

    Entries scan(const KeyRange& range = all_keys, std::size_t limit = no_limit) {
        return entries_of(must(read([&] { return store->scan(range, limit); })));
    }

    Entries scan(Checkpoint& checkpoint, const KeyRange& range = all_keys, std::size_t limit = no_limit) {
        return entries_of(must(machine.run(checkpoint.scan(range, limit))));
    }

    Machine machine;
    std::unique_ptr<Store> store;

private:
    static Entries entries_of(std::vector<KeyValue> found) {
        Entries entries;
        for (KeyValue& entry : found) entries.emplace_back(std::move(entry.key), std::move(entry.value));
        return entries;
    }
};

}  // namespace gabion
