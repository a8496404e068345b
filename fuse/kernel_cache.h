#pragma once

#include <map>
#include <memory>
#include <optional>

#include "common/runtime/task_group.h"
#include "common/wire/files.h"
#include "fuse/device.h"

namespace gabion::fuse {

/// Takes back what the kernel has cached of a file: its attributes and, while it is open, its pages. The pages of a
/// closed file do no harm, since the next open discards them.
///
/// Dropping pages waits for every request that has one of them locked, and writes dirty ones back. So it runs on a
/// thread, while the loop serves those requests. Each drop has its own, or one stalled file would hold up the rest.
class KernelCache {
public:
    /// Shared by the descriptors of one file.
    struct File {
        InodeId inode{};
        std::optional<Attributes> last_read_with;
        Instant unprivileged_until;  ///< Until then, the file is taken to have no setuid or setgid bit.
    };

    KernelCache(EventLoop& loop, Device& device, bool page_cache)
        : loop_(loop), device_(device), page_cache_(page_cache), drops_(loop.loop()) {}

    /// Whether a descriptor that is opened with these flags, under a delegation, should use the page cache.
    [[nodiscard]] bool suits(int flags) const;

    /// The file counts as open for as long as the result is kept.
    std::shared_ptr<File> track(InodeId inode);

    Task<> drop(InodeId inode);

    /// Call before giving the kernel the attributes that it asked for in order to read. It discards pages when the size
    /// or the mtime has changed, but a writer may have set the mtime back, which only the ctime shows.
    Task<> before_read(Attributes attributes);

    /// Waits for the threads, and starts no more. Until it returns, the device must be served.
    Task<> stop();

private:
    static constexpr std::uint64_t max_threads = 64;

    Task<> drop_pages(InodeId inode, Later<bool> dropped);

    EventLoop& loop_;
    Device& device_;
    bool page_cache_;
    std::map<InodeId, std::weak_ptr<File>> files_;
    bool stopped_ = false;
    Semaphore threads_{max_threads};
    TaskGroup drops_;
};

}  // namespace gabion::fuse
