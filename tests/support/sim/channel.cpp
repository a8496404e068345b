#include "tests/support/sim/channel.h"

#include <algorithm>

#include "common/base/scope_exit.h"
#include "tests/support/sim/world.h"

namespace gabion::sim {
namespace {

Side opposite(Side side) { return side == Side::client ? Side::server : Side::client; }
std::size_t size_of(const Frame& frame) { return frame.head.size() + frame.payload.size(); }

}  // namespace

Channel::Channel(std::uint64_t serial, Plane plane, Endpoint server, Process& client, Process& listener)
    : world_(client.world()), serial_(serial), plane_(plane), server_(std::move(server)) {
    end(Side::client).process = &client;
    end(Side::server).process = &listener;
}

const KeyBytes& Channel::peer_key(Side side) const {
    const PublicKey& key = end(opposite(side)).process->key();
    return plane_ == Plane::control ? key.control : key.data;
}

bool Channel::joins(const Process& one, const Process& other) const {
    return (ends_[0].process == &one && ends_[1].process == &other) ||
           (ends_[0].process == &other && ends_[1].process == &one);
}

std::size_t Channel::payload_from(const Process& sender) const {
    std::size_t bytes = 0;
    for (const Packet& packet : ends_[ends_[0].process == &sender ? 0 : 1].outgoing)
        bytes += packet.frame.payload.size();
    return bytes;
}

Task<Result<>> Channel::connect(Deadline deadline) {
    End& client = end(Side::client);
    post(Side::client, Kind::hello);
    if (!co_await client.changed.until([&] { return client.welcomed || client.error; }, deadline)) {
        co_return fail(Errc::unavailable, "{}: no answer in time", server_.address);
    }
    if (!client.welcomed) co_return std::unexpected(*client.error);
    co_return {};
}

bool Channel::answer(const Network::Admit& admit) {
    const bool right_server = peer_key(Side::client) == server_.key;
    const bool admitted = right_server && admit(peer_key(Side::server));
    // A TLS 1.3 client has finished its handshake before the server judges its key.
    const bool denied_late = right_server && plane_ == Plane::data && world_.dice().one_in(2);
    if (admitted || denied_late) post(Side::server, Kind::welcome);
    if (!admitted) post(Side::server, Kind::denial);
    return admitted;
}

void Channel::send(Side side, Frame frame) {
    End& sender = end(side);
    if (sender.error || !sender.process->alive()) return;
    if (frame.head.size() > Frame::max_head || frame.payload.size() > Frame::max_payload) {
        fail_end(side, Errc::too_large, "a frame is over the limit");
        post_reset(side);
        return;
    }
    sender.unreceived += size_of(frame);
    post(side, Kind::frame, std::move(frame));
}

Task<> Channel::drain(Side side) {
    End& sender = end(side);
    while (!sender.error && sender.unreceived >= window) co_await sender.changed.wait();
}

Task<Result<Frame>> Channel::receive(Side side) {
    End& receiver = end(side);
    GABION_ASSERT(!receiver.receiving);
    receiver.receiving = true;
    // The connection's owner cancels this before it lets go of the channel.
    const ScopeExit leave([&] { receiver.receiving = false; });
    const bool deaf = plane_ == Plane::control && side == Side::server;
    while (receiver.inbox.empty()) {
        if (receiver.error && !deaf) co_return std::unexpected(*receiver.error);
        co_await receiver.changed.wait();
    }
    Frame frame = std::move(receiver.inbox.front());
    receiver.inbox.pop_front();
    End& sender = end(opposite(side));
    if (std::exchange(sender.unreceived, sender.unreceived - size_of(frame)) >= window) sender.changed.notify();
    co_return frame;
}

void Channel::close(Side side) {
    End& closer = end(side);
    const bool a_task_outlived_its_connection = closer.receiving;
    GABION_ASSERT(!a_task_outlived_its_connection);
    closer.closed = true;
    closer.inbox.clear();

    Dice& dice = world_.dice();
    auto& queue = closer.outgoing;
    const auto frames = std::ranges::find(queue, Kind::frame, &Packet::kind);
    if (frames != queue.end()) {
        if (dice.one_in(3)) frames->arrival = world_.now() + dice.between(0s, 3s);
        queue.erase(frames + static_cast<std::ptrdiff_t>(dice.prefix(queue.end() - frames)), queue.end());
        closer.reset_sent = false;
    }
    if (closer.process->powered()) post_reset(side);
}

void Channel::sever() {
    for (const Side side : {Side::client, Side::server}) {
        end(side).outgoing.clear();
        fail_end(side, Errc::unavailable, "the connection broke");
    }
}

void Channel::fail_end(Side side, Errc code, std::string_view reason) {
    End& failed = end(side);
    if (!failed.error) failed.error = fail(code, "{}: {}", server_.address, reason).error();
    failed.changed.notify();
}

void Channel::post(Side from, Kind kind, Frame frame) {
    end(from).outgoing.push_back({kind, std::move(frame), world_.now() + world_.fabric().draw_delay()});
    depart(from);
}

void Channel::post_reset(Side from) {
    if (!std::exchange(end(from).reset_sent, true)) post(from, Kind::reset);
}

void Channel::depart(Side from) {
    End& sender = end(from);
    if (sender.outgoing.empty() || std::exchange(sender.in_transit, true)) return;
    world_.after(std::max(Duration(), sender.outgoing.front().arrival - world_.now()),
                 [self = shared_from_this(), from] { self->arrive(from); });
}

void Channel::arrive(Side from) {
    End& sender = end(from);
    if (world_.fabric().blocked(*sender.process, *end(opposite(from)).process)) {
        world_.fabric().hold([self = shared_from_this(), from] { self->arrive(from); });
        return;
    }
    while (!sender.outgoing.empty() && sender.outgoing.front().arrival <= world_.now()) {
        Packet packet = std::move(sender.outgoing.front());
        sender.outgoing.pop_front();
        deliver(opposite(from), std::move(packet));
    }
    sender.in_transit = false;
    depart(from);
}

void Channel::deliver(Side to, Packet packet) {
    constexpr std::array<std::string_view, 5> verbs{"hello from", "welcome from", "denial from", "frame from",
                                                    "reset from"};
    End& receiver = end(to);
    world_.trace().record(receiver.process->name(),
                          {verbs.at(std::to_underlying(packet.kind)), end(opposite(to)).process->name(), serial_,
                           bytes_of(packet.frame.head), packet.frame.payload.span()});
    if (receiver.closed) {
        if (packet.kind != Kind::reset) post_reset(to);
        return;
    }
    if (receiver.error) return;
    switch (packet.kind) {
        case Kind::hello:
            deliver_hello();
            break;
        case Kind::welcome:
            receiver.welcomed = true;
            break;
        case Kind::denial:
            fail_end(to, Errc::permission_denied, "one side refused the other's key");
            break;
        case Kind::frame:
            receiver.inbox.push_back({std::move(packet.frame.head), Buffer::copy_of(packet.frame.payload.span())});
            break;
        case Kind::reset:
            fail_end(to, Errc::unavailable, "the connection was refused or closed");
            break;
    }
    receiver.changed.notify();
}

void Channel::deliver_hello() {
    const Fabric::Port& port = world_.fabric().port(server_.address);
    if (port.offer && port.plane == plane_ && port.process == end(Side::server).process && !end(Side::client).closed) {
        port.offer(shared_from_this());
    } else {
        close(Side::server);
    }
}

}  // namespace gabion::sim
