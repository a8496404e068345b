#pragma once

#include "common/base/ids.h"
#include "common/runtime/disk.h"
#include "common/store/table.h"

// A server runs only in a directory that was stamped for its cluster. So an unmounted disk, an empty master or a
// stranger's is never taken for the real thing.
namespace gabion {

/// A new Store. Fails with Errc::exists if the directory has one with anything in it.
Task<Result<std::unique_ptr<Store>>> open_unstamped(Disk& disk);

std::unexpected<Error> not_stamped(const Disk& disk);

template <class Stamp>
Task<Result<std::pair<std::unique_ptr<Store>, Stamp>>> open_stamped(Disk& disk, Table<Stamp> table, ClusterId cluster) {
    auto store = co_await disk.open_store(Opening::existing);
    if (failed_with(store, Errc::not_found)) co_return not_stamped(disk);
    if (!store) co_return std::unexpected(store.error());
    auto stamp = CO_TRY(
        in_context(disk.path(), co_await read_store(**store, [&] { return Transaction(**store).get(table, {}); })));
    if (!stamp) co_return not_stamped(disk);
    if (stamp->cluster != cluster) {
        co_return fail(Errc::invalid_argument, "{} belongs to cluster {:016x}, not to {:016x}", disk.path(),
                       raw(stamp->cluster), raw(cluster));
    }
    co_return std::pair(std::move(*store), std::move(*stamp));
}

}  // namespace gabion
