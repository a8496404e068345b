#pragma once

#include "common/rpc/service.h"
#include "metamaster/raft/messages.h"

namespace gabion::master {

/// The connections to the other masters, and who was last found to be at each.
class Peers {
public:
    struct Acquaintance {
        Introduction introduction;
        Instant heard;
    };

    Peers(const Env& env, ClusterId cluster)
        : env_(env), cluster_(cluster), channels_(env, Plane::control), tasks_(env.loop) {}

    const std::shared_ptr<Channel>& channel_to(const MasterAddress& master) {
        return channels_.to(endpoint_of(master));
    }

    /// Asks after each of them, unless a question is still out. A connection that stays silent is made anew.
    void greet(const std::vector<MasterAddress>& masters);

    /// Nothing unless it answered the last time it was asked.
    [[nodiscard]] const Acquaintance* find(const MasterAddress& master) const;

private:
    Task<> ask(MasterAddress master);

    Env env_;
    ClusterId cluster_;
    ChannelPool channels_;
    std::set<Endpoint> asking_;
    std::map<Endpoint, Acquaintance> known_;
    TaskGroup tasks_;
};

}  // namespace gabion::master
