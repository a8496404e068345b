#pragma once

#include <memory>

#include "common/transport/network.h"

namespace gabion::sim {

class Process;

/// The world's Fabric as one process sees it, under its key. An address is any text, and must match exactly.
std::unique_ptr<Network> make_network(Process& process);

}  // namespace gabion::sim
