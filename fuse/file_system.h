#pragma once

#include "fuse/calls.h"
#include "fuse/device.h"
#include "fuse/inodes.h"
#include "fuse/kernel_cache.h"
#include "fuse/listings.h"
#include "fuse/open_files.h"
#include "fuse/options.h"
#include "fuse/second_walks.h"

namespace gabion::fuse {

/// The parts of one mount. It is the context of libfuse's operations.
struct FileSystem {
    FileSystem(EventLoop& events, const Env& env, client::Core& core, const Options& options)
        : loop(env.loop),
          core(core),
          timeout(options.timeout),
          device(events),
          cache(events, device, options.page_cache),
          walks(loop, core),
          inodes(loop, core, cache, walks),
          files(env, core, cache, walks),
          listings(core),
          calls(env) {}

    Loop& loop;
    client::Core& core;
    Duration timeout;
    Device device;
    KernelCache cache;
    SecondWalks walks;
    Inodes inodes;
    OpenFiles files;
    Listings listings;
    Calls calls;
};

/// What is left out gets ENOSYS from libfuse. For extended attributes and `fallocate`, the kernel then answers
/// EOPNOTSUPP without asking again. It keeps locks by itself.
fuse_lowlevel_ops operations();

}  // namespace gabion::fuse
