#pragma once

#include <cstddef>
#include <cstdint>
#include <expected>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// HTTP/1.1 messages, and their bytes. Nothing here does I/O.
namespace gabion::http {

enum class Status : std::uint16_t {
    ok = 200,
    bad_request = 400,
    unauthorized = 401,
    forbidden = 403,
    not_found = 404,
    method_not_allowed = 405,
    content_too_large = 413,
    headers_too_large = 431,
    unavailable = 503,
};

using Headers = std::vector<std::pair<std::string, std::string>>;

struct Request {
    std::string method;
    std::string path;  ///< As it was sent, up to any '?'.
    Headers headers;
    std::string body;
    bool keep_alive = false;

    /// The first of that name, in any case.
    [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const;
};

struct Response {
    Status status = Status::ok;
    std::string body;
    std::string content_type = "text/plain; charset=utf-8";
    Headers headers;
};

/// For a request line with its headers.
inline constexpr std::size_t max_header_size = 16384;

/// Finds the requests in the bytes of one connection.
class RequestReader {
public:
    explicit RequestReader(std::size_t max_body_size);
    ~RequestReader();

    void feed(std::string_view bytes) { unread_ += bytes; }

    /// The next request, or nothing if it takes more bytes. The error is the last answer for this connection.
    std::expected<std::optional<Request>, Response> next();

private:
    struct Parser;

    std::size_t max_body_size_;
    std::string unread_;
    std::unique_ptr<Parser> parser_;
};

/// The answer to `request`, with the headers that keep other sites from reading, framing or reinterpreting it.
std::string to_bytes(const Response& response, const Request& request);

bool equal_in_any_case(std::string_view one, std::string_view other);

}  // namespace gabion::http
