#include <array>
#include <list>

#include "common/base/scope_exit.h"
#include "common/transport/data/tcp_stream.h"
#include "common/transport/data/tls_session.h"
#include "common/transport/framing.h"
#include "common/transport/transport.h"

namespace gabion {
namespace {

using Side = TlsSession::Side;

/// It reads only while somebody is in `receive`, and encrypts only what the socket is about to take.
class TlsConnection final : public Connection {
public:
    TlsConnection(EventLoop& loop, TcpStream stream, const TlsContext& context, Side side, Network::Admit admit)
        : loop_(loop), stream_(std::move(stream)), session_(context, side, std::move(admit)), tasks_(loop.loop()) {}

    Task<Result<>> handshake(Deadline deadline) {
        for (;;) {
            const Result<bool> complete = session_.handshake();
            Result<> sent;
            if (Buffer output = session_.take_output(); !output.empty()) {
                sent = co_await stream_.send(std::move(output), deadline);
            }
            if (!complete) co_return std::unexpected(complete.error());
            CO_TRY(sent);
            if (*complete) break;
            session_.feed(CO_TRY(co_await stream_.receive(0, deadline)));
        }
        tasks_.spawn(keep_sending());
        co_return {};
    }

    void send(Frame frame) override {
        if (const Result<> queued = outbox_.push(std::move(frame)); !queued) abort(queued.error());
        queued_.notify();
    }

    Task<> drain() override { return outbox_.drain(); }

    Task<Result<Frame>> receive() override {
        while (!failure_) {
            if (auto frame = decrypt_frame(); !frame) {
                abort(frame.error());
            } else if (*frame) {
                co_return std::move(**frame);
            } else if (auto input = co_await stream_.receive(assembler_.missing(), never); !input) {
                abort(input.error());
            } else {
                session_.feed(std::move(*input));
            }
        }
        co_return std::unexpected(*failure_);
    }

    [[nodiscard]] const KeyBytes& peer() const override { return session_.peer(); }

    /// What has already arrived can still be received: it may be the reason why sending failed.
    void hang_up() {
        outbox_.close();
        stream_.shut_down();
    }

private:
    void abort(const Error& error) {
        if (!failure_) failure_ = error;
        hang_up();
    }

    /// Nothing if the input runs out first.
    Result<std::optional<Frame>> decrypt_frame() {
        while (const std::size_t size = TRY(session_.decrypt(assembler_.space()))) {
            if (std::optional<Frame> frame = TRY(assembler_.advance(size))) return frame;
        }
        return std::nullopt;
    }

    /// Records are as full as they can be. Only those that span parts of frames are gathered by a copy.
    Result<> encrypt_batch() {
        std::array<std::byte, TlsSession::record_size> gathered;
        while (!outbox_.empty() && !session_.output_full()) {
            if (const ByteView run = outbox_.front(); run.size() >= gathered.size()) {
                TRY(session_.encrypt(run.first(gathered.size())));
                outbox_.consume(gathered.size());
            } else {
                TRY(session_.encrypt(outbox_.take(gathered)));
            }
        }
        return {};
    }

    Task<> keep_sending() {
        for (;;) {
            while (outbox_.empty()) co_await queued_.wait();
            // One batch a turn, which gathers small frames and keeps large ones from starving the loop.
            co_await loop_.end_of_turn();
            if (const Result<> encrypted = encrypt_batch(); !encrypted) co_return abort(encrypted.error());
            if (!co_await stream_.send(session_.take_output(), never)) co_return hang_up();
        }
    }

    EventLoop& loop_;
    TcpStream stream_;
    TlsSession session_;
    Outbox outbox_;
    Signal queued_;
    FrameAssembler assembler_;
    std::optional<Error> failure_;
    TaskGroup tasks_;
};

class TlsListener final : public Listener {
public:
    TlsListener(EventLoop& loop, TlsContext context, Descriptor socket, Network::Admit admit, Duration handshake_limit)
        : loop_(loop),
          context_(std::move(context)),
          socket_(std::move(socket)),
          watch_(loop, socket_.get()),
          admit_(std::move(admit)),
          handshake_limit_(handshake_limit),
          tasks_(loop.loop()) {
        tasks_.spawn(keep_accepting());
    }

    Task<std::unique_ptr<Connection>> accept() override { return arrivals_.next(); }

private:
    /// Beyond this, the oldest gives way. So strangers can neither use up our descriptors nor hold the door shut.
    static constexpr std::size_t max_handshakes = 256;

    Task<> keep_accepting() {
        for (;;) {
            Descriptor socket(::accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
            if (socket) {
                tasks_.spawn(greet(std::move(socket)));
                co_await next_turn();
            } else if (errno == EAGAIN) {
                co_await watch_.readable();
            } else {
                // Out of descriptors, most likely. The socket stays readable, so waiting for it would spin.
                co_await sleep_until(loop_.loop().after(20ms));
            }
        }
    }

    Task<> greet(Descriptor socket) {
        Result<TcpStream> stream = TcpStream::adopt(loop_, std::move(socket));
        if (!stream) co_return;
        auto connection = std::make_unique<TlsConnection>(loop_, std::move(*stream), context_, Side::server,
                                                          [this](const KeyBytes& key) { return admit_(key); });
        if (strangers_.size() >= max_handshakes) strangers_.front()->hang_up();
        const auto place = strangers_.insert(strangers_.end(), connection.get());
        const ScopeExit leave([&] { strangers_.erase(place); });
        if (co_await connection->handshake(loop_.loop().after(handshake_limit_))) arrivals_.add(std::move(connection));
    }

    EventLoop& loop_;
    TlsContext context_;
    Descriptor socket_;
    ReadWatch watch_;
    Network::Admit admit_;
    Duration handshake_limit_;
    std::list<TlsConnection*> strangers_;
    Arrivals arrivals_;
    TaskGroup tasks_;
};

class DataTransport final : public Transport {
public:
    DataTransport(EventLoop& loop, const SecretKey& key, Patience patience)
        : loop_(loop), context_(make_tls_context(key.data)), patience_(patience) {}

    Result<std::unique_ptr<Listener>> listen(Descriptor socket, Network::Admit admit) override {
        return std::make_unique<TlsListener>(loop_, context_, std::move(socket), std::move(admit), patience_.handshake);
    }

    Task<Result<std::unique_ptr<Connection>>> connect(SocketAddress address, KeyBytes server_key,
                                                      Deadline deadline) override {
        TcpStream stream = CO_TRY(co_await TcpStream::connect(loop_, address, deadline));
        auto connection =
            std::make_unique<TlsConnection>(loop_, std::move(stream), context_, Side::client,
                                            [server_key](const KeyBytes& key) { return key == server_key; });
        CO_TRY(co_await connection->handshake(deadline));
        co_return connection;
    }

private:
    EventLoop& loop_;
    TlsContext context_;
    Patience patience_;
};

}  // namespace

std::unique_ptr<Transport> make_data_transport(EventLoop& loop, const SecretKey& key, Patience patience) {
    return std::make_unique<DataTransport>(loop, key, patience);
}

}  // namespace gabion
