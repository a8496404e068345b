#include "common/journal/journal.h"

#include <algorithm>
#include <cstring>

#include "common/base/checksum.h"
#include "common/base/scope_exit.h"
#include "common/wire/codec.h"

namespace gabion {
namespace {

constexpr const char* file_name = "journal";
constexpr std::size_t io_size = 1 * MiB;
constexpr std::size_t max_batch_size = 2 * MiB;

/// After this much quiet, an empty batch follows the last real one. Damage to that one then cannot pass for a tear.
constexpr Duration quiet_time = 200ms;

/// Followed by records, each a 32-bit size and that many bytes, and by zeros up to the end of a block.
struct BatchHeader {
    std::uint32_t checksum;  ///< Of the rest of the header and the records.
    std::uint32_t version;
    std::uint64_t position;
    std::uint64_t size;  ///< With the header, without the zeros.
};

using RecordSize = std::uint32_t;

template <class T>
ByteView bytes_of_value(const T& value) {
    return std::as_bytes(std::span(&value, 1));
}

template <class T>
T value_at(const Buffer& bytes, std::size_t offset) {
    T value;
    std::memcpy(&value, bytes.slice(offset, sizeof value).data(), sizeof value);
    return value;
}

std::uint32_t checksum_of(ByteView batch, std::uint32_t salt) {
    return crc32c(batch.subspan(sizeof(std::uint32_t)), salt);
}

/// The ring, turned so that it begins where replay does.
Task<Result<Buffer>> read_ring(DiskFile& file, const JournalStart& start) {
    const Buffer ring = Buffer::allocate(start.size);
    for (std::uint64_t done = 0; done < start.size;) {
        const std::uint64_t offset = (start.position + done) % start.size;
        const std::size_t size = std::min({io_size, start.size - offset, start.size - done});
        const Buffer piece = CO_TRY(co_await file.read(offset, size));
        if (piece.size() != size) co_return fail(Errc::damaged, "it is shorter than when it was made");
        ring.fill(done, piece.span());
        done += size;
    }
    co_return ring;
}

/// The sound batch that starts `offset` bytes after the start of replay, or nothing.
Buffer batch_at(const Buffer& ring, const JournalStart& start, std::size_t offset) {
    const auto header = value_at<BatchHeader>(ring, offset);
    if (header.position != start.position + offset) return {};
    if (header.size < sizeof header || header.size > ring.size() - offset) return {};
    const Buffer batch = ring.slice(offset, header.size);
    return checksum_of(batch.span(), start.salt) == header.checksum ? batch : Buffer();
}

Result<> split_batch(const Buffer& batch, std::vector<Buffer>& records) {
    if (const auto version = value_at<BatchHeader>(batch, 0).version; version != format_version) {
        return fail(Errc::unsupported, "a batch has format version {}, which this build cannot read", version);
    }
    for (Buffer rest = batch.from(sizeof(BatchHeader)); !rest.empty();) {
        if (rest.size() < sizeof(RecordSize) || value_at<RecordSize>(rest, 0) > rest.size() - sizeof(RecordSize)) {
            return fail(Errc::damaged, "a record runs past the end of its batch");
        }
        records.push_back(rest.slice(sizeof(RecordSize), value_at<RecordSize>(rest, 0)));
        rest = rest.from(sizeof(RecordSize) + records.back().size());
    }
    return {};
}

/// Collects the records, and gives the length of the sound part of the ring.
Result<std::size_t> replay(const Buffer& ring, const JournalStart& start, std::vector<Buffer>& records) {
    std::size_t end = 0;
    while (end < ring.size()) {
        const Buffer batch = batch_at(ring, start, end);
        if (batch.empty()) break;
        TRY(split_batch(batch, records));
        end += round_up(batch.size(), block_size);
    }
    for (std::size_t offset = end + block_size; offset < ring.size(); offset += block_size) {
        if (!batch_at(ring, start, offset).empty()) {
            return fail(Errc::damaged, "it is damaged at position {}, before records that were acknowledged",
                        start.position + end);
        }
    }
    return end;
}

}  // namespace

Task<Result<JournalStart>> Journal::create(Env env, Disk& disk, std::uint64_t size) {
    const JournalStart start{round_up(size, block_size), static_cast<std::uint32_t>(env.random.next()), block_size};
    const auto file = CO_TRY(co_await disk.open(file_name, Opening::create));
    const Buffer zeros = Buffer::zeros(std::min(io_size, start.size));
    for (std::uint64_t offset = 0; offset < start.size; offset += zeros.size()) {
        CO_TRY(co_await file->write(offset, zeros.slice(0, std::min(zeros.size(), start.size - offset)), Sync::later));
    }
    CO_TRY(co_await file->sync());
    co_return start;
}

Task<Result<Journal::Opened>> Journal::open(Env env, Disk& disk, JournalStart start) {
    const std::string name = fmt::format("the journal in {}", disk.path());
    auto file = CO_TRY(in_context(name, co_await disk.open(file_name, Opening::existing)));
    // A write that was cut short by a kill may be readable, yet not on the disk.
    CO_TRY(in_context(name, co_await file->sync()));
    const Buffer ring = CO_TRY(in_context(name, co_await read_ring(*file, start)));
    Opened opened;
    const std::size_t length = CO_TRY(in_context(name, replay(ring, start, opened.records)));
    opened.journal.reset(new Journal(env.loop, std::move(file), start, start.position + length));
    co_return opened;
}

Journal::Journal(Loop& loop, std::shared_ptr<DiskFile> file, JournalStart start, Position end)
    : loop_(loop), file_(std::move(file)), start_(start), durable_(end), open_{.position = end}, tasks_(loop) {
    tasks_.spawn(write_batches());
}

Journal::Position Journal::end() const { return open_.position + round_up(open_.size, block_size); }

bool Journal::has_room(std::size_t size) const {
    return end() - start_.position + size + (2 * block_size) <= start_.size / 4 * 3;
}

Task<> Journal::await_room(std::size_t size) {
    GABION_ASSERT(size <= start_.size / 2);
    ++waiting_for_room_;
    const ScopeExit leave([this] { --waiting_for_room_; });
    while (!has_room(size)) {
        filled_.notify();
        co_await trimmed_.wait();
    }
}

Task<> Journal::await_filling(Deadline deadline) {
    co_await filled_.until([this] { return !empty() && (waiting_for_room_ > 0 || !has_room(start_.size / 2)); },
                           deadline);
}

Journal::Position Journal::append(std::string head, Buffer body) {
    if (open_.size >= max_batch_size) close_batch();
    open_.size = std::max(open_.size, sizeof(BatchHeader)) + sizeof(RecordSize) + head.size() + body.size();
    open_.records.push_back({std::move(head), std::move(body)});
    GABION_ASSERT(end() - start_.position <= start_.size);
    appended_.notify();
    if (!has_room(start_.size / 2)) filled_.notify();
    return open_.position + 1;
}

void Journal::close_batch() {
    if (open_.size > 0) closed_.push_back(std::exchange(open_, {.position = end()}));
}

JournalStart Journal::cut() {
    close_batch();
    return {start_.size, start_.salt, open_.position};
}

void Journal::trim(const JournalStart& start) {
    GABION_ASSERT(start.position >= start_.position && start.position <= durable_);
    start_ = start;
    trimmed_.notify();
}

Task<Result<>> Journal::sync(Position position) {
    while (!is_durable(position) && !failure_) co_await written_.wait();
    if (failure_) co_return std::unexpected(*failure_);
    co_return {};
}

Task<Error> Journal::failure() {
    while (!failure_) co_await failed_.wait();
    co_return *failure_;
}

Task<> Journal::write_batches() {
    bool last_is_exposed = !empty();
    while (!failure_) {
        if (closed_.empty() && open_.size == 0) {
            if (co_await appended_.wait(last_is_exposed ? loop_.after(quiet_time) : never)) continue;
            last_is_exposed = false;
            if (empty() || !has_room(0)) continue;
            open_.size = std::max(open_.size, sizeof(BatchHeader));
        }
        if (closed_.empty()) close_batch();
        const Batch& batch = closed_.front();
        if (Result<> written = co_await write(batch); written) {
            durable_ = batch.position + round_up(batch.size, block_size);
        } else {
            failure_ = in_context("writing the journal", std::move(written)).error();
            failed_.notify();
        }
        last_is_exposed = !batch.records.empty();
        closed_.pop_front();
        written_.notify();
    }
}

Task<Result<>> Journal::write(const Batch& batch) {
    const Buffer bytes = Buffer::allocate(round_up(batch.size, block_size));
    std::size_t filled = 0;
    const auto put = [&](ByteView part) { bytes.fill(std::exchange(filled, filled + part.size()), part); };
    put(bytes_of_value(BatchHeader{0, format_version, batch.position, batch.size}));
    for (const Record& record : batch.records) {
        put(bytes_of_value(static_cast<RecordSize>(record.head.size() + record.body.size())));
        put(bytes_of(record.head));
        put(record.body.span());
    }
    std::ranges::fill(bytes.span().subspan(filled), std::byte{0});
    bytes.fill(0, bytes_of_value(checksum_of(bytes.span().first(filled), start_.salt)));

    const std::uint64_t offset = batch.position % start_.size;
    const std::size_t before_wrap = std::min(bytes.size(), start_.size - offset);
    if (before_wrap < bytes.size()) CO_TRY(co_await file_->write(0, bytes.from(before_wrap), Sync::now));
    co_return co_await file_->write(offset, bytes.slice(0, before_wrap), Sync::now);
}

}  // namespace gabion
