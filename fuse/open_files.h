#pragma once

#include <map>
#include <memory>

#include "fuse/calls.h"
#include "fuse/kernel_cache.h"
#include "fuse/second_walks.h"
#include "libclient/core.h"

namespace gabion::fuse {

/// The requests about open files. The kernel releases a descriptor only after all its other requests are answered.
class OpenFiles {
public:
    OpenFiles(const Env& env, client::Core& core, KernelCache& cache, SecondWalks& walks)
        : log_(env.log), loop_(env.loop), core_(core), cache_(cache), walks_(walks), closing_(env.loop) {}

    Answer open(Call call, InodeId inode, fuse_file_info info);
    Answer create(Call call, InodeId directory, std::string name, NewInode inode, fuse_file_info info);
    Answer read(Call call, std::uint64_t number, std::uint64_t offset, std::size_t size);
    Answer write(Call call, fuse_file_info info, std::uint64_t offset, WriteData data);
    Answer flush(Call call, std::uint64_t number);
    void release(std::uint64_t number);

    /// Releases what is still open, and waits for everything buffered to be on disk. No request may be under way.
    Task<Result<>> close_all(Deadline deadline);

private:
    struct Opened {
        std::unique_ptr<client::Handle> handle;
        client::Access access = client::Access::read;
        std::unique_ptr<client::Handle> appender;  ///< Opened once `fcntl` has turned O_APPEND on.
        std::shared_ptr<KernelCache::File> file;
    };

    void enlist(std::unique_ptr<client::Handle> handle, fuse_file_info& info);
    Task<Result<client::Created>> open_taken_name(Call call, InodeId directory, std::string name, int flags);
    Task<Result<>> drop_privileges(KernelCache::File& file, Deadline deadline);
    Task<Result<>> append(Opened& opened, Buffer record, Deadline deadline);
    Task<> close(Opened opened);

    Log log_;
    Loop& loop_;
    client::Core& core_;
    KernelCache& cache_;
    SecondWalks& walks_;
    std::map<std::uint64_t, Opened> open_;
    std::uint64_t last_number_ = 0;
    Signal closed_;
    TaskGroup closing_;
};

}  // namespace gabion::fuse
