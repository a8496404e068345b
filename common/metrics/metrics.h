#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/runtime/server.h"

// Readings in the text format that Prometheus scrapes.
namespace gabion::metrics {

inline constexpr std::string_view content_type = "text/plain; version=0.0.4; charset=utf-8";

/// Readings of one name may come in any order, and must differ in their labels.
std::string to_text(const std::vector<Reading>& readings);

/// This process's processor time and memory, under the names that every exporter uses.
std::vector<Reading> read_process();

}  // namespace gabion::metrics
