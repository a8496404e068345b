#include "chunkserver/disk/watched_disk.h"

#include "common/base/scope_exit.h"
#include "common/store/store.h"

namespace gabion::chunk {

template <class T>
Task<Result<T>> WatchedDisk::timed(Task<Result<T>> operation) {
    if (failure_.ready()) co_return std::unexpected(co_await failure());
    const auto entry = started_.insert(loop_.now());
    const ScopeExit leave([&] { started_.erase(entry); });
    Result<T> result = co_await operation;
    last_finished_ = loop_.now();
    if (failed_with(result, Errc::io_error)) ++io_errors_;
    co_return result;
}

class WatchedDisk::File final : public DiskFile {
public:
    File(WatchedDisk& disk, std::shared_ptr<DiskFile> file) : disk_(disk), file_(std::move(file)) {}

    Task<Result<Buffer>> read(std::uint64_t offset, std::size_t size) override {
        return disk_.timed(file_->read(offset, size));
    }

    Task<Result<>> write(std::uint64_t offset, Buffer data, Sync sync) override {
        return change(file_->write(offset, std::move(data), sync));
    }

    Task<Result<>> punch(std::uint64_t offset, std::uint64_t size) override {
        return change(file_->punch(offset, size));
    }

    Task<Result<>> sync() override {
        // The kernel tells only one caller of a failure, so a sync that overlapped another could be wrongly cheerful.
        const Semaphore::Permit turn = co_await syncing_.acquire();
        Result<> synced = co_await disk_.timed(file_->sync());
        if (!synced) disk_.give_up(synced.error());
        co_return synced;
    }

private:
    Task<Result<>> change(Task<Result<>> operation) {
        Result<> done = co_await disk_.timed(std::move(operation));
        if (!done && done.error().code != Errc::no_space) disk_.give_up(done.error());
        co_return done;
    }

    WatchedDisk& disk_;
    std::shared_ptr<DiskFile> file_;
    Semaphore syncing_;
};

Task<Result<std::shared_ptr<DiskFile>>> WatchedDisk::open(std::string name, Opening opening) {
    auto file = CO_TRY(co_await timed(disk_.open(std::move(name), opening)));
    co_return std::make_shared<File>(*this, std::move(file));
}

bool WatchedDisk::is_hung(Duration limit) const {
    if (started_.empty()) return false;
    const Instant oldest = *started_.begin();
    return loop_.now() > std::max(oldest, last_finished_) + limit || loop_.now() > oldest + (10 * limit);
}

void WatchedDisk::give_up(const Error& error) {
    failure_.set({error.code, fmt::format("the disk at {} has failed: {}", path(), error.message)});
}

Task<Error> WatchedDisk::failure() { return failure_.get_or(never, {}); }

}  // namespace gabion::chunk
