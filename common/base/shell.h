#pragma once

#include <string>
#include <string_view>

namespace gabion {

/// `text` as one word for a shell.
std::string shell_quoted(std::string_view text);

}  // namespace gabion
