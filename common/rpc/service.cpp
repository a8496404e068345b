#include "common/rpc/service.h"

namespace gabion {

void Service::dispatch(Incoming incoming) {
    const auto handler = handlers_.find(incoming.method());
    if (handler == handlers_.end()) {
        return incoming.refuse(
            {Errc::unsupported, fmt::format("method {} is not served here", std::to_underlying(incoming.method()))});
    }
    tasks_.spawn(handler->second(std::move(incoming)));
}

Result<std::unique_ptr<Acceptor>> Acceptor::listen(const Env& env, Plane plane, const std::string& address,
                                                   Network::Admit admit, Channel::Dispatch dispatch) {
    auto listener = TRY(env.network.listen(plane, address, std::move(admit)));
    return std::unique_ptr<Acceptor>(new Acceptor(env, std::move(listener), std::move(dispatch)));
}

Acceptor::Acceptor(const Env& env, std::unique_ptr<Listener> listener, Channel::Dispatch dispatch)
    : env_(env), listener_(std::move(listener)), dispatch_(std::move(dispatch)), tasks_(env.loop) {
    tasks_.spawn(accept());
    tasks_.spawn(sweep());
}

Acceptor::~Acceptor() {
    tasks_.cancel();
    for (const auto& channel : channels_) channel->close();
}

Task<> Acceptor::accept() {
    for (;;) {
        auto connection = co_await listener_->accept();
        channels_.push_back(Channel::accepted(env_, std::move(connection), dispatch_, [this] { failed_.notify(); }));
    }
}

Task<> Acceptor::sweep() {
    for (;;) {
        co_await failed_.wait();
        std::erase_if(channels_, [](const auto& channel) { return channel->failure().has_value(); });
    }
}

ChannelPool::~ChannelPool() {
    for (const auto& [server, channel] : channels_) channel->close();
}

const std::shared_ptr<Channel>& ChannelPool::to(const Endpoint& server) {
    std::shared_ptr<Channel>& channel = channels_[server];
    if (channel && plane_ == Plane::data && channel->is_forsaken()) channel->close();
    if (!channel || channel->failure()) channel = Channel::dial(env_, plane_, server, dispatch_);
    return channel;
}

}  // namespace gabion
