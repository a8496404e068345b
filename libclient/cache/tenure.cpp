#include "libclient/cache/tenure.h"

#include "common/base/scope_exit.h"

namespace gabion::client {

void Tenure::reset(bool delegated) {
    io.forget_places();
    layout.reset(delegated);
    read_ahead.forget();
    if (appends.idle()) appends.forget_open_chunk();
}

Task<bool> Tenure::drain(Deadline deadline) {
    co_return co_await writer.drain(deadline) && co_await appends.drain(deadline);
}

Task<Result<>> Tenure::report(Deadline deadline) {
    const Semaphore::Permit turn = co_await reporting.acquire(1, deadline);
    if (!turn) co_return fail(Errc::timed_out, "the masters did not answer in time");
    const Unreported told = unreported;
    if (!told.appended && !told.overwrote) co_return {};
    unreported.appended = unreported.overwrote = false;
    bool arrived = false;
    const ScopeExit keep_if_not([&] {
        unreported.appended |= told.appended && !arrived;
        unreported.overwrote |= told.overwrote && !arrived;
    });
    CO_TRY(co_await io.session().submit(Touch{inode, told.modified, told.tail, !told.overwrote}, deadline));
    arrived = true;
    co_return {};
}

}  // namespace gabion::client
