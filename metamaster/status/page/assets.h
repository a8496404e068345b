#pragma once

#include <span>
#include <string_view>

namespace gabion::master {

struct Asset {
    std::string_view path;  ///< As a browser asks for it.
    std::string_view type;
    std::string_view bytes;
};

/// The files of the status page, which the build embeds from this folder.
std::span<const Asset> page_assets();

}  // namespace gabion::master
