#include "libclient/cache/tenure.h"

#include "common/base/scope_exit.h"

namespace gabion::client {
namespace {

constexpr std::size_t chunks_per_report = 256;

}  // namespace

void Tenure::reset(bool delegated) {
    io.forget_places();
    layout.reset(delegated);
    read_ahead.forget();
    writer.offer_packer({});
    if (appends.idle()) appends.forget_open_chunk();
}

Task<bool> Tenure::drain(Deadline deadline) {
    co_return co_await writer.drain(deadline) && co_await appends.drain(deadline);
}

Task<Result<>> Tenure::report(Deadline deadline) {
    const Semaphore::Permit turn = co_await reporting.acquire(1, deadline);
    if (!turn) co_return Session::unanswered();
    if (!unreported.appended && !unreported.overwrote) co_return {};
    const bool appended = std::exchange(unreported.appended, false);
    const bool overwrote = std::exchange(unreported.overwrote, false);
    std::map<ChunkId, ChunkHoles> holes = std::exchange(unreported.holes, {});
    Touch touch{inode, unreported.modified, unreported.tail, !overwrote};
    bool arrived = false;
    const ScopeExit keep_if_not([&] {
        unreported.appended |= appended && !arrived;
        unreported.overwrote |= overwrote && !arrived;
        if (!arrived) unreported.holes.merge(holes);
    });
    for (auto next = holes.begin(); !arrived; arrived = next == holes.end()) {
        for (touch.holes.clear(); next != holes.end() && touch.holes.size() < chunks_per_report; ++next)
            touch.holes.push_back(next->second);
        CO_TRY(co_await io.session().submit(touch, ChangeQueue::prompt, deadline));
    }
    co_return {};
}

}  // namespace gabion::client
