#include "libclient/cache/open_file.h"

#include "common/base/scope_exit.h"
#include "common/posix/rules.h"
#include "libclient/cache/file_table.h"

namespace gabion::client {
namespace {

/// A file that is in use without a delegation asks for one this often, in case the other clients have gone.
constexpr Duration attempt_period = 1s;

/// The keeper cannot answer a recall while it measures, so it would rather give the delegation back.
constexpr Duration measure_limit = 1s;

}  // namespace

HoldWish hold_for(Access access) {
    return {writes(access) ? HoldMode::write : HoldMode::read, access == Access::read || access == Access::write};
}

OpenFile::OpenFile(FileTable& table, InodeId inode) : table_(table), inode_(inode) {}

OpenFile::~OpenFile() { table_.forget(inode_); }

void OpenFile::add_handle(Access access) {
    ++handles_.at(std::to_underlying(access));
    refusal_.reset();
    if (!std::exchange(keeping_, true)) table_.tasks.spawn(keep(shared_from_this()));
    wake();
}

void OpenFile::remove_handle(Access access) {
    --handles_.at(std::to_underlying(access));
    wake();
}

HoldWish OpenFile::wanted() const {
    const bool shares = handles(Access::append) + handles(Access::follow) > 0;
    if (handles(Access::write) + handles(Access::append) > 0) return {HoldMode::write, !shares};
    if (handles(Access::read) + handles(Access::follow) > 0) return {HoldMode::read, !shares};
    return {};
}

bool OpenFile::suits(Access access) const {
    const HoldWish needed = hold_for(access);
    return tenure_ && !releasing_ && !cutting_ && tenure_->io.session().is_valid() && hold_.mode >= needed.mode &&
           (needed.delegated || !hold_.delegated);
}

void OpenFile::begin_tenure(std::shared_ptr<Session> session) {
    tenure_ = std::make_shared<Tenure>(table_.context, std::move(session), inode_,
                                       std::bind_front(&OpenFile::note_loss, this),
                                       [this] { std::ranges::fill(waiting_appends, true); });
}

void OpenFile::adopt(std::shared_ptr<Session> session, const InodeView& view) {
    // Another caller may have found the name and opened the file first. Its keeper's own request then follows this one.
    if (tenure_) return;
    begin_tenure(std::move(session));
    hold_ = view.hold;
    tenure_->reset(hold_.delegated);
    if (hold_.delegated) attributes_ = view.attributes;
    copies_ = view.copies;
    last_attempt_ = table_.context.env.loop.now();
}

Task<Result<std::shared_ptr<Tenure>>> OpenFile::ready(Access access, Deadline deadline) {
    while (!suits(access)) {
        if (refusal_) co_return std::unexpected(*refusal_);
        CO_TRY(co_await table_.lease.session(deadline));
        if (!suits(access) && !refusal_ && !co_await changed_.wait(deadline)) {
            co_return fail(Errc::timed_out, "the file could not be opened in time; another client may have it");
        }
    }
    if (!hold_.delegated && wanted().delegated && table_.context.env.loop.now() > last_attempt_ + attempt_period) {
        wants_delegation_ = true;
        wake();
    }
    co_return tenure_;
}

Task<Result<std::pair<std::shared_ptr<Tenure>, Semaphore::Permit>>> OpenFile::ready_to_mutate(Access access,
                                                                                              Deadline deadline) {
    for (;;) {
        CO_TRY(co_await ready(access, deadline));
        Semaphore::Permit permit = co_await gate_.acquire(1, deadline);
        if (!permit) co_return fail(Errc::timed_out, "earlier writes to the file did not end in time");
        if (suits(access)) co_return std::pair(tenure_, std::move(permit));
    }
}

std::optional<Stat> OpenFile::cached_stat() const {
    if (!attributes_ || !tenure_->io.session().is_valid()) return std::nullopt;
    return Stat{*attributes_, yielding_ ? Instant{} : tenure_->io.session().end()};
}

void OpenFile::note_write(std::uint64_t offset, std::uint64_t size) {
    tenure_->read_ahead.forget();
    tenure_->unreported.overwrote = true;
    tenure_->unreported.modified = table_.context.env.loop.wall_time();
    if (!attributes_) return;
    if (attributes_->size == 0 && size > 0 && is_exclusive())
        tenure_->writer.offer_packer(std::bind_front(&OpenFile::pack, this));
    if (size > 0) attributes_->size = std::max(attributes_->size, offset + size);
    // At most, until the chunks have said how much of it was new.
    attributes_->allocated = std::min(attributes_->size, attributes_->allocated + round_up(size, block_size));
    attributes_->modified = attributes_->changed = tenure_->unreported.modified;
}

Task<Result<>> OpenFile::pack(Buffer bytes) {
    // This runs among the tenure's own tasks, so it must not keep the tenure alive.
    Tenure* tenure = tenure_.get();
    const Session& session = tenure->io.session();
    const Result<> stored = co_await table_.pack_file(
        session, attributes_.value(), copies_ == 0 ? session.default_copies() : copies_, std::move(bytes));
    tenure->layout.reset(true);
    table_.context.env.log.probe("held file packed");
    co_return stored;
}

void OpenFile::absorb(const InodeView& view) {
    ++changes_absorbed_;
    if (!attributes_) return;
    attributes_->links = view.attributes.links;
    if (tenure_->writer.idle() && !tenure_->unreported.overwrote && view.attributes.size == attributes_->size)
        attributes_->allocated = view.attributes.allocated;
    attributes_->changed = std::max(attributes_->changed, view.attributes.changed);
}

void OpenFile::recall() {
    recalled_ = hold_.delegated;
    wake();
}

// The size that the delegation let this client assume is now wrong.
void OpenFile::note_loss(const Error& error) {
    ++losses_;
    last_loss_ = {error.code, fmt::format("an earlier write was lost: {}", error.message)};
    recall();
}

Task<> OpenFile::keep(std::shared_ptr<OpenFile> /*self*/) {
    for (;;) {
        const HoldWish wish = wanted();
        if (tenure_ && (tenure_->io.session().is_lost() || wish.mode == HoldMode::none)) {
            co_await give_up(HoldMode::none);
        } else if (wish.mode == HoldMode::none) {
            break;
        } else if (hold_.delegated && (recalled_ || !wish.delegated || wish.mode > hold_.mode)) {
            co_await give_up(hold_.mode);
        } else if (!refusal_ && (wish.mode > hold_.mode || (wants_delegation_ && wish.delegated && !hold_.delegated))) {
            co_await acquire();
        } else {
            co_await changed_.wait();
            continue;
        }
        changed_.notify();
    }
    keeping_ = false;
}

Task<> OpenFile::acquire() {
    const HoldWish wish = wanted();
    const bool is_needed = wish.mode > hold_.mode;
    wants_delegation_ = false;
    const Result<Outcome> outcome = co_await try_acquire(wish);
    last_attempt_ = table_.context.env.loop.now();
    if (!is_needed || failed_with(outcome, Errc::lease_lost) || failed_with(outcome, Errc::outcome_unknown)) co_return;
    const Result<> cleared =
        outcome && outcome->obstacle ? co_await table_.lease.make_way(*outcome->obstacle, never) : Result<>();
    if (!outcome || !cleared) refusal_ = outcome ? cleared.error() : outcome.error();
}

Task<Result<Outcome>> OpenFile::try_acquire(HoldWish wish) {
    std::shared_ptr<Session> session = CO_TRY(co_await table_.lease.session(never));
    const Semaphore::Permit no_mutations = co_await gate_.acquire();
    if (!tenure_) begin_tenure(std::move(session));
    co_await tenure_->drain(never);
    CO_TRY(co_await tenure_->report(never));
    const bool is_prompt =
        std::exchange(hurried_, false) || wish.mode == HoldMode::read || hold_.mode == HoldMode::write;
    const ChangeQueue queue = is_prompt ? ChangeQueue::prompt : ChangeQueue::ordinary;
    const std::uint64_t absorbed_with_hold = changes_absorbed_ + 1;
    const Outcome outcome = CO_TRY(co_await tenure_->io.session().submit(SetHold{inode_, wish}, queue, never));
    if (outcome.obstacle) co_return outcome;

    const InodeView& view = outcome.inodes.at(0);
    tenure_->reset(false);
    if (view.hold.delegated) {
        const auto measured = co_await measure(tenure_->io, view, table_.context.env.loop.after(measure_limit));
        // Another of this client's changes, such as an unlink, may be newer than the view.
        const bool is_current = measured && changes_absorbed_ == absorbed_with_hold;
        tenure_->reset(is_current);
        if (is_current) attributes_ = measured->first;
        copies_ = view.copies;
        recalled_ = !is_current;
    }
    hold_ = view.hold;
    co_return outcome;
}

Task<> OpenFile::give_up(HoldMode kept) {
    // Dropping the caller's caches may have to wait for its reads and writes, so those go on until it is done.
    yielding_ = true;
    if (attributes_ && table_.drop_caches) co_await table_.drop_caches({.inode = inode_});
    const Semaphore::Permit no_mutations = co_await gate_.acquire();
    // A handle that was opened meanwhile may be reading, so it keeps the hold.
    if (!tenure_->io.session().is_lost() && wanted().mode != HoldMode::none) kept = hold_.mode;
    releasing_ = kept == HoldMode::none;
    co_await tenure_->drain(never);

    if (std::exchange(attributes_, std::nullopt)) ++table_.delegations_ended;
    ++epoch_;
    tenure_->reset(false);
    if (kept != HoldMode::none) co_await locks.publish(*this);
    // Both fail only if the session is lost, and its holds with it.
    if (hold_.mode != HoldMode::none && co_await tenure_->report(never)) {
        std::ignore = co_await tenure_->io.session().submit(SetHold{inode_, {kept, false}}, ChangeQueue::prompt, never);
    }
    hold_ = {kept, false};
    if (kept == HoldMode::none) {
        tenure_.reset();
        locks.clear();
    }
    recalled_ = yielding_ = releasing_ = false;
    last_attempt_ = table_.context.env.loop.now();
}

Task<Result<Outcome>> OpenFile::set_attributes(std::shared_ptr<Session> session, SetAttributes change,
                                               Deadline deadline) {
    const Semaphore::Permit no_mutations = co_await gate_.acquire(1, deadline);
    const std::shared_ptr<Tenure> tenure = tenure_;
    if (!no_mutations || (tenure && !co_await tenure->drain(deadline)))
        co_return fail(Errc::timed_out, "earlier writes to the file did not end in time");
    if (tenure && !tenure->io.session().is_lost()) {
        if (const Result<> reported = co_await tenure->report(deadline); !reported) {
            co_return fail(tenure->io.session().is_lost() ? Errc::lease_lost : Errc::timed_out, "{}",
                           reported.error().message);
        }
    }
    // Reads must not go on from the cache once the master may have made the cut.
    cutting_ = change.changes.size.has_value() && attributes_.has_value();
    epoch_ += cutting_ ? 1 : 0;
    const ScopeExit resume([this] {
        cutting_ = false;
        wake();
    });
    // Once it is sent, its outcome must be seen here, or the cached attributes would be wrong.
    Result<Outcome> outcome = co_await session->submit(change, ChangeQueue::ordinary, never);
    // This client's own writes stay held back meanwhile, or they would open a new chunk each time.
    while (outcome && outcome->obstacle && outcome->obstacle->need == Need::cut && !session->is_lost()) {
        CO_TRY(co_await table_.lease.make_way(*outcome->obstacle, deadline));
        outcome = co_await session->submit(change, ChangeQueue::ordinary, never);
    }
    if (!outcome || outcome->obstacle || !tenure) co_return outcome;
    if (attributes_) {
        const Attributes before = std::exchange(*attributes_, outcome->inodes.at(0).attributes);
        if (!posix::new_size(change.changes, before.size)) attributes_->size = before.size;
    }
    if (change.changes.size) tenure->reset(attributes_.has_value());
    co_return outcome;
}

void OpenFile::confirm_cuts(std::uint64_t cuts) {
    if (tenure_ && !std::exchange(confirming_, true)) table_.tasks.spawn(send_confirmation(shared_from_this(), cuts));
}

Task<> OpenFile::send_confirmation(std::shared_ptr<OpenFile> /*self*/, std::uint64_t cuts) {
    if (const std::shared_ptr<Tenure> tenure = tenure_) {
        co_await tenure->drain(never);
        std::ignore = co_await tenure->io.session().submit(ConfirmCuts{inode_, cuts}, ChangeQueue::prompt, never);
    }
    confirming_ = false;
}

}  // namespace gabion::client
