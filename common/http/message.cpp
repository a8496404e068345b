#include "common/http/message.h"

#include <fmt/format.h>

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

namespace gabion::http {
namespace {

namespace beast = boost::beast::http;

constexpr std::string_view fixed_headers =
    "Cache-Control: no-store\r\n"
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'\r\n"
    "Cross-Origin-Resource-Policy: same-origin\r\n"
    "Referrer-Policy: no-referrer\r\n"
    "X-Content-Type-Options: nosniff\r\n";

std::unexpected<Response> refusal(const boost::system::error_code& error) {
    Status status = Status::bad_request;
    if (error == beast::error::header_limit) status = Status::headers_too_large;
    if (error == beast::error::body_limit) status = Status::content_too_large;
    return std::unexpected(Response{status, fmt::format("The request was not read: {}.\n", error.message())});
}

Request convert(beast::request<beast::string_body> message) {
    const std::string_view target = message.target();
    Request request{.method = message.method_string(),
                    .path = std::string(target.substr(0, target.find('?'))),
                    .body = std::move(message.body()),
                    .keep_alive = message.keep_alive() && message.version() > 10};
    for (const auto& field : message) request.headers.emplace_back(field.name_string(), field.value());
    return request;
}

}  // namespace

struct RequestReader::Parser : beast::request_parser<beast::string_body> {};

RequestReader::RequestReader(std::size_t max_body_size) : max_body_size_(max_body_size) {}
RequestReader::~RequestReader() = default;

std::expected<std::optional<Request>, Response> RequestReader::next() {
    if (!parser_) {
        parser_ = std::make_unique<Parser>();
        parser_->header_limit(max_header_size);
        parser_->body_limit(max_body_size_);
    }
    while (!parser_->is_done()) {
        if (unread_.empty()) return std::nullopt;
        boost::system::error_code error;
        unread_.erase(0, parser_->put(boost::asio::buffer(unread_), error));
        if (error == beast::error::need_more) {
            // Beast's limit does not cover the lines between the chunks of a body.
            if (unread_.size() > max_header_size) return refusal(beast::error::header_limit);
            return std::nullopt;
        }
        if (error) return refusal(error);
    }
    return convert(std::exchange(parser_, nullptr)->release());
}

std::optional<std::string_view> Request::header(std::string_view name) const {
    for (const auto& [key, value] : headers) {
        if (equal_in_any_case(key, name)) return value;
    }
    return std::nullopt;
}

std::string to_bytes(const Response& response, const Request& request) {
    const unsigned code = std::to_underlying(response.status);
    const std::string_view reason = beast::obsolete_reason(beast::int_to_status(code));
    std::string bytes = fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\n{}", code, reason,
                                    response.content_type, response.body.size(), fixed_headers);
    for (const auto& [name, value] : response.headers) bytes += fmt::format("{}: {}\r\n", name, value);
    bytes += request.keep_alive ? "\r\n" : "Connection: close\r\n\r\n";
    if (request.method != "HEAD") bytes += response.body;
    return bytes;
}

bool equal_in_any_case(std::string_view one, std::string_view other) { return boost::beast::iequals(one, other); }

}  // namespace gabion::http
