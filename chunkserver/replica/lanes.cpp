#include "chunkserver/replica/lanes.h"

namespace gabion::chunk {

const Lanes::Lane* Lanes::lane_of(ClientId client, const Stamp& stamp) const {
    const auto lanes = clients_.find(client);
    if (lanes == clients_.end()) return nullptr;
    const auto lane = lanes->second.find(stamp.lane);
    return lane == lanes->second.end() ? nullptr : &lane->second;
}

std::optional<Lanes::Landing> Lanes::find(ClientId client, const Stamp& stamp) const {
    const Lane* lane = lane_of(client, stamp);
    if (lane == nullptr || !lane->unconfirmed.contains(stamp.number)) return std::nullopt;
    return lane->unconfirmed.at(stamp.number);
}

bool Lanes::is_next(ClientId client, const Stamp& stamp) const {
    const Lane* lane = lane_of(client, stamp);
    return stamp.number == std::max(stamp.confirmed, lane == nullptr ? 0 : lane->next);
}

void Lanes::record(ClientId client, const Stamp& stamp, Landing landing) {
    if (client == no_client) return;
    Lane& lane = clients_[client][stamp.lane];
    lane.next = stamp.number + 1;
    lane.unconfirmed.erase(lane.unconfirmed.begin(), lane.unconfirmed.lower_bound(stamp.confirmed));
    lane.unconfirmed[stamp.number] = landing;
}

void Lanes::forget_clients(const std::function<bool(ClientId)>& is_gone) {
    std::erase_if(clients_, [&](const auto& entry) { return is_gone(entry.first); });
}

}  // namespace gabion::chunk
