#include "fuse/listings.h"

#include <algorithm>

#include "fuse/attributes.h"

namespace gabion::fuse {

void Listings::open(fuse_req_t request, fuse_file_info info) {
    info.fh = ++last_number_;
    if (fuse_reply_open(request, &info) == 0) open_.try_emplace(info.fh);
}

// The kernel reads one descriptor at a time, and releases it only afterwards.
Answer Listings::read(Call call, InodeId directory, std::uint64_t number, std::uint64_t offset, std::size_t size) {
    Listing& listing = open_.at(number);
    if (offset == 0) listing = {};
    while (offset >= listing.entries.size() && !listing.complete) {
        CO_TRY(co_await fetch_more(directory, listing, call.deadline));
    }

    const auto reply = std::make_unique_for_overwrite<char[]>(size);
    std::size_t used = 0;
    for (; offset < listing.entries.size(); ++offset) {
        const NamedInode& entry = listing.entries[offset];
        const struct stat values{.st_ino = raw(entry.inode), .st_mode = type_bits(entry.kind)};
        const std::size_t needed = fuse_add_direntry(call.request, reply.get() + used, size - used, entry.name.c_str(),
                                                     &values, static_cast<off_t>(offset + 1));
        if (needed > size - used) break;
        used += needed;
    }
    fuse_reply_buf(call.request, reply.get(), used);
    co_return {};
}

Task<Result<>> Listings::fetch_more(InodeId directory, Listing& listing, Deadline deadline) {
    DirectoryPage page = CO_TRY(co_await core_.list(directory, listing.last_name, deadline));
    if (listing.entries.empty()) {
        listing.entries = {{".", directory, InodeKind::directory}, {"..", page.parent, InodeKind::directory}};
    }
    if (!page.entries.empty()) listing.last_name = page.entries.back().name;
    std::ranges::move(page.entries, std::back_inserter(listing.entries));
    listing.complete = !page.more;
    co_return {};
}

}  // namespace gabion::fuse
