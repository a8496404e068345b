#include "cli/support/paths.h"

#include <random>
#include <set>

namespace gabion::cli {

std::string_view last_name(std::string_view path) {
    path = path.substr(0, path.find_last_not_of('/') + 1);
    path.remove_prefix(path.rfind('/') + 1);
    return path.empty() || path == ".." ? "." : path;
}

std::string join(std::string_view directory, std::string_view name) {
    return fmt::format("{}{}{}", directory, directory.ends_with('/') ? "" : "/", name);
}

std::string beside(std::string_view path, std::string_view name) {
    return fmt::format("{}{}", path.substr(0, path.rfind('/') + 1), name);
}

std::string scratch_name() {
    std::random_device random;
    return fmt::format(".gabion-{:08x}{:08x}", random(), random());
}

Result<> check_sources(std::span<const std::string> sources, std::string_view target, bool target_is_directory) {
    if (sources.size() > 1 && !target_is_directory) {
        return fail(Errc::not_directory, "{}: several sources need a directory that exists", target);
    }
    std::set<std::string_view> names;
    for (const std::string& source : sources) {
        if (!names.insert(last_name(source)).second) {
            return fail(Errc::exists, "two sources would both become {}", join(target, last_name(source)));
        }
    }
    return {};
}

}  // namespace gabion::cli
