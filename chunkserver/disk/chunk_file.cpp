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
    : context_(context), name_(fmt::format("{}/{}", folder, name_of(chunk, born))), tasks_(context.env.loop) {}

// A file found on disk may have been made just before a kill, and its name never synced.
bool ChunkFile::is_open(Opening opening) const { return file_ && (opening != Opening::create || name_is_durable_); }

Task<Result<std::shared_ptr<DiskFile>>> ChunkFile::open(Opening opening) {
    if (is_open(opening)) co_return file_;
    const Later<Result<std::shared_ptr<DiskFile>>> opened;
    tasks_.spawn(open_in_turn(opening, opened));
    co_return *co_await opened.get(never);
}

// It runs apart from its caller. The disk goes on creating a file when the caller is cancelled, and a removal that
// did not wait for that would leave the file behind.
Task<> ChunkFile::open_in_turn(Opening opening, Later<Result<std::shared_ptr<DiskFile>>> opened) {
    const Semaphore::Permit turn = co_await opening_.acquire();
    if (removed_) co_return opened.set(fail(Errc::stale, "{} has been removed", name_));
    if (!is_open(opening)) {
        auto file = co_await context_.disk.open(name_, opening);
        if (!file) co_return opened.set(std::move(file));
        file_ = std::move(*file);
        name_is_durable_ = opening == Opening::create;
    }
    opened.set(file_);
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
