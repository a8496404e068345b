#pragma once

#include "fuse/calls.h"
#include "fuse/recalls.h"
#include "fuse/root_squash.h"
#include "fuse/second_walks.h"
#include "libclient/core.h"

namespace gabion::fuse {

/// The requests about names and attributes.
class Inodes {
public:
    Inodes(client::Core& core, KnownInodes& known, Lends& lends, PageCache& pages, Recalls& recalls, SecondWalks& walks)
        : core_(core), known_(known), lends_(lends), pages_(pages), recalls_(recalls), walks_(walks) {}

    Answer lookup(Call call, Place where);
    /// `through_descriptor` is set when the kernel asks for its own use, as it does before a cached read.
    Answer get_attributes(Call call, InodeId inode, bool through_descriptor);
    Answer set_attributes(Call call, InodeId inode, AttributeChanges changes, squash::Manner manner,
                          const client::Handle* through);
    Answer read_link(Call call, InodeId inode);
    Answer make(Call call, Place where, NewInode inode);
    Answer link(Call call, InodeId inode, Place where);
    Answer unlink(Call call, client::Location where);
    Answer remove_directory(Call call, client::Location where);
    Answer rename(Call call, Place from, Place to, Replace replace);
    Answer sync(Call call);
    Answer usage(Call call);

private:
    Task<Result<AttributeChanges>> limit(Call call, InodeId inode, AttributeChanges changes, squash::Manner manner);
    void reply_added(const Call& call, const Place& where, const client::Stat& stat);
    void reply_changed(const Call& call, InodeId directory);
    void reply_attributes(const Call& call, const Attributes& attributes, Duration lifetime);

    client::Core& core_;
    KnownInodes& known_;
    Lends& lends_;
    PageCache& pages_;
    Recalls& recalls_;
    SecondWalks& walks_;
};

}  // namespace gabion::fuse
