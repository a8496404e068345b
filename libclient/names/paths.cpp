#include "libclient/names/paths.h"

namespace gabion::client {
namespace {

constexpr int max_links = 40;

Result<> check_path(const std::string& path) {
    if (path.size() > max_path_size)
        return fail(Errc::name_too_long, "a path may have at most {} bytes", max_path_size);
    return {};
}

/// Takes the first name off `rest`, and leaves the slash that follows it.
std::string take_name(std::string& rest) {
    rest.erase(0, rest.find_first_not_of('/'));
    std::string name = rest.substr(0, rest.find('/'));
    rest.erase(0, name.size());
    return name;
}

}  // namespace

Task<Result<Stat>> walk_path(Core& core, std::string path, LastLink last, Deadline deadline) {
    CO_TRY(check_path(path));
    std::vector<InodeId> directories{core.limits().root};
    std::optional<Stat> reached;
    for (int links = 0; !path.empty();) {
        const std::string name = take_name(path);
        if (name.empty() || name == ".") continue;
        reached.reset();
        if (name == "..") {
            if (directories.size() > 1) directories.pop_back();
            continue;
        }
        const Stat found = CO_TRY(co_await core.lookup(directories.back(), name, deadline));
        if (found.attributes.kind == InodeKind::symlink && (last == LastLink::follow || !path.empty())) {
            if (++links > max_links) co_return fail(Errc::too_many_links, "too many levels of symbolic links");
            path.insert(0, CO_TRY(co_await core.read_link(found.attributes.inode, deadline)));
            if (path.starts_with('/')) directories.resize(1);
            continue;
        }
        if (!path.empty() && found.attributes.kind != InodeKind::directory)
            co_return fail(Errc::not_directory, "not a directory");
        directories.push_back(found.attributes.inode);
        reached = found;
    }
    if (reached) co_return *reached;
    co_return co_await core.stat(directories.back(), deadline);
}

Task<Result<Location>> walk_to_parent(Core& core, std::string path, Deadline deadline) {
    CO_TRY(check_path(path));
    path.erase(path.find_last_not_of('/') + 1);
    const std::size_t name_begin = path.rfind('/') + 1;
    std::string name = path.substr(name_begin);
    if (name.empty() || name == "." || name == "..")
        co_return fail(Errc::invalid_argument, "the path must end in a name");
    if (path.find_first_not_of('/') == name_begin) co_return Location{core.limits().root, std::move(name)};
    const Stat parent = CO_TRY(co_await walk_path(core, path.substr(0, name_begin), LastLink::follow, deadline));
    co_return Location{parent.attributes.inode, std::move(name)};
}

}  // namespace gabion::client
