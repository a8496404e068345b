#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>

#include "common/runtime/task_group.h"
#include "fuse/device.h"
#include "fuse/known_inodes.h"

namespace gabion::fuse {

/// Decides which descriptors use the kernel's page cache, and takes back the pages of an open file, which any
/// descriptor can have by a mapping. The pages of a closed file do no harm, since the next open discards them.
class PageCache {
public:
    /// Shared by the descriptors of one file.
    struct File {
        InodeId inode{};
        std::optional<Attributes> last_read_with;
        Instant unprivileged_until;  ///< Until then, the file is taken to have no setuid or setgid bit.
        bool may_have_capability = true;
    };

    PageCache(EventLoop& loop, Device& device, const KnownInodes& known, bool requested)
        : loop_(loop), device_(device), known_(known), requested_(requested), drops_(loop.loop()) {}

    /// Whether a descriptor that is opened with these flags should use the page cache.
    [[nodiscard]] bool suits(InodeId inode, int flags, bool delegated) const;

    /// The file counts as open for as long as the result is kept.
    std::shared_ptr<File> track(InodeId inode);

    /// Has the next write look for privileges to remove.
    void suspect_privileges(InodeId inode);

    Task<> drop(InodeId inode);

    /// For pages that were read with no delegation, by a mapping or by `sendfile`. No recall will come for them, and
    /// the kernel checks nothing before it uses them again.
    void drop_soon(InodeId inode);

    /// Has the kernel write the dirty pages of every open file. The device must be served meanwhile.
    Task<> write_back(Deadline deadline);

    /// Call before giving the kernel the attributes that it asked for in order to read. It discards pages when the size
    /// or the mtime has changed, but a writer may have set the mtime back, which only the ctime shows.
    /// If this suspends, it also voids that answer.
    Task<> before_read(Attributes attributes);

    /// Waits for the threads, and starts no more. Until it returns, the device must be served.
    Task<> stop();

private:
    Task<> drop_pages(std::vector<InodeId> inodes, Later<bool> dropped);
    Task<> drop_doomed();

    EventLoop& loop_;
    Device& device_;
    const KnownInodes& known_;
    bool requested_;
    std::map<InodeId, std::weak_ptr<File>> files_;
    std::set<InodeId> doomed_;
    bool stopped_ = false;
    TaskGroup drops_;
};

}  // namespace gabion::fuse
