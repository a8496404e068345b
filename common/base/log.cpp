#include "common/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

namespace gabion {
namespace {

struct Letter {
    std::uint32_t code = 0;
    std::size_t size = 0;
};

/// Nothing unless `text` begins with well-formed UTF-8. The C library's decoders would depend on the locale.
std::optional<Letter> first_letter(std::string_view text) {
    const auto lead = static_cast<unsigned char>(text.front());
    const std::size_t size = std::countl_one(lead);
    if (size == 0) return Letter{lead, 1};
    if (size == 1 || size > std::min<std::size_t>(4, text.size())) return std::nullopt;
    std::uint32_t code = lead & (0x7fU >> size);
    for (const unsigned char next : text.substr(1, size - 1)) {
        if (std::countl_one(next) != 1) return std::nullopt;
        code = (code << 6U) | (next & 0x3fU);
    }
    constexpr std::array<std::uint32_t, 3> lowest{0x80, 0x800, 0x10000};
    if (code < lowest.at(size - 2) || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) return std::nullopt;
    return Letter{code, size};
}

/// What a terminal obeys, what breaks a line, and what changes the direction of text.
bool is_control(std::uint32_t code) {
    constexpr std::array<std::pair<std::uint32_t, std::uint32_t>, 6> ranges{
        {{0, 0x1f}, {0x7f, 0x9f}, {0x61c, 0x61c}, {0x200e, 0x200f}, {0x2028, 0x202e}, {0x2066, 0x2069}}};
    return std::ranges::any_of(ranges,
                               [code](const auto& range) { return code >= range.first && code <= range.second; });
}

}  // namespace

Log Log::to_stderr() {
    auto logger = std::make_shared<spdlog::logger>("gabion", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    logger->set_pattern("%Y-%m-%d %H:%M:%S.%e %l: %v");
    return Log([logger](LogLevel level, std::string_view message) {
        constexpr std::array levels{spdlog::level::info, spdlog::level::warn, spdlog::level::err};
        logger->log(levels.at(std::to_underlying(level)), printable(message));
    });
}

void Log::write(LogLevel level, fmt::string_view text, fmt::format_args args) const {
    if (sink_) sink_(level, fmt::vformat(text, args));
}

std::string printable(std::string_view text) {
    std::string result;
    while (!text.empty()) {
        const std::optional<Letter> letter = first_letter(text);
        if (letter && !is_control(letter->code)) {
            result += text.substr(0, letter->size);
        } else if (letter && letter->size > 1) {
            result += fmt::format("\\u{:04x}", letter->code);
        } else {
            result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
        }
        text.remove_prefix(letter ? letter->size : 1);
    }
    return result;
}

}  // namespace gabion
