#pragma once

#include <functional>
#include <list>
#include <optional>
#include <string>

#include "common/config/http_settings.h"
#include "common/http/credentials.h"
#include "common/runtime/real/descriptor.h"
#include "common/runtime/real/event_loop.h"

namespace gabion::http {

struct Limits {
    std::size_t connections = 256;
    std::size_t body_size = 0;
    Duration transfer = 10s;  ///< For a handshake and request to arrive whole, or an answer to be taken.
    Duration idle = 75s;      ///< Between requests. Longer than the usual time between two scrapes.
};

/// What a caller has shown.
enum class Standing : std::uint8_t {
    stranger,  ///< It lacks the token that this port has.
    local,     ///< The port has no token, so it may be any user of this machine.
    trusted,   ///< It has the token.
};

/// The answer that makes a browser ask for the token.
Response ask_for_token();

/// One HTTP port, on one loop. No connection has a thread, so those that are slow or idle hold up no other. At the
/// limit, a new one displaces the stalest connection of the host that has the most.
class Server {
public:
    /// It decides what a stranger may have.
    using Handler = std::function<Task<Response>(const Request&, Standing)>;

    /// Refuses to listen beyond loopback without both a token and a certificate.
    static Result<std::unique_ptr<Server>> listen(EventLoop& events, const HttpSettings& settings, Handler handler,
                                                  Limits limits = {});

    Server(EventLoop& events, Descriptor socket, std::optional<Token> token, TlsSettings tls, Handler handler,
           Limits limits);

private:
    struct Connection {
        Connection(Loop& loop, std::string peer) : host(std::move(peer)), last_request(loop.now()), task(loop) {}

        std::string host;
        Instant last_request;
        TaskGroup task;
    };

    Task<> accept_connections();
    void make_room();
    Task<> serve(Connection& connection, Descriptor socket);
    Task<Result<>> converse(Connection& connection, Descriptor socket);
    Task<Response> answer(const Request& request);

    EventLoop& events_;
    Descriptor socket_;
    ReadWatch arrivals_;
    std::optional<Token> token_;
    TlsSettings tls_;
    Handler handler_;
    Limits limits_;
    std::list<Connection> connections_;
    TaskGroup tasks_;
};

}  // namespace gabion::http
