#pragma once

#include <memory>

#include "cli/version.h"
#include "common/runtime/real/event_loop.h"
#include "common/transport/socket_network.h"

namespace gabion::cli {

/// The real world, for one thread that acts with one key.
class Host {
public:
    explicit Host(const SecretKey& key, Log log = {})
        : network_(make_socket_network(events_, key)), log_(std::move(log)) {}

    EventLoop& events() { return events_; }
    Env env() { return {events_.loop(), events_.random(), *network_, log_, version()}; }

private:
    EventLoop events_;
    std::unique_ptr<Network> network_;
    Log log_;
};

}  // namespace gabion::cli
