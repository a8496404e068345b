#pragma once

#include <span>
#include <string>
#include <string_view>

#include "common/base/result.h"

// Paths as text, for the cluster and for this machine alike.
namespace gabion::cli {

/// Trailing slashes aside. "." for a path that has none, such as "/" or "a/..".
std::string_view last_name(std::string_view path);

std::string join(std::string_view directory, std::string_view name);

/// `name` in the directory that holds `path`.
std::string beside(std::string_view path, std::string_view name);

/// A hidden name that nobody else will choose.
std::string scratch_name();

/// Whether `sources` can all go to a target: several need a directory, in which none may replace another.
Result<> check_sources(std::span<const std::string> sources, std::string_view target, bool target_is_directory);

}  // namespace gabion::cli
