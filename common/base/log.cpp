#include "common/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>

namespace gabion {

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
    for (const char letter : text) {
        const auto code = static_cast<unsigned char>(letter);
        if (code < 0x20 || code == 0x7f) {
            result += fmt::format("\\x{:02x}", code);
        } else {
            result += letter;
        }
    }
    return result;
}

}  // namespace gabion
