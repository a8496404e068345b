#pragma once

#include "fuse/calls.h"
#include "fuse/device.h"
#include "fuse/inodes.h"
#include "fuse/listings.h"
#include "fuse/locks.h"
#include "fuse/open_files.h"
#include "fuse/options.h"
#include "fuse/recalls.h"
#include "fuse/second_walks.h"
#include "fuse/xattrs.h"

namespace gabion::fuse {

/// The parts of one mount. It is the context of libfuse's operations.
struct FileSystem {
    FileSystem(EventLoop& events, const Env& env, client::Core& core, const Options& options, InodeId root)
        : loop(env.loop),
          core(core),
          options(options),
          device(events),
          known(root),
          // A squashed root would walk through lent names unchecked.
          lends(loop, device, known, !options.root_squash),
          pages(events, device, known, options.page_cache),
          recalls(events, device, known, lends, pages),
          walks(loop, core),
          inodes(core, known, lends, pages, recalls, walks),
          xattrs(core, known, lends, pages, walks),
          files(env, core, known, lends, pages, walks),
          locks(loop, lends),
          listings(core, lends, root),
          calls(env) {}

    Loop& loop;
    client::Core& core;
    const Options& options;
    Device device;
    KnownInodes known;
    Lends lends;
    PageCache pages;
    Recalls recalls;
    SecondWalks walks;
    Inodes inodes;
    ExtendedAttributes xattrs;
    OpenFiles files;
    Locks locks;
    Listings listings;
    Calls calls;
};

/// What is left out gets ENOSYS from libfuse, and the kernel does without it.
fuse_lowlevel_ops operations();

}  // namespace gabion::fuse
