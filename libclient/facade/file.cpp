#include <algorithm>

#include "libclient/facade/convert.h"
#include "libclient/facade/impl.h"

namespace gabion {
namespace {

using client::Handle;

constexpr std::size_t piece_size = 1 * MiB;

std::unexpected<Error> read_only_error(const facade::Opened& file) {
    return fail(Errc::permission_denied, "{}: the file was opened only for reading", file.path());
}

}  // namespace

File::Impl::~Impl() {
    if (writable) std::ignore = close();
}

Result<> File::Impl::close() {
    return file.call([this](Handle& handle, Deadline deadline) {
        file.close();
        return handle.flush(deadline);
    });
}

File::File(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
File::File(File&& other) noexcept = default;
File& File::operator=(File&& other) noexcept = default;
File::~File() = default;

Result<std::size_t> File::read(std::uint64_t offset, std::span<std::byte> into) const {
    for (std::size_t done = 0;;) {
        const std::size_t wanted = std::min(into.size() - done, piece_size);
        const Buffer piece = TRY(impl_->file.call(
            [&](Handle& handle, Deadline deadline) { return handle.read(offset + done, wanted, deadline); }));
        std::ranges::copy(piece.span(), into.subspan(done).begin());
        done += piece.size();
        if (piece.size() < wanted || done == into.size()) return done;
    }
}

Result<> File::write(std::uint64_t offset, std::span<const std::byte> bytes) {
    if (!impl_->writable) return read_only_error(impl_->file);
    for (std::size_t done = 0;;) {
        const Buffer piece = Buffer::copy_of(bytes.subspan(done, std::min(bytes.size() - done, piece_size)));
        TRY(impl_->file.call(
            [&](Handle& handle, Deadline deadline) { return handle.write(offset + done, piece, deadline); }));
        done += piece.size();
        if (done == bytes.size()) return {};
    }
}

Result<FileInfo> File::stat() const {
    const client::Stat found = TRY(impl_->file.call([this](Handle& handle, Deadline deadline) {
        return impl_->file.session().core().stat(handle.inode(), deadline);
    }));
    return facade::info_of(found.attributes);
}

Result<std::uint64_t> File::size() const { return TRY(stat()).size; }

Result<> File::truncate(std::uint64_t size) {
    if (!impl_->writable) return read_only_error(impl_->file);
    TRY(impl_->file.call([&](Handle& handle, Deadline deadline) {
        return impl_->file.session().core().set_attributes(handle.inode(), {.size = size}, deadline);
    }));
    return {};
}

Result<> File::sync() {
    return impl_->file.call([](Handle& handle, Deadline deadline) { return handle.flush(deadline); });
}

Result<> File::close() { return impl_->close(); }

}  // namespace gabion
