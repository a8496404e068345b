#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "common/base/result.h"

// Small files that are read and written whole, with blocking calls.
namespace gabion::config {

/// Fails with Errc::too_large beyond 16 MiB, so that a wrong path cannot exhaust memory.
Result<std::string> read_text_file(const std::filesystem::path& file);

/// Creates or replaces `file` in one step, and durably.
Result<> write_text_file(const std::filesystem::path& file, std::string_view text, unsigned mode = 0644);

/// `name` is for the message.
Result<> write_all(int descriptor, std::string_view bytes, const std::filesystem::path& name);

}  // namespace gabion::config
