#pragma once

#include "fuse/calls.h"
#include "fuse/kernel_cache.h"
#include "fuse/second_walks.h"
#include "libclient/core.h"

namespace gabion::fuse {

/// The requests about names and attributes.
class Inodes {
public:
    Inodes(Loop& loop, client::Core& core, KernelCache& cache, SecondWalks& walks)
        : loop_(loop), core_(core), cache_(cache), walks_(walks) {}

    Answer lookup(Call call, InodeId directory, std::string name);
    /// `through_descriptor` is set when the kernel asks for its own use, as it does before a cached read.
    Answer get_attributes(Call call, InodeId inode, bool through_descriptor);
    Answer set_attributes(Call call, InodeId inode, AttributeChanges changes);
    Answer read_link(Call call, InodeId inode);
    Answer make(Call call, InodeId directory, std::string name, NewInode inode);
    Answer usage(Call call);

    /// For a change that has nothing to tell but whether it worked.
    static Answer acknowledge(Call call, Task<Result<>> change);

private:
    Loop& loop_;
    client::Core& core_;
    KernelCache& cache_;
    SecondWalks& walks_;
};

}  // namespace gabion::fuse
