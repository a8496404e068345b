#pragma once

#include <set>

#include "common/runtime/disk.h"
#include "common/runtime/sync.h"

namespace gabion::chunk {

/// A Disk that notices when it has hung or failed.
///
/// A failed write or sync is final: the kernel may have dropped the pages, and a second try would succeed without them.
/// A failed read costs only the replica it was for, and a full disk is no failure.
class WatchedDisk final : public Disk {
public:
    WatchedDisk(Loop& loop, Disk& disk) : loop_(loop), disk_(disk) {}

    Task<Result<std::shared_ptr<DiskFile>>> open(std::string name, Opening opening) override;
    Task<Result<>> remove(std::string name) override { return disk_.remove(std::move(name)); }
    Task<Result<std::vector<std::string>>> list(std::string folder) override { return disk_.list(std::move(folder)); }
    Task<Result<DiskSpace>> space() override { return disk_.space(); }
    Task<Result<std::unique_ptr<Store>>> open_store(Opening opening) override { return disk_.open_store(opening); }
    [[nodiscard]] std::string path() const override { return disk_.path(); }

    /// Whether operations are waiting and none has finished for `limit`, or one has waited for many times that.
    [[nodiscard]] bool is_hung(Duration limit) const;

    [[nodiscard]] std::uint64_t io_errors() const { return io_errors_; }

    void give_up(const Error& error);
    Task<Error> failure();

private:
    class File;

    template <class T>
    Task<Result<T>> timed(Task<Result<T>> operation);

    Loop& loop_;
    Disk& disk_;
    std::multiset<Instant> started_;
    Instant last_finished_;
    std::uint64_t io_errors_ = 0;
    Later<Error> failure_;
};

}  // namespace gabion::chunk
