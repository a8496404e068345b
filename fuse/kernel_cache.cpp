#include "fuse/kernel_cache.h"

#include <thread>

namespace gabion::fuse {

KernelCache::Pin::Pin(std::shared_ptr<File> file) : file_(std::move(file)) {
    ++file_->pinning_calls;
    file_->progress.notify();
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

    const std::shared_ptr<File> file = track(inode);
    const Later<bool> dropped;
    drops_.spawn(drop_pages(file, dropped));
    co_await file->progress.until([&] { return dropped.ready() || file->pinning_calls > 0; });
}

Task<> KernelCache::drop_pages(std::shared_ptr<File> file, Later<bool> dropped) {
    const Semaphore::Permit permit = co_await threads_.acquire();
    const std::jthread thread([this, inode = file->inode, dropped] {
        fuse_lowlevel_notify_inval_inode(device_.session(), raw(inode), 0, 0);
        loop_.post([dropped] { dropped.set(true); });
    });
    co_await dropped.get(never);
    file->progress.notify();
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
