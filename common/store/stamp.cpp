#include "common/store/stamp.h"

namespace gabion {

Task<Result<std::unique_ptr<Store>>> open_unstamped(Disk& disk) {
    auto store = CO_TRY(co_await disk.open_store(Opening::create));
    const auto rows = CO_TRY(co_await read_store(*store, [&] { return store->scan({"", "\xff"}, 1); }));
    if (!rows.empty()) co_return fail(Errc::exists, "{} already belongs to a cluster", disk.path());
    co_return store;
}

std::unexpected<Error> not_stamped(const Disk& disk) {
    return fail(
        Errc::not_found,
        "{} is not stamped for this kind of server: check that its disk is mounted, or if it is new, run `gabion init`",
        disk.path());
}

}  // namespace gabion
