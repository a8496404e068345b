#include <netinet/in.h>
#include <sys/socket.h>

#include "common/config/text_file.h"
#include "common/http/server.h"
#include "common/transport/address.h"
#include "tests/unit/platform/support.h"

namespace gabion::http {
namespace {

using testing::EndsWith;
using testing::Not;
using testing::StartsWith;

constexpr std::string_view token = "0123456789abcdef:/+";
constexpr std::string_view greeting = "GET /a?b HTTP/1.1\r\nHost: localhost\r\n\r\n";

Task<Response> echo(const Request& request, Standing standing) {
    if (standing == Standing::stranger) co_return ask_for_token();
    if (request.path == "/large") co_return Response{.body = std::string(16 * MiB, 'x')};
    co_return Response{.body = fmt::format("[{} {}{}]", request.method, request.path, request.body)};
}

Request with_authorization(std::string value) { return {.headers = {{"authorization", std::move(value)}}}; }

class Http : public LoopTest {
protected:
    struct Caller {
        Descriptor socket;
        std::string received;

        void send(std::string_view bytes) const { ::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL); }

        /// Takes what has arrived, and tells whether the server has hung up.
        bool is_closed() {
            std::array<char, 64 * KiB> piece{};
            ssize_t size = 1;
            while (size > 0) {
                size = ::recv(socket.get(), piece.data(), piece.size(), MSG_DONTWAIT);
                received.append(piece.data(), std::max<ssize_t>(size, 0));
            }
            return size == 0 || errno != EAGAIN;
        }
    };

    void serve(Limits limits = {}, std::optional<Token> required = {}) {
        address = must(loop.run(resolve(loop, "127.0.0.1:1", soon()))).front();
        auto* generic = reinterpret_cast<sockaddr*>(&address.storage);
        reinterpret_cast<sockaddr_in*>(generic)->sin_port = 0;
        Descriptor socket = must(open_socket(address));
        ASSERT_TRUE(::bind(socket.get(), generic, address.size) == 0 && ::listen(socket.get(), SOMAXCONN) == 0 &&
                    ::getsockname(socket.get(), generic, &address.size) == 0);
        server.emplace(loop, std::move(socket), required, nullptr, echo, limits);
    }

    /// From the loopback address 127.0.0.`host`.
    Caller call(std::string_view bytes, std::uint8_t host = 1) {
        Caller caller{Descriptor(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0))};
        const sockaddr_in own{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK - 1 + host)}};
        EXPECT_EQ(::bind(caller.socket.get(), reinterpret_cast<const sockaddr*>(&own), sizeof own), 0);
        EXPECT_EQ(::connect(caller.socket.get(), address.get(), address.size), 0);
        caller.send(bytes);
        return caller;
    }

    bool hears(Caller& caller, std::string_view text) {
        return eventually([&] { return caller.is_closed() || caller.received.contains(text); }) &&
               caller.received.contains(text);
    }

    /// All that the server says to a caller that says nothing more.
    std::string answer_to(std::string_view bytes) {
        Caller caller = call(bytes);
        ::shutdown(caller.socket.get(), SHUT_WR);
        EXPECT_TRUE(eventually([&] { return caller.is_closed(); }));
        return caller.received;
    }

    fs::path saved(const std::string& name, std::string_view text, unsigned mode = 0600) {
        must(config::write_text_file(folder / name, text, mode));
        return folder / name;
    }

    SocketAddress address;
    std::optional<Server> server;
};

TEST_F(Http, RequestsAreAnsweredInOrderHoweverTheirBytesAreCut) {
    serve({.body_size = 5});
    const std::string requests = fmt::format(
        "{}PUT /b HTTP/1.1\r\nContent-Length: 2\r\n\r\n12"
        "PUT /c HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n3\r\n1\r\n4\r\n0\r\n\r\n",
        greeting);
    const std::string together = answer_to(requests);
    EXPECT_THAT(together, testing::MatchesRegex(R"(HTTP/1.1 200 OK.*\[GET /a].*\[PUT /b12].*\[PUT /c34])"));

    Caller caller = call("");
    for (const char letter : requests) {
        caller.send({&letter, 1});
        run_turns(3);
    }
    EXPECT_TRUE(hears(caller, together));
}

TEST_F(Http, HeadHasNoBodyAndAnOldClientIsHungUpOn) {
    serve();
    Caller caller = call("HEAD / HTTP/1.0\r\n\r\n");
    ASSERT_TRUE(eventually([&] { return caller.is_closed(); }));
    EXPECT_THAT(caller.received, HasSubstr("Content-Length: 8\r\n"));
    EXPECT_THAT(caller.received, EndsWith("Connection: close\r\n\r\n"));
}

TEST_F(Http, WhatIsTooLargeOrMalformedIsRefusedByCause) {
    serve({.body_size = 5});
    std::string many_headers;
    while (many_headers.size() <= max_header_size) many_headers += "A: b\r\n";
    const std::string long_line(max_header_size + 1, '0');
    const std::string chunked = "PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
    for (const auto& [request, status] : std::vector<std::pair<std::string, std::string>>{
             {"GET /" + long_line, "431"},
             {"GET / HTTP/1.1\r\nA: " + long_line, "431"},
             {"GET / HTTP/1.1\r\n" + many_headers + "\r\n", "431"},
             {chunked + long_line, "431"},
             {chunked + "6\r\n123456\r\n0\r\n\r\n", "413"},
             {"PUT / HTTP/1.1\r\nContent-Length: 6\r\n\r\n123456", "413"},
             {"PUT / HTTP/1.1\r\nContent-Length: -1\r\n\r\n", "400"},
             {"PUT / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n12", "400"},
             {"hello\r\n\r\n", "400"},
             {std::string(text_of(noise(500).span())) + "\r\n\r\n", "400"}}) {
        EXPECT_THAT(answer_to(request), StartsWith("HTTP/1.1 " + status)) << request.substr(0, 70);
    }
    EXPECT_THAT(answer_to(greeting), EndsWith("[GET /a]"));
}

TEST_F(Http, ARequestThatTricklesInIsCutOff) {
    serve({.transfer = 100ms});
    Caller caller = call(greeting);
    ASSERT_TRUE(hears(caller, "[GET /a]"));
    caller.send("GET /");
    EXPECT_TRUE(eventually([&] {
        caller.send("a");
        return caller.is_closed();
    }));
    EXPECT_THAT(caller.received, EndsWith("[GET /a]"));
}

TEST_F(Http, SilentAndIdleCallersAndThoseThatDoNotReadAreCutOff) {
    serve({.transfer = 100ms, .idle = 200ms});
    const std::size_t before = numbers_in("/proc/self/fd").size();
    const std::array callers{call(""), call("GET /large HTTP/1.1\r\n\r\n")};
    Caller idle = call(greeting);
    ASSERT_TRUE(hears(idle, "[GET /a]"));
    EXPECT_TRUE(eventually([&] { return numbers_in("/proc/self/fd").size() == before + callers.size() + 1; }));
}

TEST_F(Http, AHostThatHoardsConnectionsLosesItsOwnAndKeepsNobodyOut) {
    serve({.connections = 8, .transfer = 1h});
    Caller slow = call("GET /slow", 2);
    std::vector<Caller> hoard(40);
    for (Caller& caller : hoard) caller = call("GET /never");
    EXPECT_THAT(answer_to(greeting), EndsWith("[GET /a]"));
    EXPECT_EQ(std::ranges::count(hoard, false, &Caller::is_closed), 6);
    slow.send(" HTTP/1.1\r\n\r\n");
    EXPECT_TRUE(hears(slow, "[GET /slow]"));
}

TEST_F(Http, WithoutATokenOnlyLoopbackNamesAreServed) {
    serve();
    const auto answer_for = [&](std::string_view host) {
        return answer_to(fmt::format("GET / HTTP/1.1\r\nhOST: {}\r\n\r\n", host));
    };
    for (const char* host : {"localhost", "LocalHost:80", "127.0.0.1:7480", "127.1.2.3", "[::1]:7480"}) {
        EXPECT_THAT(answer_for(host), StartsWith("HTTP/1.1 200")) << host;
    }
    for (const char* host : {"site.example", "localhost.example", "127.0.0.1.example:80", "0.0.0.0", "[::]", "[", ""}) {
        EXPECT_THAT(answer_for(host), StartsWith("HTTP/1.1 403")) << host;
    }
}

TEST_F(Http, APortBeyondLoopbackDoesNotOpenWithATokenAloneOrWithNothing) {
    for (const fs::path& file : {fs::path(), saved("token", token)}) {
        EXPECT_TRUE(
            fails(Server::listen(loop, {"0.0.0.0:7480", file}, echo), Errc::permission_denied, "needs a token and"));
    }
}

TEST_F(Http, ATokenCountsInItsHeaderAlone) {
    serve({}, must(Token::load(saved("token", token))));
    EXPECT_THAT(answer_to(fmt::format("GET /?token={} HTTP/1.1\r\n\r\n", token)),
                AllOf(StartsWith("HTTP/1.1 401"), HasSubstr("WWW-Authenticate: Basic"), Not(HasSubstr(token))));
    EXPECT_THAT(answer_to(fmt::format("GET / HTTP/1.1\r\nHost: store1\r\nAuthorization: Bearer {}\r\n\r\n", token)),
                StartsWith("HTTP/1.1 200"));
}

TEST_F(Http, OnlyTheWholeTokenIsTakenAsBearerOrPassword) {
    const Token known = must(Token::load(saved("token", token)));
    // The user names are "", "a" and "ab", for each length of padding.
    for (const char* right : {"Bearer 0123456789abcdef:/+", "bearer  0123456789abcdef:/+",
                              "Basic OjAxMjM0NTY3ODlhYmNkZWY6Lys=", "Basic YTowMTIzNDU2Nzg5YWJjZGVmOi8r",
                              "BASIC YWI6MDEyMzQ1Njc4OWFiY2RlZjovKw=="}) {
        EXPECT_TRUE(known.is_shown_by(with_authorization(right))) << right;
    }
    for (const char* wrong : {"", "Bearer", "Bearer 0123456789abcdef:/", "Bearer 0123456789abcdef:/++",
                              "0123456789abcdef:/+", "Basic 0123456789abcdef:/+", "Basic ==", "Basic Og==",
                              "Basic MDEyMzQ1Njc4OWFiY2RlZjovKw==", "Digest YTowMTIzNDU2Nzg5YWJjZGVmOi8r"}) {
        EXPECT_FALSE(known.is_shown_by(with_authorization(wrong))) << wrong;
    }
    EXPECT_FALSE(known.is_shown_by({}));
}

TEST_F(Http, ATokenFileIsReadAsEditorsSaveItOrRefusedByCause) {
    const std::string text(token);
    for (const std::string& good : {text + "\r\n", "\xEF\xBB\xBF" + text, "\n " + text + " \n\n"}) {
        EXPECT_TRUE(must(Token::load(saved("token", good))).is_shown_by(with_authorization("Bearer " + text)));
    }
    for (const std::string& bad : {std::string(), text.substr(4), text + "\nsecond", text + "\xC2\xA0"}) {
        EXPECT_TRUE(fails(Token::load(saved("token", bad)), Errc::malformed, "one token of 16 to 1024"));
    }
    EXPECT_TRUE(fails(Token::load(saved("token", std::string("\xFF\xFEx\0y\0", 6))), Errc::malformed, "UTF-16"));
    EXPECT_TRUE(fails(Token::load(saved("token", text, 0644)), Errc::permission_denied, "chmod 600"));
    EXPECT_NE(Token::generate(), Token::generate());
}

TEST_F(Http, ACertificateIsGoodForItsHostsAndNeedsItsOwnKey) {
    const fs::path key = saved("key", generate_certificate_key());
    const std::string text = must(generate_certificate(key, "master1", {"store1", "fd00::1"}));
    const fs::path certificate = saved("certificate", "\xEF\xBB\xBF" + text, 0644);
    const TlsSettings tls = must(load_certificate(certificate, key));
    EXPECT_TRUE(is_certified(tls, "store1") && is_certified(tls, "fd00:0::1"));
    EXPECT_FALSE(is_certified(tls, "master1") || is_certified(tls, "fd00::2"));

    EXPECT_TRUE(fails(generate_certificate(key, "m", {"a,DNS:b"}), Errc::invalid_argument, "neither a host name"));
    EXPECT_TRUE(fails(load_certificate(certificate, saved("other", generate_certificate_key())), Errc::malformed,
                      "is not the key of"));
    EXPECT_TRUE(fails(load_certificate(key, key), Errc::malformed, "holds no certificate"));
    EXPECT_TRUE(fails(load_certificate(certificate, saved("other", text)), Errc::malformed, "holds no private key"));
    EXPECT_TRUE(fails(load_certificate(saved("cut", text + text.substr(0, 200)), key), Errc::malformed, "is damaged"));
}

}  // namespace
}  // namespace gabion::http
