#pragma once

#include <map>
#include <memory>

#include "fuse/calls.h"
#include "fuse/lends.h"
#include "fuse/page_cache.h"
#include "fuse/second_walks.h"
#include "libclient/core.h"

namespace gabion::fuse {

/// The requests about open files. The kernel releases a descriptor only after all its other requests are answered.
class OpenFiles {
public:
    OpenFiles(const Env& env, client::Core& core, KnownInodes& known, Lends& lends, PageCache& pages,
              SecondWalks& walks)
        : log_(env.log),
          loop_(env.loop),
          core_(core),
          known_(known),
          lends_(lends),
          pages_(pages),
          walks_(walks),
          closing_(env.loop) {}

    Answer open(Call call, InodeId inode, fuse_file_info info);
    Answer create(Call call, Place where, NewInode inode, fuse_file_info info);
    Answer read(Call call, fuse_file_info info, std::uint64_t offset, std::size_t size);
    /// Left to itself, the kernel would copy through its page cache. It may copy fewer than `size` bytes.
    Answer copy(Call call, std::uint64_t from, std::uint64_t from_offset, std::uint64_t to, std::uint64_t to_offset,
                std::size_t size);
    Answer write(Call call, fuse_file_info info, std::uint64_t offset, WriteData data);
    Answer allocate(Call call, std::uint64_t number, int mode, std::uint64_t offset, std::uint64_t size);
    Answer seek(Call call, std::uint64_t number, std::uint64_t offset, client::Seek what);
    Answer sync(Call call, std::uint64_t number);
    /// For each `close`, which also ends the `fcntl` locks that `owner` has on the file through any descriptor.
    Answer flush(Call call, std::uint64_t number, std::uint64_t owner);
    void release(std::uint64_t number);

    [[nodiscard]] client::Handle& handle(std::uint64_t number) const { return *open_.at(number).handle; }

    /// Releases what is still open, and waits for everything buffered to be on disk. No request may be under way.
    Task<Result<>> close_all(Deadline deadline);

private:
    struct Opened {
        std::unique_ptr<client::Handle> handle;
        client::Access access = client::Access::read;
        std::unique_ptr<client::Handle> appender;  ///< Opened once `fcntl` has turned O_APPEND on.
        std::shared_ptr<PageCache::File> file;
        std::uint64_t writes = 0;
        std::uint64_t flushed_writes = 0;
        bool refused_pages = false;
        bool synchronous = false;  ///< Opened with O_SYNC or O_DSYNC.
    };

    Opened& enlist(std::unique_ptr<client::Handle> handle, fuse_file_info& info);
    Task<Result<client::Created>> open_taken_name(Call call, client::Location where, int flags);
    Task<Result<>> drop_privileges(Call call, PageCache::File& file, bool unprivileged);
    Task<Result<>> append(Opened& opened, Buffer record, Deadline deadline);
    Task<Result<>> check_room(InodeId inode, std::uint64_t size, Deadline deadline);
    Task<Result<>> write_out(Opened& opened, Deadline deadline);
    Task<> close(Opened opened);

    Log log_;
    Loop& loop_;
    client::Core& core_;
    KnownInodes& known_;
    Lends& lends_;
    PageCache& pages_;
    SecondWalks& walks_;
    std::map<std::uint64_t, Opened> open_;
    std::uint64_t last_number_ = 0;
    Signal closed_;
    TaskGroup closing_;
};

}  // namespace gabion::fuse
