#include "libclient/facade/session.h"

#include <csignal>

#include "common/base/scope_exit.h"
#include "common/transport/socket_network.h"

namespace gabion::facade {
namespace {

/// Giving the lease back only spares others a wait, so a program's exit is not held up long for it.
constexpr Duration disconnect_timeout = 3s;

/// The program's signals are for its own threads, and new threads inherit the mask.
std::shared_ptr<Session> start_without_signals(const SecretKey& key) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const ScopeExit restore([&] { pthread_sigmask(SIG_SETMASK, &before, nullptr); });
    return std::make_shared<Session>(key);
}

}  // namespace

Result<std::shared_ptr<Session>> Session::connect(ClientConfig config, Duration timeout) {
    auto session = start_without_signals(config.key);
    TRY(session->call(timeout, [&self = *session, &config](Deadline deadline) -> Task<Result<>> {
        const Env env{self.loop(), self.events_.random(), *self.network_, {}};
        self.core_ = CO_TRY(co_await client::Core::connect(env, std::move(config.settings), deadline));
        co_return {};
    }));
    return session;
}

Session::Session(const SecretKey& key)
    : network_(make_socket_network(events_, key)), thread_([this] { events_.run(serve()); }) {}

Session::~Session() {
    post([this] { ended_.set(true); });
    thread_.join();
}

Task<> Session::serve() {
    co_await ended_.get(never);
    co_await calls_.join();
    if (core_) co_await core_->disconnect(loop().after(disconnect_timeout));
    core_.reset();
    network_.reset();
}

Opened::~Opened() {
    // Waiting for the loop also waits out whatever was posted earlier and refers to the owner of this.
    session_->call(timeout_, [this](Deadline /*deadline*/) -> Task<bool> {
        close();
        co_return true;
    });
}

}  // namespace gabion::facade
