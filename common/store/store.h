#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "common/base/result.h"
#include "common/runtime/task.h"

namespace gabion {

/// Keys from `begin` up to, but not including, `end`, compared as unsigned bytes.
struct KeyRange {
    std::string begin;
    std::string end;
};

struct KeyValue {
    std::string key;
    std::string value;
};

/// Applied whole or not at all: first `erased_ranges`, then `changes`, where no value means erase.
struct StoreBatch {
    std::vector<KeyRange> erased_ranges;
    std::map<std::string, std::optional<std::string>> changes;
};

/// Thrown by a read that would have to wait for the disk, instead of stalling the loop. See `read_store`.
/// With an empty `range.end` it stands for a `get` of `range.begin`.
struct ColdRead {
    KeyRange range;
    std::size_t limit = 1;
};

/// Thrown by a read that finds the store damaged, or a value that does not parse.
struct StoreFailure {
    Error error;
};

/// An unchanging view of a Store, which must outlive it.
class Checkpoint {
public:
    virtual ~Checkpoint() = default;
    virtual Task<Result<std::vector<KeyValue>>> scan(KeyRange range, std::size_t limit) = 0;
};

/// An ordered map on disk with no log of its own: its owner's journal is that.
/// A crash keeps the batches up to some point at or after the last flush, and none after that point.
class Store {
public:
    virtual ~Store() = default;

    /// These two throw ColdRead or StoreFailure. `scan` gives fewer than `limit` only if the range has no more.
    virtual std::optional<std::string> get(const std::string& key) = 0;
    virtual std::vector<KeyValue> scan(const KeyRange& range, std::size_t limit) = 0;

    /// Fetches, off the loop, what a read was missing. Retrying a fixed series of reads this way always gets through.
    virtual Task<Result<>> warm(ColdRead miss) = 0;

    /// The batch becomes visible at the moment this returns, with no other coroutine running in between.
    /// It suspends only when the store is too far behind with its own flushing.
    virtual Task<Result<>> write(StoreBatch batch) = 0;

    /// Makes durable every batch written before the call.
    virtual Task<Result<>> flush() = 0;

    virtual std::unique_ptr<Checkpoint> checkpoint() = 0;
};

/// Calls `reader` until it gets through without a ColdRead, so it must have no effect before its last read.
/// Its answer comes from a single moment, and no other coroutine runs between that moment and the return.
template <class Reader>
Task<Result<std::invoke_result_t<Reader>>> read_store(Store& store, Reader reader) {
    for (;;) {
        ColdRead miss;
        try {
            co_return reader();
        } catch (ColdRead& cold) {
            miss = std::move(cold);
        } catch (StoreFailure& failure) {
            co_return std::unexpected(std::move(failure.error));
        }
        CO_TRY(co_await store.warm(std::move(miss)));
    }
}

}  // namespace gabion
