// A handle's calls go to its small file for as long as that can take them, and then to its hold.
#include "common/posix/locks.h"
#include "libclient/names/lookups.h"
#include "libclient/parts.h"

namespace gabion::client {
namespace {

Task<Result<HeldFile*>> held(Opening& opening, Deadline deadline) {
    if (const std::shared_ptr<SmallFile> small = opening.small) CO_TRY(co_await small->promote(deadline));
    co_return opening.held.get();
}

Result<> check_writable(const Opening& opening, std::uint64_t offset, std::uint64_t size) {
    if (!writes(opening.access)) return fail(Errc::permission_denied, "the file is not open for writing");
    if (offset > max_file_size || size > max_file_size - offset)
        return fail(Errc::too_large, "a file may have at most {} bytes", max_file_size);
    if (opening.loss) return std::unexpected(*opening.loss);
    return {};
}

}  // namespace

Handle::Handle(std::unique_ptr<Opening> opening) : opening_(std::move(opening)) {}

Handle::~Handle() = default;

InodeId Handle::inode() const { return opening_->inode; }

bool Handle::delegated() const {
    return opening_->small ? opening_->small->is_usable() : opening_->held->file().may_cache();
}

bool Handle::outlived_lease() const { return opening_->session->is_lost(); }

bool Handle::outlived_locks() const { return opening_->lock_losses_seen != opening_->parts.files.lock_losses; }

Task<Result<Buffer>> Handle::read(std::uint64_t offset, std::size_t size, Deadline deadline) {
    if (const std::shared_ptr<SmallFile> small = opening_->small) {
        if (std::optional<Buffer> bytes = CO_TRY(co_await small->read(offset, size, deadline)))
            co_return std::move(*bytes);
        CO_TRY(co_await small->promote(deadline));
    }
    co_return co_await opening_->held->read(offset, size, deadline);
}

Task<Result<Buffer>> Handle::follow(std::uint64_t offset, std::size_t size, Deadline deadline) {
    if (opening_->access != Access::follow && opening_->access != Access::append)
        co_return fail(Errc::invalid_argument, "the file is not open for following");
    co_return co_await opening_->held->follow(offset, size, deadline);
}

Task<Result<>> Handle::write(std::uint64_t offset, Buffer data, Deadline deadline) {
    CO_TRY(check_writable(*opening_, offset, data.size()));
    if (data.empty()) co_return {};
    if (const std::shared_ptr<SmallFile> small = opening_->small) {
        if (CO_TRY(co_await small->write(offset, data, deadline))) co_return {};
        CO_TRY(co_await small->promote(deadline));
        CO_TRY(check_writable(*opening_, offset, data.size()));
    }
    co_return co_await opening_->held->write(offset, std::move(data), deadline);
}

Task<Result<std::uint64_t>> Handle::append(Buffer records, Deadline deadline) {
    if (opening_->access != Access::append)
        co_return fail(Errc::permission_denied, "the file is not open for appending");
    co_return co_await opening_->held->append(std::move(records), deadline);
}

Task<Result<>> Handle::flush(Deadline deadline) {
    if (const std::shared_ptr<SmallFile> small = opening_->small) CO_TRY(co_await small->flush(deadline));
    const Result<> flushed = opening_->small ? Result<>() : co_await opening_->held->flush(deadline);
    if (const std::optional<Error> loss = std::exchange(opening_->loss, {})) co_return std::unexpected(*loss);
    co_return flushed;
}

Task<Result<>> Handle::punch(std::uint64_t offset, std::uint64_t size, Deadline deadline) {
    CO_TRY(check_writable(*opening_, offset, size));
    HeldFile* file = CO_TRY(co_await held(*opening_, deadline));
    co_return co_await file->punch(offset, offset + size, deadline);
}

Task<Result<std::optional<std::uint64_t>>> Handle::seek(std::uint64_t offset, Seek what, Deadline deadline) {
    std::optional<Stat> stat = cached_stat(opening_->parts, inode());
    if (!stat) stat = CO_TRY(co_await describe(opening_->parts, inode(), "", deadline)).stat;
    const std::uint64_t size = stat->attributes.size;
    if (offset >= size) co_return std::nullopt;
    if (opening_->small && opening_->small->is_usable()) co_return what == Seek::data ? offset : size;
    HeldFile* file = CO_TRY(co_await held(*opening_, deadline));
    const std::uint64_t found = CO_TRY(co_await file->seek(offset, size, what, deadline));
    co_return found == size&& what == Seek::data ? std::nullopt : std::optional(found);
}

Task<Result<>> Handle::lock(Lock wanted, Blocking blocking, Deadline deadline) {
    CO_TRY(posix::check_lock(wanted));
    if (opening_->small && wanted.mode == LockMode::none) co_return {};
    HeldFile* file = CO_TRY(co_await held(*opening_, deadline));
    co_return co_await file->lock(wanted, blocking, deadline);
}

Task<Result<std::optional<Lock>>> Handle::find_lock(Lock wanted, Deadline deadline) {
    CO_TRY(posix::check_lock(wanted));
    OpenFile& file = CO_TRY(co_await held(*opening_, deadline))->file();
    co_return co_await file.locks.find(file, wanted, deadline);
}

}  // namespace gabion::client
