#include "metamaster/raft/peers.h"

namespace gabion::master {

void Peers::greet(const std::vector<MasterAddress>& masters) {
    for (const MasterAddress& master : masters) {
        if (asking_.insert(endpoint_of(master)).second) tasks_.spawn(ask(master));
    }
}

Task<> Peers::ask(MasterAddress master) {
    const std::shared_ptr<Channel> channel = channel_to(master);
    const Instant asked = env_.loop.now();
    Result<Introduction> answer = co_await channel->call(Introduce{}, asked + 3s);
    asking_.erase(endpoint_of(master));
    if (answer && answer->cluster == cluster_) {
        known_[endpoint_of(master)] = {std::move(*answer), asked};
        co_return;
    }
    channel->close();
    known_.erase(endpoint_of(master));
}

const Peers::Acquaintance* Peers::find(const MasterAddress& master) const {
    const auto known = known_.find(endpoint_of(master));
    return known == known_.end() ? nullptr : &known->second;
}

}  // namespace gabion::master
