#include "fuse/listings.h"

#include <algorithm>
#include <unordered_map>

#include "fuse/attributes.h"

namespace gabion::fuse {
namespace {

constexpr std::hash<std::string> hash_of;

/// Yields the room that the entry needs, and adds it only if that is there.
std::size_t add_entry(const Call& call, std::span<char> room, const std::string& name, const fuse_entry_param& entry,
                      std::uint64_t next_offset, Listings::Detail detail) {
    const auto next = static_cast<off_t>(next_offset);
    if (detail == Listings::Detail::names) {
        return fuse_add_direntry(call.request, room.data(), room.size(), name.c_str(), &entry.attr, next);
    }
    return fuse_add_direntry_plus(call.request, room.data(), room.size(), name.c_str(), &entry, next);
}

}  // namespace

Task<Result<std::span<const NamedInode>>> Listing::read(std::uint64_t& offset, Deadline deadline) {
    if (offset == 0) {
        pages_.clear();
        complete_ = false;
    }
    for (;; ++offset) {
        while (!complete_ && (pages_.empty() || offset >= pages_.back().end())) CO_TRY(co_await fetch_next(deadline));
        const auto page = std::ranges::upper_bound(pages_, offset, {}, &Page::end);
        if (page == pages_.end()) co_return std::span<const NamedInode>();
        if (page != pages_.begin() + current_) CO_TRY(co_await fetch_again(page - pages_.begin(), deadline));
        const auto rest = std::span<const NamedInode>(entries_).subspan(offset - page->first);
        if (!rest.front().name.empty()) co_return rest;
    }
}

Task<Result<DirectoryPage>> Listing::fetch(std::string after_name, Deadline deadline) {
    DirectoryPage page = CO_TRY(co_await core_.list(directory_, after_name, deadline));
    if (after_name.empty()) {
        page.entries.insert(page.entries.begin(), {{".", directory_, InodeKind::directory},
                                                   {"..", is_root_ ? directory_ : page.parent, InodeKind::directory}});
    }
    co_return page;
}

Task<Result<>> Listing::fetch_next(Deadline deadline) {
    DirectoryPage fetched = CO_TRY(co_await fetch(pages_.empty() ? "" : pages_.back().last_name, deadline));
    complete_ = !fetched.more;
    if (fetched.entries.empty()) co_return {};

    Page page{.first = pages_.empty() ? 0 : pages_.back().end(), .last_name = fetched.entries.back().name};
    page.hashes.reserve(fetched.entries.size());
    for (const NamedInode& entry : fetched.entries) page.hashes.push_back(hash_of(entry.name));
    current_ = pages_.size();
    pages_.push_back(std::move(page));
    entries_ = std::move(fetched.entries);
    co_return {};
}

// What has been added since has no position and is left out, as POSIX allows.
Task<Result<>> Listing::fetch_again(std::size_t index, Deadline deadline) {
    const Page& page = pages_[index];
    std::unordered_map<std::size_t, std::size_t> places;
    for (std::size_t place = 0; place < page.hashes.size(); ++place) places.emplace(page.hashes[place], place);

    std::vector<NamedInode> entries(page.hashes.size());
    for (std::string after_name = index == 0 ? "" : pages_[index - 1].last_name; after_name < page.last_name;) {
        DirectoryPage fetched = CO_TRY(co_await fetch(after_name, deadline));
        after_name = fetched.more ? fetched.entries.back().name : page.last_name;
        for (NamedInode& entry : fetched.entries) {
            const auto place = places.find(hash_of(entry.name));
            if (place != places.end()) entries[place->second] = std::move(entry);
        }
    }
    current_ = index;
    entries_ = std::move(entries);
    co_return {};
}

Answer Listings::open(Call call, InodeId directory, fuse_file_info info) {
    info.fh = ++last_number_;
    if (fuse_reply_open(call.request, &info) == 0) open_.try_emplace(info.fh, core_, directory, directory == root_);
    co_return {};
}

Answer Listings::read(Call call, InodeId directory, std::uint64_t number, std::uint64_t offset, std::size_t size,
                      Detail detail) {
    const std::span<const NamedInode> entries = CO_TRY(co_await open_.at(number).read(offset, call.deadline));
    const auto reply = std::make_unique_for_overwrite<char[]>(size);
    std::span<char> room(reply.get(), size);
    for (const NamedInode& entry : entries) {
        ++offset;
        if (entry.name.empty()) continue;
        // Describing an entry lends it, so first see whether it fits.
        if (add_entry(call, {}, entry.name, {}, offset, detail) > room.size()) break;
        room =
            room.subspan(add_entry(call, room, entry.name, describe(call, directory, entry, detail), offset, detail));
    }
    fuse_reply_buf(call.request, reply.get(), size - room.size());
    co_return {};
}

// The page may be old, so only what the core says now is lent. Without a node id, the kernel takes just the name.
fuse_entry_param Listings::describe(const Call& call, InodeId directory, const NamedInode& entry, Detail detail) {
    if (detail == Detail::attributes && entry.name != "." && entry.name != "..") {
        if (const std::optional<client::Stat> stat = core_.peek(directory, entry.name)) {
            if (const auto lent = lends_.lend_listed(call.caller.pid, {{directory, entry.name}, call.node}, *stat))
                return *lent;
        }
    }
    return {.attr = {.st_ino = raw(entry.inode), .st_mode = type_bits(entry.kind)}};
}

}  // namespace gabion::fuse
