#pragma once

#include <string>
#include <vector>

namespace gabion::cli {

using Row = std::vector<std::string>;

/// Columns that line up. Cells may hold any bytes, and are shown as harmless text.
std::string table(const std::vector<Row>& rows);

}  // namespace gabion::cli
