#pragma once

#include "libclient/cache/file_table.h"

namespace gabion::client {

/// One open of a file under a hold. Its calls are those of Handle, which has checked their arguments.
class HeldFile {
public:
    /// `lock_losses_seen` is the table's count from when the program opened the file.
    HeldFile(std::shared_ptr<OpenFile> file, Access access, std::uint64_t lock_losses_seen);
    HeldFile(const HeldFile&) = delete;
    HeldFile& operator=(const HeldFile&) = delete;
    ~HeldFile();

    static std::unexpected<Error> locks_lost();

    [[nodiscard]] OpenFile& file() const { return *file_; }

    Task<Result<Buffer>> read(std::uint64_t offset, std::size_t size, Deadline deadline);
    Task<Result<Buffer>> follow(std::uint64_t offset, std::size_t size, Deadline deadline);
    Task<Result<>> write(std::uint64_t offset, Buffer data, Deadline deadline);
    Task<Result<std::uint64_t>> append(Buffer records, Deadline deadline);
    Task<Result<>> flush(Deadline deadline);
    Task<Result<>> punch(std::uint64_t offset, std::uint64_t end, Deadline deadline);
    Task<Result<>> lock(Lock wanted, Blocking blocking, Deadline deadline);

    /// `end` if there is none before that.
    Task<Result<std::uint64_t>> seek(std::uint64_t offset, std::uint64_t end, Seek what, Deadline deadline);

private:
    Task<Result<Buffer>> read_pieces(std::uint64_t offset, std::size_t size, Deadline deadline);
    [[nodiscard]] Result<> check_locks(bool for_writing) const;

    std::shared_ptr<OpenFile> file_;
    Access access_;
    std::uint64_t losses_seen_;
    std::uint64_t lock_losses_seen_;
    std::uint64_t own_lock_losses_seen_;
};

}  // namespace gabion::client
