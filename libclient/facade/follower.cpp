#include <algorithm>

#include "libclient/facade/impl.h"

namespace gabion {
namespace {

constexpr std::size_t largest_read = 4 * MiB;

std::unexpected<Error> stopped_error() { return fail(Errc::closed, "the follower has been stopped"); }

Task<> deliver(Task<Result<Buffer>> read, Later<Result<Buffer>> arrival) { arrival.set(co_await read); }

}  // namespace

Task<Result<Buffer>> Follower::Impl::next(client::Handle& handle, std::size_t size, Deadline deadline) {
    if (size == 0) co_return fail(Errc::invalid_argument, "there is no room to read into");
    const Semaphore::Permit permit = co_await turn.acquire(1, deadline);
    if (stopped) co_return stopped_error();
    if (!permit) co_return fail(Errc::timed_out, "timed out behind another thread's read");

    // The read runs as a task of its own, so that `stop` can answer in its place and thereby cancel it.
    arrival = {};
    TaskGroup reading(file.session().loop());
    reading.spawn(deliver(handle.follow(offset, size, deadline), arrival));
    Buffer bytes = CO_TRY(co_await arrival.get_or(never, stopped_error()));
    arrival = {};
    offset += bytes.size();
    co_return bytes;
}

Follower::Follower(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Follower::Follower(Follower&& other) noexcept = default;
Follower& Follower::operator=(Follower&& other) noexcept = default;
Follower::~Follower() = default;

Result<std::size_t> Follower::read(std::span<std::byte> into, Timeout timeout) {
    const Buffer bytes = TRY(impl_->file.call(timeout, [&](client::Handle& handle, Deadline deadline) {
        return impl_->next(handle, std::min(into.size(), largest_read), deadline);
    }));
    std::ranges::copy(bytes.span(), into.begin());
    return bytes.size();
}

std::uint64_t Follower::offset() const { return impl_->offset; }

void Follower::stop() {
    impl_->file.session().post([&impl = *impl_] {
        impl.stopped = true;
        impl.arrival.set(stopped_error());
    });
}

}  // namespace gabion
