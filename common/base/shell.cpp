#include "common/base/shell.h"

#include <algorithm>
#include <cctype>

namespace gabion {

std::string shell_quoted(std::string_view text) {
    const auto plain = [](char letter) {
        return std::isalnum(static_cast<unsigned char>(letter)) != 0 || std::string_view("/._-:@").contains(letter);
    };
    if (!text.empty() && std::ranges::all_of(text, plain)) return std::string(text);
    std::string quoted = "'";
    for (const char letter : text) quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
    return quoted + "'";
}

}  // namespace gabion
