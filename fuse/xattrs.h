#pragma once

#include "fuse/calls.h"
#include "fuse/lends.h"
#include "fuse/page_cache.h"
#include "fuse/second_walks.h"

namespace gabion::fuse {

/// The requests about extended attributes, among which are the ACLs. A `room` of zero asks only for the size.
class ExtendedAttributes {
public:
    ExtendedAttributes(client::Core& core, const KnownInodes& known, Lends& lends, PageCache& pages, SecondWalks& walks)
        : core_(core), known_(known), lends_(lends), pages_(pages), walks_(walks) {}

    Answer get(Call call, InodeId inode, std::string name, std::size_t room);
    Answer list(Call call, InodeId inode, std::size_t room);
    Answer change(Call call, InodeId inode, XattrChange wanted);

private:
    Task<Result<Xattrs>> all_of(Call call, InodeId inode);

    client::Core& core_;
    const KnownInodes& known_;
    Lends& lends_;
    PageCache& pages_;
    SecondWalks& walks_;
};

}  // namespace gabion::fuse
