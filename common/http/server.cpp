#include "common/http/server.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <map>

#include "common/config/values.h"
#include "common/transport/data/tcp_stream.h"

namespace gabion::http {
namespace {

constexpr Duration accept_pause = 100ms;
constexpr Duration linger = 1s;
constexpr std::byte handshake_record{22};

/// A connection's bytes, through TLS if the port has it.
class Stream {
public:
    Stream(TcpStream tcp, const TlsSettings& settings) : tcp_(std::move(tcp)) {
        if (!settings) return;
        tls_.reset(SSL_new(settings.get()));
        GABION_ASSERT(tls_ != nullptr);
        SSL_set_bio(tls_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
        SSL_set_accept_state(tls_.get());
    }

    /// At least one byte. Fails with Errc::unsupported, and goes on without TLS, if the peer does not begin with it.
    Task<Result<std::string>> receive(Loop& loop, Deadline deadline) {
        // A peer that never pauses would otherwise never meet its deadline.
        while (loop.now() < deadline) {
            const Buffer bytes = CO_TRY(co_await tcp_.receive(0, deadline));
            if (!tls_) co_return std::string(text_of(bytes.span()));
            if (!std::exchange(greeted_, true) && bytes.span().front() != handshake_record) {
                tls_.reset();
                co_return fail(Errc::unsupported, "This port speaks only TLS: use https://");
            }
            const Result<std::string> text = decrypt(bytes);
            CO_TRY(co_await flush(deadline));
            if (!text || !text->empty()) co_return text;
        }
        co_return fail(Errc::timed_out, "the request took too long");
    }

    Task<Result<>> send(std::string text, bool last, Deadline deadline) {
        if (!tls_) co_return co_await tcp_.send(Buffer::copy_of(bytes_of(text)), deadline);
        const bool written = SSL_write(tls_.get(), text.data(), static_cast<int>(text.size())) > 0;
        if (written && last) SSL_shutdown(tls_.get());
        ERR_clear_error();
        if (!written) co_return broken();
        co_return co_await flush(deadline);
    }

private:
    static std::unexpected<Error> broken() { return fail(Errc::unavailable, "TLS failed or has ended"); }

    Result<std::string> decrypt(const Buffer& bytes) {
        BIO_write(SSL_get_rbio(tls_.get()), bytes.data(), static_cast<int>(bytes.size()));
        std::string text;
        std::array<char, 4 * KiB> piece{};
        std::size_t size = 0;
        ERR_clear_error();
        while (SSL_read_ex(tls_.get(), piece.data(), piece.size(), &size) == 1) text.append(piece.data(), size);
        const bool starved = SSL_get_error(tls_.get(), 0) == SSL_ERROR_WANT_READ;
        ERR_clear_error();
        if (text.empty() && !starved) return broken();
        return text;
    }

    Task<Result<>> flush(Deadline deadline) {
        BIO* output = SSL_get_wbio(tls_.get());
        if (BIO_ctrl_pending(output) == 0) co_return {};
        const Buffer bytes = Buffer::allocate(BIO_ctrl_pending(output));
        BIO_read(output, bytes.data(), static_cast<int>(bytes.size()));
        co_return co_await tcp_.send(bytes, deadline);
    }

    TcpStream tcp_;
    std::unique_ptr<SSL, decltype(&SSL_free)> tls_{nullptr, SSL_free};
    bool greeted_ = false;
};

/// Closing with bytes unread resets the connection, and the peer could lose the answer.
Task<Result<>> refuse(Loop& loop, Stream& stream, Response response) {
    const Deadline deadline = loop.after(linger);
    CO_TRY(co_await stream.send(to_bytes(response, {}), true, deadline));
    for (;;) CO_TRY(co_await stream.receive(loop, deadline));
}

bool is_on_loopback(const Descriptor& socket) {
    SocketAddress own{.size = sizeof own.storage};
    return ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&own.storage), &own.size) == 0 &&
           config::is_loopback(config::host_of(own.text()));
}

}  // namespace

Response ask_for_token() {
    return {.status = Status::unauthorized,
            .body = "Give this server's token as a bearer token, or as the password with any user name.\n",
            .headers = {{"WWW-Authenticate", R"(Basic realm="Gabion: any user name, and the token as password")"}}};
}

Result<std::unique_ptr<Server>> Server::listen(EventLoop& events, const HttpSettings& settings, Handler handler,
                                               Limits limits) {
    std::optional<Token> token;
    if (!settings.token_file.empty()) token = TRY(Token::load(settings.token_file));
    TlsSettings tls;
    if (!settings.certificate_file.empty()) {
        tls = TRY(load_certificate(settings.certificate_file, settings.certificate_key_file));
    }
    const auto check = [&](bool on_loopback) -> Result<> {
        if (on_loopback || (token && tls)) return {};
        return fail(Errc::permission_denied, "{} is not on loopback, so it needs a token and a certificate",
                    settings.listen);
    };
    TRY(check(config::is_loopback(config::host_of(settings.listen))));
    Descriptor socket = TRY(listen_on(settings.listen));
    // /etc/hosts can make "localhost" mean anything.
    TRY(check(is_on_loopback(socket)));
    return std::make_unique<Server>(events, std::move(socket), token, std::move(tls), std::move(handler), limits);
}

Server::Server(EventLoop& events, Descriptor socket, std::optional<Token> token, TlsSettings tls, Handler handler,
               Limits limits)
    : events_(events),
      socket_(std::move(socket)),
      arrivals_(events, socket_.get()),
      token_(token),
      tls_(std::move(tls)),
      handler_(std::move(handler)),
      limits_(limits),
      tasks_(events.loop()) {
    tasks_.spawn(accept_connections());
}

Task<> Server::accept_connections() {
    for (;; co_await next_turn()) {
        SocketAddress peer{.size = sizeof peer.storage};
        Descriptor socket(::accept4(socket_.get(), reinterpret_cast<sockaddr*>(&peer.storage), &peer.size,
                                    SOCK_NONBLOCK | SOCK_CLOEXEC));
        if (socket) {
            make_room();
            Connection& added = connections_.emplace_back(events_.loop(), std::string(config::host_of(peer.text())));
            added.task.spawn(serve(added, std::move(socket)));
        } else if (errno == EAGAIN) {
            co_await arrivals_.readable();
        } else if (errno != ECONNABORTED) {
            co_await sleep_until(events_.loop().after(accept_pause));
        }
    }
}

void Server::make_room() {
    std::erase_if(connections_, [](const Connection& connection) { return connection.task.empty(); });
    if (connections_.size() < limits_.connections) return;
    std::map<std::string_view, int> held;
    for (const Connection& connection : connections_) ++held[connection.host];
    connections_.erase(std::ranges::min_element(connections_, {}, [&](const Connection& connection) {
        return std::pair(-held[connection.host], connection.last_request);
    }));
}

/// Whoever can reach the port can make a connection fail, so no failure is logged.
Task<> Server::serve(Connection& connection, Descriptor socket) {
    std::ignore = co_await converse(connection, std::move(socket));
}

Task<Result<>> Server::converse(Connection& connection, Descriptor socket) {
    Loop& loop = events_.loop();
    Stream stream(CO_TRY(TcpStream::adopt(events_, std::move(socket))), tls_);
    RequestReader reader(limits_.body_size);
    for (Deadline deadline = loop.after(limits_.transfer);;) {
        auto request = reader.next();
        if (!request) co_return co_await refuse(loop, stream, std::move(request.error()));
        if (*request) {
            connection.last_request = loop.now();
            const bool last = !(*request)->keep_alive;
            std::string bytes = to_bytes(co_await answer(**request), **request);
            CO_TRY(co_await stream.send(std::move(bytes), last, loop.after(limits_.transfer)));
            if (last) co_return {};
            deadline = loop.after(limits_.idle);
            co_await next_turn();
            continue;
        }
        const Result<std::string> bytes = co_await stream.receive(loop, deadline);
        if (failed_with(bytes, Errc::unsupported)) {
            co_return co_await refuse(loop, stream, {Status::bad_request, bytes.error().message + "\n"});
        }
        reader.feed(CO_TRY(bytes));
        deadline = std::min(deadline, loop.after(limits_.transfer));
    }
}

Task<Response> Server::answer(const Request& request) {
    if (token_)
        co_return co_await handler_(request, token_->is_shown_by(request) ? Standing::trusted : Standing::stranger);
    // A site that points its own name at 127.0.0.1 could otherwise read this port through its visitor's browser.
    if (!config::is_loopback(config::host_of(request.header("Host").value_or("localhost")))) {
        co_return Response{Status::forbidden,
                           "Without a token, this port answers only to localhost, 127.0.0.1 and [::1].\n"};
    }
    co_return co_await handler_(request, Standing::local);
}

}  // namespace gabion::http
