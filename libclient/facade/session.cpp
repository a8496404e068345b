#include "libclient/facade/session.h"

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>

#include "common/base/scope_exit.h"
#include "common/transport/socket_network.h"

namespace gabion::facade {
namespace {

/// Giving the lease back only spares others a wait, so a program's exit is not held up long for it.
constexpr Duration disconnect_timeout = 3s;

/// The program's signals are for its own threads, and new threads inherit the mask.
std::shared_ptr<Session> start_without_signals(const SecretKey& key, Duration timeout) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const ScopeExit restore([&] { pthread_sigmask(SIG_SETMASK, &before, nullptr); });
    return std::make_shared<Session>(key, timeout);
}

/// The connected sessions. A program that calls `exit` destroys no locals, and must still not lose what it has done.
class LiveSessions {
public:
    static LiveSessions& all() {
        // Never destroyed: a static Client may end after it.
        static auto* const instance = new LiveSessions;
        return *instance;
    }

    void add(Session& session) {
        const std::lock_guard lock(mutex_);
        processes_[&session] = getpid();
    }

    void remove(Session& session) {
        const std::lock_guard lock(mutex_);
        processes_.erase(&session);
    }

private:
    // Made after the first connection, so this runs before the handlers of the libraries that a session needs.
    LiveSessions() {
        if (std::atexit([] { all().sync(); }) != 0) throw std::bad_alloc();
    }

    void sync() {
        const std::lock_guard lock(mutex_);
        for (const auto& [session, process] : processes_) {
            if (process == getpid()) session->sync_or_complain();
        }
    }

    std::mutex mutex_;
    std::map<Session*, pid_t> processes_;  ///< The child of a `fork` has the sessions, but not their threads.
};

}  // namespace

Result<std::shared_ptr<Session>> Session::connect(ClientConfig config, const ClientOptions& options) {
    auto session = start_without_signals(config.key, options.timeout);
    TRY(session->call(options.connect_timeout, [&self = *session, &config](Deadline deadline) -> Task<Result<>> {
        const Env env{self.loop(), self.events_.random(), *self.network_, {}};
        self.core_ = CO_TRY(co_await client::Core::connect(env, std::move(config.settings), deadline));
        co_return {};
    }));
    LiveSessions::all().add(*session);
    return session;
}

Session::Session(const SecretKey& key, Duration timeout)
    : timeout_(timeout), network_(make_socket_network(events_, key)), thread_([this] { events_.run(serve()); }) {}

Session::~Session() {
    if (core_) {
        LiveSessions::all().remove(*this);
        sync_or_complain();
    }
    post([this] { ended_.set(true); });
    thread_.join();
}

Result<> Session::sync(Duration timeout) {
    return call(timeout, [this](Deadline deadline) { return core_->sync(deadline); });
}

void Session::sync_or_complain() {
    if (const Result<> synced = sync(timeout_); !synced) {
        std::fputs(fmt::format("gabion: the last changes may have been lost: {}\n", synced.error().message).c_str(),
                   stderr);
    }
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
