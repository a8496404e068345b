#pragma once

#include "metamaster/chunks/chunks.h"

namespace gabion::master {

/// The masters' side of `gabion fsck`. Each request is bounded, and the cluster serves meanwhile.
struct Checker {
    Task<Result<InodeReport>> check_inode(CheckInode request);
    Task<Result<OrphanPage>> find_orphans(FindOrphans request);

    Loop& loop;
    Ledger& ledger;
    Disks& disks;
    Chunks& chunks;
};

}  // namespace gabion::master
