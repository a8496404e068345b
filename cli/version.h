#pragma once

#include <string_view>

namespace gabion::cli {

/// Such as "0.1.0+212.g1a2b3c4", which is also the Debian package's version. cmake/version.cmake writes the definition.
std::string_view version();

}  // namespace gabion::cli
