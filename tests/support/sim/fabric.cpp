#include "tests/support/sim/fabric.h"

#include "tests/support/sim/channel.h"
#include "tests/support/sim/world.h"

namespace gabion::sim {

void Fabric::cut(Process& from, Process& to, Cut how) {
    world_.trace().record(from.name(), {.verb = "cut to", .subject = to.name(), .number = std::to_underlying(how)});
    cuts_[{&from, &to}] = how;
    if (how == Cut::stall) return;
    for (const auto& entry : channels_) {
        if (const auto channel = entry.lock(); channel && channel->joins(from, to)) channel->sever();
    }
}

void Fabric::partition(std::span<Process* const> left, std::span<Process* const> right, Cut how) {
    for (Process* one : left) {
        for (Process* other : right) {
            cut(*one, *other, how);
            cut(*other, *one, how);
        }
    }
}

void Fabric::mend(Process& from, Process& to, Duration lag) {
    cuts_.erase({&from, &to});
    retransmit(lag);
}

void Fabric::heal() {
    cuts_.clear();
    retransmit();
}

std::size_t Fabric::payload_under_way(const Process& from, const Process& to) const {
    std::size_t bytes = 0;
    for (const auto& entry : channels_) {
        if (const auto channel = entry.lock(); channel && channel->joins(from, to))
            bytes += channel->payload_from(from);
    }
    return bytes;
}

Duration Fabric::draw_delay() { return latency_.draw(world_.dice()); }

std::shared_ptr<Channel> Fabric::open_channel(Process& client, Plane plane, const Endpoint& server) {
    Process* listener = port(server.address).process;
    if (listener == nullptr) return nullptr;
    for (const Way& way : {Way(&client, listener), Way(listener, &client)}) {
        if (const auto found = cuts_.find(way); found != cuts_.end() && found->second == Cut::reset) return nullptr;
    }
    auto channel = std::make_shared<Channel>(next_serial_++, plane, server, client, *listener);
    std::erase_if(channels_, [](const auto& entry) { return entry.expired(); });
    channels_.push_back(channel);
    return channel;
}

bool Fabric::blocked(const Process& from, const Process& to) const {
    return !to.powered() || cuts_.contains({&from, &to});
}

void Fabric::retransmit(Duration lag) {
    for (auto& retry : std::exchange(held_, {})) world_.after(world_.dice().between(0ms, lag), std::move(retry));
}

}  // namespace gabion::sim
