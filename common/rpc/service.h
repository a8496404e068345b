#pragma once

#include <functional>
#include <map>
#include <memory>

#include "common/rpc/channel.h"

namespace gabion {

using Caller = std::shared_ptr<Channel>;

/// Handlers by method. They start in the order their requests arrived, and are cancelled with the Service.
class Service {
public:
    explicit Service(Loop& loop) : tasks_(loop) {}

    /// `handler(caller, request)` gives a task of the reply.
    template <class Request, class Handler>
    void on(Handler handler) {
        handlers_[Request::method] = [handler](Incoming incoming) {
            return serve<Request>(handler, std::move(incoming));
        };
    }

    /// For a member function that takes the request, with or without the caller before it.
    template <class Object, class Reply, class Request>
    void on(Object& object, Task<Result<Reply>> (Object::*member)(Caller, Request)) {
        on<Request>(std::bind_front(member, &object));
    }
    template <class Object, class Reply, class Request>
    void on(Object& object, Task<Result<Reply>> (Object::*member)(Request)) {
        on<Request>([&object, member](const Caller&, Request request) { return (object.*member)(std::move(request)); });
    }

    [[nodiscard]] bool handles(Method method) const { return handlers_.contains(method); }

    void dispatch(Incoming incoming);

private:
    template <class Request, class Handler>
    static Task<> serve(const Handler& handler, Incoming incoming) {
        Result<Request> request = incoming.take<Request>();
        if (!request) co_return incoming.refuse(request.error());
        const Result<typename Request::Reply> reply = co_await handler(incoming.channel(), std::move(*request));
        incoming.answer(reply);
    }

    std::map<Method, std::function<Task<>(Incoming)>> handlers_;
    TaskGroup tasks_;
};

/// Turns the connections of a listener into channels, and closes them when it goes.
class Acceptor {
public:
    static Result<std::unique_ptr<Acceptor>> listen(const Env& env, Plane plane, const std::string& address,
                                                    Network::Admit admit, Channel::Dispatch dispatch);
    ~Acceptor();

private:
    Acceptor(const Env& env, std::unique_ptr<Listener> listener, Channel::Dispatch dispatch);
    Task<> accept();
    Task<> sweep();

    Env env_;
    std::unique_ptr<Listener> listener_;
    Channel::Dispatch dispatch_;
    std::vector<std::shared_ptr<Channel>> channels_;
    Signal failed_;
    TaskGroup tasks_;
};

/// One channel to each server, made again when it has failed.
class ChannelPool {
public:
    ChannelPool(Env env, Plane plane, Channel::Dispatch dispatch = {})
        : env_(std::move(env)), plane_(plane), dispatch_(std::move(dispatch)) {}
    ChannelPool(const ChannelPool&) = delete;
    ChannelPool& operator=(const ChannelPool&) = delete;
    ~ChannelPool();

    const std::shared_ptr<Channel>& to(const Endpoint& server);

private:
    Env env_;
    Plane plane_;
    Channel::Dispatch dispatch_;
    std::map<Endpoint, std::shared_ptr<Channel>> channels_;
};

}  // namespace gabion
