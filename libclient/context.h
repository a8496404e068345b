#pragma once

#include "common/config/settings.h"
#include "common/rpc/service.h"

namespace gabion::client {

/// What all of a client's open files share for moving data.
struct Context {
    Context(const Env& environment, ClientSettings client_settings)
        : env(environment),
          settings(std::move(client_settings)),
          disks(env, Plane::data),
          write_budget(settings.write_buffer_size),
          read_budget(settings.read_buffer_size) {}

    Env env;
    ClientSettings settings;
    ChannelPool disks;
    std::map<Endpoint, Instant> slow_until;  ///< Disks that are read from last.
    Semaphore write_budget;
    Semaphore read_budget;
};

}  // namespace gabion::client
