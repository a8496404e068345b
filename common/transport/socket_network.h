#pragma once

#include <memory>

#include "common/runtime/real/event_loop.h"
#include "common/transport/network.h"

namespace gabion {

/// The real network, for the principal that holds `key`.
std::unique_ptr<Network> make_socket_network(EventLoop& loop, const SecretKey& key);

}  // namespace gabion
