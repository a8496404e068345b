#include "fuse/page_cache.h"

#include <fcntl.h>

#include <ranges>

namespace gabion::fuse {
namespace {

/// The request that has a page locked may itself be waiting for this recall, as when the lease was lost. So after this
/// time the recall is answered, and the pages go later. Meanwhile every cached read checks the attributes first.
constexpr Duration page_patience = 1s;

constexpr Duration undelegated_page_life = 50ms;

}  // namespace

// A descriptor cannot leave the page cache when the delegation goes, and there it is not quite safe: when a file has
// grown, the kernel raises its size before it drops the last page, so another reader may see the zeros that fill it.
// Hence the page cache is used only on request, and for SQLite's index where that cannot be mapped otherwise. SQLite
// reads it through the mapping alone, which has pages on any kernel.
bool PageCache::suits(InodeId inode, int flags, bool delegated) const {
    // It would split appends at page edges, and cost a write-only descriptor a copy for nothing.
    if ((flags & O_ACCMODE) == O_WRONLY || (flags & (O_APPEND | O_DIRECT)) != 0) return false;
    return (requested_ && delegated) ||
           (!device_.maps_uncached() && (flags & O_ACCMODE) == O_RDWR && known_.is_sqlite_index(inode));
}

std::shared_ptr<PageCache::File> PageCache::track(InodeId inode) {
    std::shared_ptr<File> file = files_[inode].lock();
    if (!file) {
        file = {new File{.inode = inode}, [this](const File* unused) {
                    files_.erase(unused->inode);
                    delete unused;
                }};
        files_[inode] = file;
    }
    return file;
}

void PageCache::suspect_privileges(InodeId inode) {
    if (!files_.contains(inode)) return;
    const std::shared_ptr<File> file = track(inode);
    file->unprivileged_until = {};
    file->may_have_capability = true;
}

Task<> PageCache::drop(InodeId inode) {
    if (stopped_ || !files_.contains(inode)) co_return;
    suspect_privileges(inode);
    device_.void_attributes(raw(inode));
    const Later<bool> dropped;
    drops_.spawn(drop_pages({inode}, dropped));
    co_await dropped.get(loop_.loop().after(page_patience));
}

// A drop also voids the attributes that are on their way, on which a read through the page cache relies for the size.
void PageCache::drop_soon(InodeId inode) {
    if (requested_) return;
    if (doomed_.empty() && !stopped_) drops_.spawn(drop_doomed());
    doomed_.insert(inode);
}

Task<> PageCache::drop_doomed() {
    co_await sleep_until(loop_.loop().after(undelegated_page_life));
    for (const InodeId inode : std::exchange(doomed_, {})) drops_.spawn(drop_pages({inode}, {}));
}

Task<> PageCache::write_back(Deadline deadline) {
    const auto open = std::views::keys(files_);
    const Later<bool> dropped;
    drops_.spawn(drop_pages({open.begin(), open.end()}, dropped));
    co_await dropped.get(deadline);
}

Task<> PageCache::drop_pages(std::vector<InodeId> inodes, Later<bool> dropped) {
    co_await loop_.offload([this, inodes = std::move(inodes)] {
        for (const InodeId inode : inodes) device_.void_pages(raw(inode));
    });
    dropped.set(true);
}

Task<> PageCache::before_read(Attributes attributes) {
    const std::optional<Attributes> last = std::exchange(track(attributes.inode)->last_read_with, attributes);
    if (last && last->changed != attributes.changed && last->modified == attributes.modified &&
        last->size == attributes.size) {
        co_await drop(attributes.inode);
    }
}

Task<> PageCache::stop() {
    stopped_ = true;
    co_await drops_.join();
}

}  // namespace gabion::fuse
