#include "common/rpc/channel.h"

namespace gabion {
namespace {

constexpr Duration connect_timeout = 3s;
constexpr Duration forsaken_after = 2s;

Result<Envelope> open_envelope(std::string_view head) {
    if (!head.empty() && head.front() != wire_version) {
        return fail(Errc::unsupported, "a message has wire version {}, and this build speaks only version {}",
                    static_cast<std::uint8_t>(head.front()), wire_version);
    }
    return in_context("malformed message", decode_from<Envelope>(head));
}

}  // namespace

RawCall::RawCall(std::shared_ptr<Channel> channel, std::uint64_t id) : channel_(std::move(channel)), id_(id) {
    channel_->calls_.emplace(id, this);
    channel_->silent_since_ = std::min(channel_->silent_since_, channel_->loop_.now());
    if (channel_->failure_) answer_ = std::unexpected(*channel_->failure_);
}

RawCall::~RawCall() { channel_->calls_.erase(id_); }

Task<bool> RawCall::wait(Deadline deadline) {
    if (!answer_) co_await answered_.wait(deadline);
    co_return answer_.has_value();
}

Result<Frame> RawCall::frame() const {
    if (!answer_) return fail(Errc::unavailable, "{} does not answer", channel_->name_);
    return *answer_;
}

Incoming::~Incoming() {
    if (channel_) refuse({Errc::unavailable, "the server gave the request up"});
}

void Incoming::refuse(const Error& error) {
    send(pack({.kind = Envelope::Kind::error, .method = method(), .id = envelope_.id}, error));
}

void Incoming::send(Frame frame) {
    if (envelope_.kind == Envelope::Kind::request) channel_->send(std::move(frame));
    envelope_.kind = Envelope::Kind::notice;
}

Channel::Channel(const Env& env, const KeyBytes& peer, std::string name, Dispatch dispatch)
    : loop_(env.loop),
      peer_(peer),
      name_(std::move(name)),
      dispatch_(std::move(dispatch)),

      last_heard_(env.loop.now()),
      tasks_(env.loop) {}

std::shared_ptr<Channel> Channel::accepted(const Env& env, std::unique_ptr<Connection> connection, Dispatch dispatch,
                                           std::function<void()> on_failure) {
    std::shared_ptr<Channel> channel(new Channel(env, connection->peer(), "the peer", std::move(dispatch)));
    channel->connection_ = std::move(connection);
    channel->on_failure_ = std::move(on_failure);
    channel->tasks_.spawn(channel->read());
    return channel;
}

std::shared_ptr<Channel> Channel::dial(const Env& env, Plane plane, Endpoint server, Dispatch dispatch) {
    std::shared_ptr<Channel> channel(new Channel(env, server.key, server.address, std::move(dispatch)));
    channel->tasks_.spawn(channel->connect(env.network, plane, std::move(server)));
    return channel;
}

Task<> Channel::connect(Network& network, Plane plane, Endpoint server) {
    auto connection = co_await network.connect(plane, std::move(server), loop_.after(connect_timeout));
    if (!connection) co_return fail_calls(std::move(connection.error()));
    connection_ = std::move(*connection);
    for (Frame& frame : std::exchange(unsent_, {})) connection_->send(std::move(frame));
    co_await read();
}

void Channel::send(Frame frame) {
    if (failure_) return;
    if (connection_) {
        connection_->send(std::move(frame));
    } else {
        unsent_.push_back(std::move(frame));
    }
}

Task<> Channel::read() {
    Result<> state;
    while (state) {
        // A server takes no more requests from a peer that is not taking its replies.
        if (on_failure_) co_await connection_->drain();
        Result<Frame> frame = co_await connection_->receive();
        last_heard_ = loop_.now();
        silent_since_ = calls_.size() > 1 ? last_heard_ : never;
        state = frame ? co_await deliver(std::move(*frame)) : std::unexpected(frame.error());
    }
    if (state.error().code == Errc::malformed || state.error().code == Errc::unsupported) {
        // The peer may be a newer build or a broken one. Either way it is told why, before the connection goes.
        connection_->send(pack({.kind = Envelope::Kind::error}, state.error()));
        co_await sleep_until(loop_.after(100ms));
    }
    connection_.reset();
    fail_calls(std::move(state.error()));
}

Task<Result<>> Channel::deliver(Frame frame) {
    const Envelope envelope = CO_TRY(open_envelope(frame.head));
    if (envelope.kind == Envelope::Kind::request || envelope.kind == Envelope::Kind::notice) {
        Incoming incoming(shared_from_this(), envelope, std::move(frame));
        if (dispatch_) co_await dispatch_(std::move(incoming));
        co_return {};
    }
    Result<Frame> answer = std::move(frame);
    if (envelope.kind == Envelope::Kind::error) {
        const Error error = CO_TRY(unpack<Error>(*answer));
        if (envelope.id == 0) co_return fail(Errc::unavailable, "{} hung up: {}", name_, error.message);
        answer = std::unexpected(error);
    }
    if (const auto call = calls_.find(envelope.id); call != calls_.end()) {
        call->second->answer_ = std::move(answer);
        call->second->answered_.notify();
    }
    co_return {};
}

void Channel::fail_calls(Error error) {
    if (failure_) return;
    // Callers must be able to tell a failed connection from a server's answer, whatever the transport called it.
    if (error.code != Errc::permission_denied) error.code = Errc::unavailable;
    failure_ = std::move(error);
    unsent_.clear();
    for (const auto& [id, call] : calls_) {
        if (!call->answer_) call->answer_ = std::unexpected(*failure_);
        call->answered_.notify();
    }
    if (on_failure_) on_failure_();
}

bool Channel::is_forsaken() const { return calls_.empty() && silent_since_ < loop_.now() - forsaken_after; }

void Channel::close() {
    const std::shared_ptr<Channel> keep = shared_from_this();
    fail_calls({Errc::unavailable, fmt::format("the connection to {} was closed", name_)});
    tasks_.cancel();
    connection_.reset();
}

}  // namespace gabion
