#include "libclient/facade/impl.h"

namespace gabion {

static_assert(Appender::max_record_size == max_record_size);

bool PendingAppend::ready() const { return receipt_->ready(); }

Result<std::uint64_t> PendingAppend::wait() const { return TRY(receipt_->wait()) + position_; }

Appender::Impl::Impl(std::shared_ptr<facade::Session> session, Duration timeout, std::string_view path,
                     std::unique_ptr<client::Handle> handle)
    : queue(std::string(path), [this] { file.session().post([this] { send_batches(); }); }),
      file(std::move(session), timeout, path, std::move(handle)) {}

Appender::Impl::~Impl() { std::ignore = queue.drain(); }

void Appender::Impl::send_batches() {
    while (auto batch = queue.take()) file.session().spawn(send(std::move(*batch)));
}

Task<> Appender::Impl::send(facade::AppendQueue::Batch batch) {
    // An earlier batch may have failed between the spawning of this task and its start.
    if (const Result<> usable = queue.usable(); !usable) {
        queue.finish(batch, std::unexpected(usable.error()));
        co_return;
    }
    const Deadline deadline = file.session().loop().after(file.timeout());
    queue.finish(batch, in_context(file.path(), co_await file.handle().append(batch.records(), deadline)));
    send_batches();
}

Appender::Appender(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Appender::Appender(Appender&& other) noexcept = default;
Appender& Appender::operator=(Appender&& other) noexcept = default;
Appender::~Appender() = default;

Result<std::uint64_t> Appender::append(std::span<const std::byte> record) { return TRY(submit(record)).wait(); }

Result<PendingAppend> Appender::submit(std::span<const std::byte> record) {
    facade::AppendQueue::Place place = TRY(impl_->queue.add(record));
    return PendingAppend(std::move(place.receipt), place.position);
}

Result<> Appender::flush() { return impl_->queue.drain(); }

}  // namespace gabion
