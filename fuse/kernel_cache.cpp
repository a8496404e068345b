#include "fuse/kernel_cache.h"

#include <fcntl.h>

#include <thread>

namespace gabion::fuse {
namespace {

/// The request that has a page locked may itself be waiting for this recall, as when the lease was lost. So after this
/// time the recall is answered, and the pages go later. Meanwhile every cached read checks the attributes first.
constexpr Duration page_patience = 1s;

}  // namespace

// A descriptor cannot leave the page cache when the delegation goes, and there it is not quite safe: when a file has
// grown, the kernel raises its size before it drops the last page, so another reader may see the zeros that fill it.
// Hence the page cache is used only on request.
bool KernelCache::suits(int flags) const {
    // It would split appends at page edges, and cost a write-only descriptor a copy for nothing.
    return page_cache_ && (flags & O_ACCMODE) != O_WRONLY && (flags & (O_APPEND | O_DIRECT)) == 0;
}

std::shared_ptr<KernelCache::File> KernelCache::track(InodeId inode) {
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

Task<> KernelCache::drop(InodeId inode) {
    if (stopped_) co_return;
    // With a negative offset this never waits. It also voids the attributes in replies that are still on their way.
    // It fails only where nothing is cached: the kernel has forgotten the inode, or the mount is gone.
    fuse_lowlevel_notify_inval_inode(device_.session(), raw(inode), -1, 0);
    if (!files_.contains(inode)) co_return;

    const Later<bool> dropped;
    drops_.spawn(drop_pages(inode, dropped));
    co_await dropped.get(loop_.loop().after(page_patience));
}

Task<> KernelCache::drop_pages(InodeId inode, Later<bool> dropped) {
    const Semaphore::Permit permit = co_await threads_.acquire();
    const std::jthread thread([this, inode, dropped] {
        fuse_lowlevel_notify_inval_inode(device_.session(), raw(inode), 0, 0);
        loop_.post([dropped] { dropped.set(true); });
    });
    co_await dropped.get(never);
}

Task<> KernelCache::before_read(Attributes attributes) {
    const std::optional<Attributes> last = std::exchange(track(attributes.inode)->last_read_with, attributes);
    if (last && last->changed != attributes.changed && last->modified == attributes.modified &&
        last->size == attributes.size) {
        co_await drop(attributes.inode);
    }
}

Task<> KernelCache::stop() {
    stopped_ = true;
    co_await drops_.join();
}

}  // namespace gabion::fuse
