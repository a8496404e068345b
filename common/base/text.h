#pragma once

#include <string_view>

#include "common/base/result.h"

namespace gabion {

/// A text file's bytes without the byte-order mark that some editors put first. UTF-16 and UTF-32, which Windows calls
/// "Unicode", show by their zero bytes and are refused.
inline Result<std::string_view> as_utf8(std::string_view bytes) {
    constexpr std::string_view mark = "\xEF\xBB\xBF";
    if (bytes.substr(0, 4).contains('\0')) {
        return fail(Errc::malformed, "this is UTF-16 or UTF-32, or no text at all; save it as UTF-8");
    }
    return bytes.starts_with(mark) ? bytes.substr(mark.size()) : bytes;
}

}  // namespace gabion
