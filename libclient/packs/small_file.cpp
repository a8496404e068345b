#include "libclient/packs/small_file.h"

#include <algorithm>

#include "common/posix/rules.h"
#include "libclient/workspace.h"

namespace gabion::client {
namespace {

/// One that stays open gets a hold, which unlike a cache lease outlasts a change of leader.
constexpr Duration max_open_time = 400ms;

constexpr std::size_t max_open = 256;

/// Each store writes the whole file again.
constexpr int max_stores = 8;

/// A pack has no holes, so a file with a larger one goes to a chunk of its own.
constexpr std::uint64_t max_gap = 4 * block_size;

constexpr std::uint64_t max_prefetch_bytes = 1 * MiB;

/// Those after it in its directory, which a program that reads them all is likely to take in that order.
std::vector<PackReader::Range> likely_next(Workspace& space, const InodeView& view) {
    std::vector<PackReader::Range> ranges;
    const auto& entries = space.names.record(view.parent).entries;
    std::uint64_t bytes = 0;
    std::size_t left = space.pack_reader.appetite();
    for (auto entry = entries.upper_bound(view.name); entry != entries.end() && left > 0; ++entry, --left) {
        const CachedFile* file = space.names.find_file(entry->second.inode);
        if (file == nullptr || file->view.packed.value_or(PackPlace{}).chunk == ChunkId{}) continue;
        // The size of an open one may not be that of its bytes in the pack.
        const PackReader::Range range{*file->view.packed, file->view.attributes.size, file->view.id()};
        if (space.small_files.find(file->view.id()) != nullptr || space.pack_reader.has(range)) continue;
        bytes += range.size;
        if (bytes > max_prefetch_bytes) break;
        ranges.push_back(range);
    }
    return ranges;
}

}  // namespace

Opening::~Opening() {
    if (small) small->leave(*this);
}

SmallFile::SmallFile(std::shared_ptr<Workspace> space, InodeView view)
    : space_(std::move(space)), view_(std::move(view)), opened_(space_->context.env.loop.now()) {}

SmallFile::~SmallFile() { space_->small_files.remove(*this); }

void SmallFile::join(Opening& opening) {
    opening.small = shared_from_this();
    openings_.push_back(&opening);
}

void SmallFile::leave(Opening& opening) {
    std::erase(openings_, &opening);
    if (!openings_.empty() || phase_ != Phase::open) return;
    store();
    // The cache must not show the file without its bytes, and somebody must hear if they cannot be stored.
    const auto linger = [](std::shared_ptr<SmallFile> self) -> Task<> { std::ignore = co_await self->flush(never); };
    if (stores_under_way_ > 0) space_->files.tasks.spawn(linger(shared_from_this()));
}

bool SmallFile::is_usable() { return phase_ == Phase::open && space_->names.file(view_.id()) != nullptr; }

bool SmallFile::has_writer() const {
    return std::ranges::any_of(openings_, [](const Opening* opening) { return writes(opening->access); });
}

CachedFile* SmallFile::writable() {
    const bool may_write =
        phase_ == Phase::open && stores_ < max_stores && space_->claims.active(view_.parent) != nullptr;
    return may_write ? space_->names.file(view_.id()) : nullptr;
}

Task<Result<bool>> SmallFile::load(Deadline deadline) {
    if (!contents_ && is_usable()) {
        const PackReader::Range range{view_.packed.value(), view_.attributes.size, view_.id()};
        std::optional<Buffer> bytes = space_->pack_reader.find(range);
        if (!bytes) {
            Result<Buffer> fetched = co_await space_->pack_reader.fetch(range, likely_next(*space_, view_), deadline);
            if (failed_with(fetched, Errc::timed_out)) co_return std::unexpected(fetched.error());
            if (failed_with(fetched, Errc::not_found)) space_->context.env.log.probe("reader found a pack gone");
            if (fetched) bytes = *fetched;
        }
        if (bytes && !contents_) contents_ = text_of(bytes->span());
    }
    co_return contents_&& is_usable();
}

Task<Result<std::optional<Buffer>>> SmallFile::read(std::uint64_t offset, std::size_t size, Deadline deadline) {
    if (!CO_TRY(co_await load(deadline))) co_return std::nullopt;
    co_return Buffer::copy_of(bytes_of(std::string_view(*contents_).substr(std::min(offset, contents_->size()), size)));
}

bool SmallFile::fits(std::uint64_t offset, std::uint64_t end) const {
    return end <= space_->session->packed_limit() &&
           offset < (contents_ ? contents_->size() : view_.attributes.size) + max_gap;
}

void SmallFile::note_change(CachedFile& file) {
    attributes_changed_ = true;
    if (contents_changed_) file.view.attributes.allocated = file.view.attributes.size = contents_->size();
    space_->claims.note_change(view_.parent);
}

Task<Result<bool>> SmallFile::write(std::uint64_t offset, Buffer data, Deadline deadline) {
    if (writable() == nullptr || !fits(offset, offset + data.size()) || !CO_TRY(co_await load(deadline)))
        co_return false;
    CachedFile* file = writable();
    if (file == nullptr) co_return false;
    if (offset > contents_->size()) contents_->resize(offset);
    contents_->replace(offset, data.size(), text_of(data.span()));
    contents_changed_ = true;
    file->view.attributes.modified = file->view.attributes.changed = space_->context.env.loop.wall_time();
    note_change(*file);
    co_return true;
}

Task<Result<bool>> SmallFile::set_attributes(AttributeChanges changes, Deadline deadline) {
    if (writable() == nullptr || (changes.size && !fits(*changes.size, *changes.size))) co_return false;
    if (changes.size > 0U && !CO_TRY(co_await load(deadline))) co_return false;
    CachedFile* file = writable();
    if (file == nullptr) co_return false;
    const std::uint64_t size_before = file->view.attributes.size;
    CO_TRY(posix::change_attributes(file->view, changes, space_->context.env.loop.wall_time()));
    if (file->view.attributes.size != size_before) {
        if (!contents_) contents_.emplace();
        contents_->resize(file->view.attributes.size);
        contents_changed_ = true;
    }
    note_change(*file);
    co_return true;
}

void SmallFile::store() {
    CachedFile* file = attributes_changed_ ? space_->names.find_file(view_.id()) : nullptr;
    if (file == nullptr) return;
    attributes_changed_ = false;
    Rewrite change{file->view.attributes};
    Stream::Contents contents;
    if (std::exchange(contents_changed_, false)) {
        ++stores_;
        file->view.packed = change.contents = PackPlace{};
        contents.bytes = Buffer::copy_of(bytes_of(*contents_));
        stores_under_way_ += contents.bytes.empty() ? 0 : 1;
        contents.on_stored = [file = weak_from_this(), bytes = contents.bytes](const Result<PackPlace>& place) {
            if (const auto self = file.lock()) self->note_stored(bytes, place);
        };
    }
    const WallTime time = change.attributes.changed;
    file->last_change = space_->stream.push({time, change}, file->view.copies, std::move(contents));
    space_->names.record(view_.parent).last_change = file->last_change;
}

void SmallFile::note_stored(const Buffer& bytes, const Result<PackPlace>& place) {
    --stores_under_way_;
    if (!place) {
        note_loss(place.error());
        return begin_promotion();
    }
    space_->pack_reader.keep(*place, bytes);
    if (CachedFile* file = space_->names.find_file(view_.id()); file != nullptr && file->view.attributes.size > 0)
        file->view.packed = *place;
}

void SmallFile::note_loss(const Error& error) {
    if (openings_.empty())
        space_->context.env.log.error("writes to inode {} were lost: {}", raw(view_.id()), error.message);
    for (Opening* opening : openings_) {
        if (writes(opening->access))
            opening->loss = {error.code, fmt::format("an earlier write was lost: {}", error.message)};
    }
}

std::uint64_t SmallFile::last_change() const {
    const CachedFile* file = space_->names.find_file(view_.id());
    return file == nullptr ? 0 : file->last_change;
}

Task<Result<>> SmallFile::flush(Deadline deadline) {
    store();
    const Result<> durable = co_await space_->stream.await_durable(last_change(), deadline);
    if (!failed_with(durable, Errc::lease_lost)) co_return durable;
    // The promotion hands the loss out to those that write.
    const bool is_handed_out = has_writer();
    CO_TRY(co_await promote(deadline));
    co_return is_handed_out ? Result<>() : durable;
}

void SmallFile::begin_promotion() {
    if (phase_ != Phase::open) return;
    phase_ = Phase::promoting;
    space_->files.tasks.spawn(run_promotion(shared_from_this()));
}

Task<Result<>> SmallFile::promote(Deadline deadline) {
    begin_promotion();
    if (!co_await promoted_.until([this] { return phase_ != Phase::promoting; }, deadline))
        co_return fail(Errc::timed_out, "the file could not be opened in time; another client may have it");
    co_return {};
}

// Until the hold has been logged, the directory's delegation keeps others from deleting the file. If they cannot wait
// for this client, the masters keep what they delete for a client lease.
Task<> SmallFile::take_hold(bool hurried) {
    const std::shared_ptr<OpenFile> file = space_->files.get(view_.id());
    if (hurried) file->hurry();
    const Access access = has_writer() ? Access::write : Access::read;
    const HeldFile keeper(file, access, 0);
    for (Opening* opening : openings_)
        opening->held = std::make_unique<HeldFile>(file, opening->access, opening->lock_losses_seen);
    std::ignore = co_await file->ready(access, never);
}

Task<> SmallFile::run_promotion(std::shared_ptr<SmallFile> /*self*/) {
    const InodeId inode = view_.id();
    store();
    const std::uint64_t change = last_change();
    const Result<> applied = co_await space_->stream.await_applied(change, never);
    if (!applied && !space_->stream.is_durable(change)) note_loss(applied.error());
    if (const CachedFile* file = space_->names.find_file(inode)) view_ = file->view;
    space_->names.evict_file(inode);

    const CachedDirectory* parent = space_->names.find_record(view_.parent);
    const bool hurried = parent != nullptr && parent->is_exclusive() && !space_->session->is_lost();
    if (!openings_.empty()) co_await take_hold(hurried);
    space_->context.env.log.probe("small file promoted");
    phase_ = Phase::promoted;
    for (Opening* opening : std::exchange(openings_, {})) opening->small.reset();
    space_->small_files.remove(*this);
    promoted_.notify();
    // The directory's delegation no longer covers what the caller has kept of the file.
    if (space_->files.drop_caches) co_await space_->files.drop_caches({.inode = inode});
}

SmallFiles::SmallFiles(Workspace& space) : space_(space), tasks_(space.context.env.loop) {}

SmallFile* SmallFiles::find(InodeId inode) const {
    const auto found = files_.find(inode);
    return found == files_.end() ? nullptr : found->second;
}

std::shared_ptr<SmallFile> SmallFiles::open(InodeId inode, Access access) {
    const CachedFile* cached = space_.names.file(inode);
    if (cached == nullptr || !cached->view.packed || (access != Access::read && access != Access::write) ||
        space_.names.freshness().is_changing(inode) || space_.names.freshness().is_changing(cached->view.parent)) {
        return nullptr;
    }
    const Tenancy tenancy = space_.names.record(cached->view.parent).tenancy;
    if (access == Access::write ? tenancy != Tenancy::owned : tenancy == Tenancy::yielding) return nullptr;
    if (SmallFile* file = find(inode))
        return file->phase_ == SmallFile::Phase::open ? file->shared_from_this() : nullptr;
    return is_full() ? nullptr : add(inode);
}

bool SmallFiles::is_full() const { return files_.size() >= max_open; }

std::shared_ptr<SmallFile> SmallFiles::add(InodeId inode) {
    auto file = std::make_shared<SmallFile>(space_.shared_from_this(), space_.names.known_view(inode));
    files_[inode] = file.get();
    if (tasks_.empty()) tasks_.spawn(promote_old());
    return file;
}

void SmallFiles::remove(const SmallFile& file) {
    if (find(file.view_.id()) == &file) files_.erase(file.view_.id());
    changed_.notify();
}

void SmallFiles::store_all() const {
    for (const auto& [inode, file] : files_) file->store();
}

void SmallFiles::promote_in(InodeId directory) const {
    for (const auto& [inode, file] : files_) {
        if (file->view_.parent == directory) file->begin_promotion();
    }
}

void SmallFiles::promote_all() const {
    for (const auto& [inode, file] : files_) file->begin_promotion();
}

Task<bool> SmallFiles::await_none_in(InodeId directory, Deadline deadline) {
    const auto is_promoting = [directory](const auto& entry) {
        return entry.second->view_.parent == directory && entry.second->phase_ == SmallFile::Phase::promoting;
    };
    return changed_.until([this, is_promoting] { return std::ranges::none_of(files_, is_promoting); }, deadline);
}

Task<> SmallFiles::promote_old() {
    const Loop& loop = space_.context.env.loop;
    while (!files_.empty()) {
        co_await sleep_until(loop.after(max_open_time / 4));
        for (const auto& [inode, file] : files_) {
            if (file->opened_ + max_open_time < loop.now()) file->begin_promotion();
        }
    }
}

}  // namespace gabion::client
