#pragma once

#include <functional>
#include <map>
#include <memory>

#include "common/runtime/env.h"
#include "common/runtime/task_group.h"
#include "common/transport/network.h"
#include "common/wire/codec.h"
#include "common/wire/method.h"

namespace gabion {

struct Envelope {
    enum class Kind : std::uint8_t { request, notice, reply, error };
    friend constexpr Kind last_value(Kind /*tag*/) { return Kind::error; }

    std::uint8_t version = wire_version;
    Kind kind = Kind::request;
    Method method = Method::hello;
    std::uint64_t id = 0;

    static constexpr std::size_t encoded_size = 11;
    GABION_FIELDS(version, kind, method, id)
};

template <class Message>
Frame pack(const Envelope& envelope, const Message& message) {
    Frame frame;
    frame.head.reserve(256);
    encode_onto(frame.head, envelope, message);
    if constexpr (requires { message.payload; }) frame.payload = message.payload;
    return frame;
}

template <class Message>
Result<Message> unpack(const Frame& frame) {
    Result<Message> message = decode<Message>(std::string_view(frame.head).substr(Envelope::encoded_size));
    if constexpr (requires { message->payload; }) {
        if (message) message->payload = frame.payload;
    }
    return in_context("malformed message", std::move(message));
}

class Channel;

/// A request that has been sent. Destroying it forgets the answer; the request may still be carried out.
class RawCall {
public:
    RawCall(std::shared_ptr<Channel> channel, std::uint64_t id);
    RawCall(const RawCall&) = delete;
    RawCall& operator=(const RawCall&) = delete;
    ~RawCall();

    /// Whether the answer, or a failure of the connection, came by the deadline. May be asked again.
    Task<bool> wait(Deadline deadline);

    [[nodiscard]] const std::shared_ptr<Channel>& channel() const { return channel_; }

protected:
    [[nodiscard]] Result<Frame> frame() const;

private:
    friend class Channel;

    std::shared_ptr<Channel> channel_;
    std::uint64_t id_;
    std::optional<Result<Frame>> answer_;
    Signal answered_;
};

template <class Request>
class Call : public RawCall {
public:
    Call(const std::shared_ptr<Channel>& channel, const Request& request);

    /// Errc::unavailable if there is no answer yet.
    [[nodiscard]] Result<typename Request::Reply> result() const {
        return unpack<typename Request::Reply>(TRY(frame()));
    }
};

/// A request that has arrived. If it is dropped unanswered, the caller hears Errc::unavailable.
class Incoming {
public:
    Incoming(std::shared_ptr<Channel> channel, Envelope envelope, Frame frame)
        : channel_(std::move(channel)), envelope_(envelope), frame_(std::move(frame)) {}
    Incoming(Incoming&&) = default;
    Incoming& operator=(Incoming&&) = delete;
    ~Incoming();

    [[nodiscard]] Method method() const { return envelope_.method; }
    [[nodiscard]] const std::shared_ptr<Channel>& channel() const { return channel_; }
    [[nodiscard]] std::size_t payload_size() const { return frame_.payload.size(); }

    /// Keeps some credit in use until the request is done with.
    void hold(Semaphore::Permit credit) { credit_ = std::move(credit); }

    template <class Request>
    [[nodiscard]] Result<Request> peek() const {
        return unpack<Request>(frame_);
    }

    template <class Request>
    Result<Request> take() {
        return unpack<Request>(std::exchange(frame_, {}));
    }

    template <class Reply>
    void answer(const Result<Reply>& reply) {
        if (!reply) return refuse(reply.error());
        send(pack({.kind = Envelope::Kind::reply, .method = method(), .id = envelope_.id}, *reply));
    }

    void refuse(const Error& error);

private:
    void send(Frame frame);

    std::shared_ptr<Channel> channel_;
    Envelope envelope_;
    Frame frame_;
    Semaphore::Permit credit_;
};

/// Requests and replies, in both directions, over one connection. What is sent before it is up waits in order.
class Channel : public std::enable_shared_from_this<Channel> {
public:
    /// Nothing more is read until this returns, which is how a server holds a sender back.
    using Dispatch = std::function<Task<>(Incoming)>;

    static std::shared_ptr<Channel> accepted(const Env& env, std::unique_ptr<Connection> connection, Dispatch dispatch,
                                             std::function<void()> on_failure);
    static std::shared_ptr<Channel> dial(const Env& env, Plane plane, Endpoint server, Dispatch dispatch = {});

    template <class Request>
    Task<Result<typename Request::Reply>> call(Request request, Deadline deadline) {
        Call<Request> call(shared_from_this(), request);
        co_await call.wait(deadline);
        co_return call.result();
    }

    /// Sends a request that gets no answer.
    template <class Request>
    void notify(const Request& request) {
        send(pack({.kind = Envelope::Kind::notice, .method = Request::method}, request));
    }

    /// Fails every call, and frees the connection. Not to be called from `Dispatch`.
    void close();

    /// Bounds the bytes of the replies that are being made for this peer. A sound client asks for less at a time.
    Semaphore& reply_credit() { return reply_credit_; }

    [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }
    [[nodiscard]] const KeyBytes& peer() const { return peer_; }
    [[nodiscard]] Instant last_heard() const { return last_heard_; }

    /// Whether callers have given up on it, and nothing has come since. After a partition, TCP may not try to send what
    /// is stuck there for many seconds, so a new connection is quicker.
    [[nodiscard]] bool is_forsaken() const;

private:
    friend class RawCall;
    friend class Incoming;
    template <class Request>
    friend class Call;

    Channel(const Env& env, const KeyBytes& peer, std::string name, Dispatch dispatch);

    void send(Frame frame);
    Task<> connect(Network& network, Plane plane, Endpoint server);
    Task<> read();
    Task<Result<>> deliver(Frame frame);
    void fail_calls(Error error);

    Loop& loop_;
    KeyBytes peer_;
    std::string name_;
    Dispatch dispatch_;
    std::function<void()> on_failure_;
    std::unique_ptr<Connection> connection_;
    std::vector<Frame> unsent_;
    std::optional<Error> failure_;
    std::uint64_t next_id_ = 0;
    std::map<std::uint64_t, RawCall*> calls_;
    Instant last_heard_;
    Instant silent_since_ = never;  ///< When the first request was sent that nothing has been heard after.
    Semaphore reply_credit_{96 * MiB};
    TaskGroup tasks_;
};

template <class Request>
Call<Request>::Call(const std::shared_ptr<Channel>& channel, const Request& request)
    : RawCall(channel, ++channel->next_id_) {
    channel->send(pack({.method = Request::method, .id = channel->next_id_}, request));
}

}  // namespace gabion
