#pragma once

#include "common/transport/transport.h"

namespace gabion {

/// The control plane's listener: one ROUTER on `socket`, shared by all its peers. Throws as ZmqSocket does.
std::unique_ptr<Listener> make_router(EventLoop& loop, const SecretKey& key, Descriptor socket, Network::Admit admit,
                                      Patience patience);

}  // namespace gabion
