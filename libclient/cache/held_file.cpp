#include "libclient/cache/held_file.h"

#include "common/base/scope_exit.h"

namespace gabion::client {
namespace {

constexpr std::size_t pieces_read_at_once = 8;

/// What a queued write costs beyond its bytes, so that very many tiny ones are bounded too.
constexpr std::uint64_t write_overhead = 512;

/// An fsync costs no trip to the master, as long as the mtime there is no older than this.
constexpr Duration report_period = 1s;

std::unexpected<Error> no_room_in_time() { return fail(Errc::timed_out, "earlier writes did not end in time"); }

Task<Result<Buffer>> read_piece(OpenFile& file, Access access, std::uint64_t offset, std::size_t size,
                                Deadline deadline) {
    for (;;) {
        const std::shared_ptr<Tenure> tenure = CO_TRY(co_await file.ready(access, deadline));
        // Taken first, so that every write that it counts has been waited for.
        const std::optional<Attributes> known = file.attributes();
        const std::uint64_t epoch = file.epoch();
        if (known && offset >= known->size) co_return Buffer();
        if (known && !co_await tenure->writer.drain(deadline, offset, offset + size)) co_return no_room_in_time();

        Result<Buffer> bytes;
        if (!known) {
            bytes = co_await tenure->reader.read(offset, size, false, deadline);
        } else if (const std::size_t within = std::min(size, known->size - offset);
                   tenure->writer.idle() && file.attributes()) {
            bytes = co_await tenure->read_ahead.read(offset, within, file.attributes()->size, deadline);
        } else {
            bytes = co_await tenure->reader.read(offset, within, true, deadline);
        }
        // If the file was cut meanwhile, or could have been, zeros may have been taken for a hole that never was.
        const bool may_be_cut = known && (file.epoch() != epoch || !tenure->io.session().is_valid());
        if (!failed_with(bytes, Errc::lease_lost) && !(bytes && may_be_cut)) co_return bytes;
    }
}

/// Holds back every other mutation until it is done, since an erasure must not be given up while its outcome is open.
Task<Result<>> erase(std::shared_ptr<OpenFile> file, std::shared_ptr<Tenure> tenure, Semaphore::Permit /*gate*/,
                     std::uint64_t offset, std::uint64_t end) {
    co_await tenure->drain(never);
    const Result<> erased = co_await tenure->writer.erase(offset, end);
    file->note_write(offset, 0);
    const Result<> reported = co_await tenure->report(never);
    if (!tenure->io.session().is_lost()) co_return erased ? reported : erased;
    co_return fail(Errc::outcome_unknown, "{}; the hole may have been made", Session::lost().error().message);
}

}  // namespace

HeldFile::HeldFile(std::shared_ptr<OpenFile> file, Access access, std::uint64_t lock_losses_seen)
    : file_(std::move(file)),
      access_(access),
      losses_seen_(file_->losses()),
      lock_losses_seen_(lock_losses_seen),
      own_lock_losses_seen_(file_->locks.losses()) {
    file_->add_handle(access);
}

HeldFile::~HeldFile() {
    file_->locks.release(*file_, this);
    file_->remove_handle(access_);
}

Result<> HeldFile::check_locks(bool for_writing) const {
    if (own_lock_losses_seen_ == file_->locks.losses() &&
        (!for_writing || lock_losses_seen_ == file_->table().lock_losses))
        return {};
    return locks_lost();
}

std::unexpected<Error> HeldFile::locks_lost() {
    return fail(Errc::lease_lost, "this client's locks ended with its lease; open the file again");
}

Task<Result<>> HeldFile::punch(std::uint64_t offset, std::uint64_t end, Deadline deadline) {
    auto [tenure, gate] = CO_TRY(co_await file_->ready_to_mutate(access_, deadline));
    CO_TRY(check_locks(true));
    co_return co_await file_->table().detached(erase(file_, tenure, std::move(gate), offset, end), deadline);
}

Task<Result<std::uint64_t>> HeldFile::seek(std::uint64_t offset, std::uint64_t end, Seek what, Deadline deadline) {
    for (;;) {
        const std::shared_ptr<Tenure> tenure = CO_TRY(co_await file_->ready(access_, deadline));
        if (!co_await tenure->writer.drain(deadline)) co_return no_room_in_time();
        auto found = co_await tenure->reader.seek(offset, end, what == Seek::hole, tenure->unreported.sparse, deadline);
        if (!failed_with(found, Errc::lease_lost)) co_return found;
    }
}

Task<Result<>> HeldFile::lock(Lock wanted, Blocking blocking, Deadline deadline) {
    return file_->locks.set(*file_, this, wanted, blocking, [this] { return check_locks(false); }, deadline);
}

Task<Result<Buffer>> HeldFile::read(std::uint64_t offset, std::size_t size, Deadline deadline) {
    Result<Buffer> bytes = co_await read_pieces(offset, size, deadline);
    CO_TRY(check_locks(false));
    co_return bytes;
}

Task<Result<Buffer>> HeldFile::read_pieces(std::uint64_t offset, std::size_t size, Deadline deadline) {
    const Context& context = file_->table().context;
    const std::uint64_t piece_size = context.settings.piece_size;
    if (offset >= max_file_size || size == 0) co_return Buffer();
    size = std::min(size, max_file_size - offset);
    if (size <= piece_size) co_return co_await read_piece(*file_, access_, offset, size, deadline);

    std::vector<Buffer> parts;
    for (std::size_t asked = 0; asked < size;) {
        std::vector<Task<Result<Buffer>>> reads;
        for (; asked < size && reads.size() < pieces_read_at_once; asked += piece_size) {
            reads.push_back(read_piece(*file_, access_, offset + asked, std::min(piece_size, size - asked), deadline));
        }
        for (bool first = true; const Result<Buffer>& part : co_await all_of(context.env.loop, std::move(reads))) {
            const std::size_t done = parts.size() * piece_size;
            const bool is_short = CO_TRY(part).size() < std::min(piece_size, size - done);
            // It may have been read before the piece ahead of it, when the file was shorter than that one shows.
            if (is_short && !first) {
                asked = done;
                break;
            }
            parts.push_back(*part);
            if (is_short) co_return join(parts);
            first = false;
        }
    }
    co_return join(parts);
}

Task<Result<Buffer>> HeldFile::follow(std::uint64_t offset, std::size_t size, Deadline deadline) {
    if (size == 0) co_return Buffer();
    size = std::min(size, file_->table().context.settings.piece_size);
    for (;;) {
        const std::shared_ptr<Tenure> tenure = CO_TRY(co_await file_->ready(access_, deadline));
        Result<Buffer> bytes = co_await tenure->reader.follow(offset, size, deadline);
        if (!failed_with(bytes, Errc::lease_lost)) co_return bytes;
    }
}

Task<Result<>> HeldFile::write(std::uint64_t offset, Buffer data, Deadline deadline) {
    Context& context = file_->table().context;
    std::vector<Writer::Completion> completions;
    std::shared_ptr<Tenure> tenure;
    const auto cut_short = [&, whole = data.size()](const Error& cause) {
        return data.size() == whole ? std::unexpected(cause)
                                    : fail(Errc::outcome_unknown, "{}; part of the write may land", cause.message);
    };
    while (!data.empty()) {
        const Buffer piece = data.slice(0, std::min(data.size(), context.settings.piece_size));
        Semaphore::Permit credit = co_await context.write_budget.acquire(piece.size() + write_overhead, deadline);
        auto entry = credit ? co_await file_->ready_to_mutate(access_, deadline) : no_room_in_time();
        if (!entry) co_return cut_short(entry.error());
        if (file_->losses() > losses_seen_) co_return cut_short(file_->last_loss());
        if (const Result<> locked = check_locks(true); !locked) co_return cut_short(locked.error());
        tenure = entry->first;
        file_->note_write(offset, piece.size());
        if (file_->may_cache()) {
            tenure->writer.write_behind(offset, piece, std::move(credit));
        } else {
            completions.push_back(tenure->writer.write_through(offset, piece, std::move(credit)));
        }
        offset += piece.size();
        data = data.from(piece.size());
    }
    if (completions.empty()) co_return {};
    Result<> written;
    for (const Writer::Completion& completion : completions) {
        if (written)
            written =
                co_await completion.get_or(deadline, fail(Errc::timed_out, "the chunk servers did not answer in time"));
    }
    // Other mounts learn from the mtime that their pages are stale, so it changes after the bytes have.
    if (written && !file_->attributes()) {
        tenure->unreported.overwrote = true;
        tenure->unreported.modified = context.env.loop.wall_time();
        written = co_await tenure->report(deadline);
    }
    if (!written) file_->recall();
    if (failed_with(written, Errc::timed_out) || failed_with(written, Errc::lease_lost)) {
        co_return fail(Errc::outcome_unknown, "{}; the write may have landed", written.error().message);
    }
    co_return written;
}

Task<Result<std::uint64_t>> HeldFile::append(Buffer records, Deadline deadline) {
    if (records.empty()) co_return fail(Errc::invalid_argument, "a record may not be empty");
    if (records.size() > max_record_size) {
        co_return fail(Errc::too_large, "a record of {} bytes is over the limit of {}", records.size(),
                       max_record_size);
    }
    std::optional<AppendQueue::Completion> completion;
    {
        // One that is not queued, for whatever reason, takes with it those that are waiting behind it.
        std::list<bool>& waiting = file_->waiting_appends;
        const auto doomed = waiting.insert(waiting.end(), false);
        const ScopeExit leave([&] {
            if (!completion) std::fill(doomed, waiting.end(), true);
            waiting.erase(doomed);
        });
        const Semaphore::Permit turn = co_await file_->append_order.acquire(1, deadline);
        Semaphore::Permit credit;
        if (turn)
            credit = co_await file_->table().context.write_budget.acquire(records.size() + write_overhead, deadline);
        if (!credit) co_return no_room_in_time();
        const auto [tenure, permit] = CO_TRY(co_await file_->ready_to_mutate(access_, deadline));
        CO_TRY(check_locks(true));
        if (*doomed) co_return fail(Errc::timed_out, "an append ahead of this one failed");
        completion = tenure->appends.push(std::move(records), std::move(credit));
    }
    co_return co_await completion->get_or(
        deadline, fail(Errc::outcome_unknown,
                       "the cluster did not answer in time; the record is in the file once or not at all"));
}

Task<Result<>> HeldFile::flush(Deadline deadline) {
    if (!writes(access_)) co_return {};
    const Loop& loop = file_->table().context.env.loop;
    if (const std::shared_ptr<Tenure> tenure = file_->tenure()) {
        if (!co_await tenure->writer.drain(deadline))
            co_return fail(Errc::timed_out, "writes did not reach the chunk servers in time");
        if (tenure->unreported.overwrote && loop.now() > file_->last_report + report_period) {
            file_->last_report = loop.now();
            // The data is safe whatever becomes of this.
            std::ignore = co_await tenure->report(deadline);
        }
    }
    if (std::exchange(losses_seen_, file_->losses()) < file_->losses()) co_return std::unexpected(file_->last_loss());
    co_return {};
}

}  // namespace gabion::client
