#include "libclient/names/name_cache.h"

#include <algorithm>

namespace gabion::client {
namespace {

/// The cache lease is renewed this often while the cache is in use, and not at all otherwise.
constexpr Duration renewal_period = cache_lease / 4;

constexpr std::size_t bytes_per_name = 500;

/// How many names' worth of memory it takes beyond its own.
std::size_t extra_weight(const InodeView& view) {
    std::size_t bytes = view.target.size();
    for (const auto& [name, value] : view.xattrs) bytes += name.size() + value.size() + (2 * sizeof(std::string));
    return bytes / bytes_per_name;
}

}  // namespace

std::optional<CachedEntry> CachedDirectory::entry(const std::string& name) const {
    if (const auto found = entries.find(name); found != entries.end()) return found->second;
    return complete ? std::optional(CachedEntry{}) : std::nullopt;
}

NameCache::NameCache(Context& context, std::shared_ptr<Session> session, const Stream& stream,
                     std::function<bool(InodeId)> is_open)
    : context_(context),
      session_(std::move(session)),
      stream_(stream),
      is_open_(std::move(is_open)),
      tasks_(context.env.loop) {}

CachedDirectory* NameCache::find_record(InodeId id) {
    const auto found = directories_.find(id);
    return found == directories_.end() ? nullptr : &found->second;
}

CachedFile* NameCache::find_file(InodeId id) {
    const auto found = files_.find(id);
    return found == files_.end() ? nullptr : &found->second;
}

InodeView& NameCache::known_view(InodeId id) {
    CachedFile* file = find_file(id);
    return file != nullptr ? file->view : directories_.at(id).view.value();
}

CachedDirectory& NameCache::record(InodeId id) {
    const auto [entry, is_new] = directories_.try_emplace(id);
    weight_ += is_new ? 1 : 0;
    return entry->second;
}

CachedDirectory* NameCache::directory(InodeId id) {
    CachedDirectory* found = find_record(id);
    const Instant now = context_.env.loop.now();
    if (found == nullptr || now >= (found->is_exclusive() ? session_->end() : lend_until())) return nullptr;
    found->used = now;
    if (now >= next_renewal_ && tasks_.empty()) tasks_.spawn(renew());
    return found;
}

CachedFile* NameCache::file(InodeId id) {
    CachedFile* found = find_file(id);
    return found != nullptr && directory(found->view.parent) != nullptr ? found : nullptr;
}

InodeView* NameCache::view(InodeId id) {
    if (CachedFile* found = file(id)) return &found->view;
    CachedDirectory* found = directory(id);
    return found != nullptr && found->view ? &*found->view : nullptr;
}

bool NameCache::is_gone(InodeId id) {
    for (; !gone_order_.empty() && stream_.is_applied(gone_order_.front().first); gone_order_.pop_front())
        gone_.erase(gone_order_.front().second);
    return gone_.contains(id);
}

Task<> NameCache::renew() {
    const Instant asked = context_.env.loop.now();
    next_renewal_ = asked + renewal_period;
    if (const Result<CacheTerms> terms = co_await session_->call(RenewCache{}, asked + cache_lease))
        accept(*terms, asked);
}

bool NameCache::accept(const CacheTerms& terms, Instant asked) {
    if (terms.epoch < epoch_) return false;
    if (std::exchange(epoch_, terms.epoch) < terms.epoch) {
        for (auto& [id, directory] : directories_) {
            if (!directory.is_exclusive()) empty(directory);
        }
    }
    if (terms.renewed) {
        lease_end_ = std::max(lease_end_, asked + cache_lease);
        next_renewal_ = std::max(next_renewal_, asked + renewal_period);
    }
    return true;
}

void NameCache::admit_inode(const Freshness::Question& question, InodeView view) {
    const InodeId id = view.id();
    if (!view.delegated || !question.holds_for(id) || is_gone(id)) return;
    weight_ += extra_weight(view);
    if (view.is_directory()) {
        if (CachedDirectory& directory = record(id); !directory.view) directory.view = std::move(view);
    } else if (question.holds_for(view.parent) && !is_open_(id) && !files_.contains(id)) {
        CachedDirectory& parent = record(view.parent);
        if (parent.entry(view.name).value_or(CachedEntry{id}).inode != id) return;
        weight_ += parent.entries.try_emplace(view.name, id, view.attributes.kind).second ? 1 : 0;
        files_.try_emplace(id, std::move(view));
    }
}

void NameCache::admit(const Freshness::Question& question, Instant asked, const GetInode& request,
                      const InodeAnswer& answer) {
    trim();
    if (!accept(answer.terms, asked) || answer.obstacle) return;
    if (!request.name.empty() && answer.name_delegated && question.holds_for(request.inode) &&
        !is_gone(request.inode)) {
        if (CachedDirectory& directory = record(request.inode); !directory.entry(request.name)) {
            const Attributes found = answer.inode ? answer.inode->attributes : Attributes{};
            directory.entries.try_emplace(request.name, found.inode, found.kind);
            ++weight_;
        }
    }
    if (answer.inode) admit_inode(question, *answer.inode);
}

void NameCache::admit(const Freshness::Question& question, Instant asked, const std::string& after_name,
                      const ListAnswer& answer) {
    trim();
    if (!accept(answer.terms, asked)) return;
    for (const Listed& listed : answer.listings) {
        const InodeId id = listed.directory.id();
        if (!listed.directory.delegated || !question.holds_for(id) || is_gone(id)) continue;
        admit_inode(question, listed.directory);
        CachedDirectory& directory = record(id);
        auto inode = listed.inodes.begin();
        for (const NamedInode& entry : listed.entries) {
            if (!directory.complete)
                weight_ += directory.entries.try_emplace(entry.name, entry.inode, entry.kind).second ? 1 : 0;
            if (inode == listed.inodes.end() || inode->id() != entry.inode) continue;
            InodeView view = *inode++;
            view.name = entry.name;
            admit_inode(question, std::move(view));
        }
        const bool is_first_page = after_name.empty() || &listed != &answer.listings.front();
        if (directory.complete || (!is_first_page && !(directory.listed_to >= after_name))) continue;
        if (!listed.entries.empty()) directory.listed_to = listed.entries.back().name;
        directory.complete = !listed.more;
        if (directory.complete)
            std::erase_if(directory.entries, [](const auto& entry) { return entry.second.inode == InodeId{}; });
    }
}

void NameCache::add(CachedDirectory& directory, InodeView view, std::uint64_t change) {
    directory.entries[view.name] = {view.id(), view.attributes.kind};
    directory.last_change = change;
    weight_ += 1 + extra_weight(view);
    if (const InodeId id = view.id(); !view.is_directory()) {
        files_[id] = {std::move(view), change};
    } else {
        record(id) = {.view = std::move(view), .complete = true, .tenancy = Tenancy::owned, .last_change = change};
    }
}

void NameCache::remove_name(CachedDirectory& directory, const std::string& name, std::uint64_t change) {
    const auto entry = directory.entries.find(name);
    files_.erase(entry->second.inode);
    freshness_->spoil(entry->second.inode);
    directory.last_change = change;
    if (directory.complete) {
        directory.entries.erase(entry);
    } else {
        entry->second = {};
    }
}

void NameCache::note_growth(const InodeView& view) { weight_ += extra_weight(view); }

void NameCache::note_gone(InodeId id, std::uint64_t change) {
    if (!is_gone(id)) gone_order_.emplace_back(change, *gone_.insert(id).first);
    directories_.erase(id);
}

void NameCache::evict_file(InodeId id) {
    files_.erase(id);
    freshness_->spoil(id);
}

void NameCache::forget_inode(InodeId id) {
    freshness_->spoil(id);
    if (CachedDirectory* directory = find_record(id); directory != nullptr && !directory->is_exclusive())
        directory->view.reset();
    if (const CachedFile* file = find_file(id); file != nullptr && !record(file->view.parent).is_exclusive())
        files_.erase(id);
}

void NameCache::forget_name(InodeId directory, const std::string& name) {
    forget_inode(directory);
    CachedDirectory* found = find_record(directory);
    if (found == nullptr || found->is_exclusive()) return;
    if (const auto entry = found->entries.extract(name)) forget_inode(entry.mapped().inode);
    found->complete = false;
    found->listed_to.reset();
}

void NameCache::forget_directory(InodeId id) {
    freshness_->spoil(id);
    if (CachedDirectory* directory = find_record(id); directory != nullptr && !directory->is_exclusive())
        empty(*directory);
}

void NameCache::empty(CachedDirectory& directory) {
    std::erase_if(directory.entries, [&](const auto& entry) {
        const InodeId inode = entry.second.inode;
        if (directory.is_exclusive() && is_open_(inode)) return false;
        files_.erase(inode);
        return true;
    });
    if (!directory.is_exclusive()) directory.view.reset();
    directory.complete = false;
    directory.listed_to.reset();
}

std::size_t NameCache::weigh(const CachedDirectory& directory) const {
    std::size_t weight = 1 + directory.entries.size() + (directory.view ? extra_weight(*directory.view) : 0);
    for (const auto& [name, entry] : directory.entries) {
        if (const auto file = files_.find(entry.inode); file != files_.end()) weight += extra_weight(file->second.view);
    }
    return weight;
}

void NameCache::trim() {
    const std::size_t limit = context_.settings.names_cached;
    if (weight_ <= limit) return;
    std::vector<std::pair<Instant, InodeId>> by_use;
    by_use.reserve(directories_.size());
    for (const auto& [id, directory] : directories_) by_use.emplace_back(directory.used, id);
    std::ranges::sort(by_use, std::greater());

    weight_ = 0;
    for (const auto& [used, id] : by_use) {
        CachedDirectory& directory = directories_.at(id);
        if (const std::size_t weight = weigh(directory); weight_ + weight <= limit / 4 * 3) {
            weight_ += weight;
            continue;
        }
        context_.env.log.probe("names evicted");
        freshness_->spoil(id);
        barrier_ = std::max(barrier_, directory.last_change);
        empty(directory);
        // The master must go on sending word of it while the caller may be reusing something.
        if (directory.tenancy == Tenancy::shared && used + cache_lease < context_.env.loop.now())
            directories_.erase(id);
    }
}

}  // namespace gabion::client
