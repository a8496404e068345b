#pragma once

#include "metamaster/chunks/placement.h"

namespace gabion::master {

struct Space {
    std::uint64_t total_bytes = 0;
    std::uint64_t free_bytes = 0;
};

/// What users can store on the disks in service, in `copies` copies that are spread as placement demands.
Space usable_space(const Disks& disks, const Placement& placement, std::uint64_t copies);

}  // namespace gabion::master
