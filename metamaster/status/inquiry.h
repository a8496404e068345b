#pragma once

#include "common/rpc/master_link.h"

namespace gabion::master {

/// The leader's status. If there is none by the deadline, one that says why, and which masters answer.
Task<ClusterStatus> inquire(MasterLink& masters, Deadline deadline);

}  // namespace gabion::master
