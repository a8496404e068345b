#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "common/config/files.h"

namespace gabion::cli {

/// Where a server's HTTP port is reached, without a slash at the end.
std::string url_of(const HttpConfig& config);

/// Makes those of the token, the certificate and its key that a server's settings call for and that are missing.
/// The certificate is good for the server's own addresses and for `names`.
Result<> init_http(const std::filesystem::path& file, const std::vector<std::string>& names, bool json);

}  // namespace gabion::cli
