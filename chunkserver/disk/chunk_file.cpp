#include "chunkserver/disk/chunk_file.h"

#include "common/base/checksum.h"
#include "common/wire/codec.h"

namespace gabion::chunk {

BlockSum block_sum(ChunkId chunk, std::uint64_t index, ByteView block) {
    const std::array place{raw(chunk), index};
    return std::max(BlockSum{1}, crc32c(block) ^ crc32c(std::as_bytes(std::span(place))));
}

std::string ChunkFile::name_of(ChunkId chunk, std::uint64_t born) {
    return fmt::format("{:016x}.{}", raw(chunk), born);
}

ChunkFile::ChunkFile(DiskContext& context, ChunkId chunk, std::uint64_t born)
    : context_(context), name_(fmt::format("{}/{}", folder, name_of(chunk, born))) {}

Task<Result<std::shared_ptr<DiskFile>>> ChunkFile::open(Opening opening) {
    const Semaphore::Permit turn = co_await opening_.acquire();
    if (removed_) co_return fail(Errc::stale, "{} has been removed", name_);
    // A file found on disk may have been made just before a kill, and its name never synced.
    if (!file_ || (opening == Opening::create && !name_is_durable_)) {
        file_ = CO_TRY(co_await context_.disk.open(name_, opening));
        name_is_durable_ = opening == Opening::create;
    }
    co_return file_;
}

Task<Result<Buffer>> ChunkFile::read(std::uint64_t offset, std::size_t size) {
    const auto file = co_await open(Opening::existing);
    if (failed_with(file, Errc::not_found)) co_return fail(Errc::damaged, "{} is missing", name_);
    if (!file) co_return std::unexpected(file.error());
    Result<Buffer> blocks = co_await (*file)->read(offset, size);
    if (!blocks) co_return fail(Errc::damaged, "{}", blocks.error().message);
    if (blocks->size() != size) co_return fail(Errc::damaged, "{} is cut short", name_);
    co_return blocks;
}

Task<Result<>> ChunkFile::write(std::uint64_t offset, Buffer blocks) {
    const auto file = CO_TRY(co_await open(Opening::create));
    co_return co_await file->write(offset, blocks.is_aligned() ? blocks : Buffer::copy_of(blocks.span()), Sync::later);
}

Task<Result<>> ChunkFile::punch(std::uint64_t offset, std::uint64_t size) {
    const auto file = CO_TRY(co_await open(Opening::create));
    co_return co_await file->punch(offset, size);
}

Task<Result<>> ChunkFile::sync() {
    const auto file = CO_TRY(co_await open(Opening::create));
    co_return co_await file->sync();
}

Task<bool> ChunkFile::has_name() {
    co_return !failed_with(co_await context_.disk.open(name_, Opening::existing), Errc::not_found);
}

Task<> ChunkFile::remove() {
    const Semaphore::Permit turn = co_await opening_.acquire();
    removed_ = true;
    file_.reset();
    if (const Result<> removed = co_await context_.disk.remove(name_); !removed) context_.disk.give_up(removed.error());
}

}  // namespace gabion::chunk
