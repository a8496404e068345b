#include "tests/cluster/outcomes.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/ranges.h>
#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <sstream>

#include "common/base/log.h"
#include "common/base/scope_exit.h"
#include "tests/support/cluster/files.h"

namespace gabion::test {

namespace fs = std::filesystem;

std::string outcome_of(long result) { return result < 0 ? strerrorname_np(errno) : "ok"; }

// fmt 9's own escaping reads out of bounds in bytes that are not UTF-8.
std::string shown(std::string_view bytes) {
    constexpr std::size_t longest = 90;
    return fmt::format("'{}' ({})", printable(bytes.substr(0, longest)), digest_of(bytes));
}

std::string digest_of(std::string_view bytes) {
    return fmt::format("{} bytes #{:x}", bytes.size(), std::hash<std::string_view>()(bytes));
}

std::string describe_time(const timespec& time) {
    return time.tv_sec > latest_chosen_time ? "recent" : fmt::format("{}.{:09}", time.tv_sec, time.tv_nsec);
}

std::string describe_status(const struct stat& status) {
    return fmt::format("ok mode={:o} owner={}:{} links={} size={} device={:x} modified={}", status.st_mode,
                       status.st_uid, status.st_gid, status.st_nlink, S_ISDIR(status.st_mode) ? 0 : status.st_size,
                       status.st_rdev, describe_time(status.st_mtim));
}

std::string describe_contents(const fs::path& path) {
    try {
        return "ok " + digest_of(read_file(path));
    } catch (const std::system_error& error) {
        return strerrorname_np(error.code().value());
    }
}

std::string describe_sparse_contents(int descriptor) {
    const off_t size = lseek(descriptor, 0, SEEK_END);
    if (size < 0) return outcome_of(size);
    std::string bytes(size, '\0');
    // A descriptor that cannot be read must fail also where there is only a hole.
    if (pread(descriptor, bytes.data(), 0, 0) < 0) return outcome_of(-1);
    off_t data = 0;
    for (off_t hole = 0; (data = lseek(descriptor, hole, SEEK_DATA)) >= 0;) {
        hole = lseek(descriptor, data, SEEK_HOLE);
        if (hole <= data || hole > size) return fmt::format("data at {}, and a hole at {} of {}", data, hole, size);
        if (pread(descriptor, &bytes[data], hole - data, data) < 0) return outcome_of(-1);
    }
    return errno == ENXIO ? "ok " + digest_of(bytes) : outcome_of(data);
}

std::string describe_link(const fs::path& path) {
    std::string target(PATH_MAX, '\0');
    const ssize_t size = readlink(path.c_str(), target.data(), target.size());
    return size < 0 ? outcome_of(size) : "ok " + shown(target.substr(0, size));
}

std::string describe_xattrs(const fs::path& path) {
    std::string buffer(XATTR_LIST_MAX, '\0');
    const ssize_t listed = llistxattr(path.c_str(), buffer.data(), buffer.size());
    if (listed < 0) return outcome_of(listed);
    std::multiset<std::string> found;
    std::istringstream names(buffer.substr(0, listed));
    for (std::string name; std::getline(names, name, '\0');) {
        // A security module labels the files of local disks only.
        if (name == "security.selinux") continue;
        const ssize_t size = lgetxattr(path.c_str(), name.c_str(), buffer.data(), buffer.size());
        const std::string value = size < 0 ? outcome_of(size) : shown(buffer.substr(0, size));
        found.insert(fmt::format("{}={}", shown(name), value));
    }
    return fmt::format("ok {}", fmt::join(found, " "));
}

std::string describe_file(const fs::path& path) {
    struct stat status{};
    if (lstat(path.c_str(), &status) < 0) return outcome_of(-1);
    std::string text = describe_status(status) + ", xattrs " + describe_xattrs(path);
    if (S_ISREG(status.st_mode)) text += ", contents " + describe_contents(path);
    if (S_ISLNK(status.st_mode)) text += ", target " + describe_link(path);
    return text;
}

std::string describe_listing(const fs::path& path) {
    DIR* const directory = opendir(path.c_str());
    if (directory == nullptr) return outcome_of(-1);
    const ScopeExit close([&] { closedir(directory); });
    std::multiset<std::string> found;
    while (true) {
        errno = 0;
        const dirent* const entry = readdir(directory);
        if (entry == nullptr) return errno != 0 ? outcome_of(-1) : fmt::format("ok {}", fmt::join(found, " "));
        found.insert(fmt::format("{}:{}", shown(entry->d_name), entry->d_type));
    }
}

std::vector<fs::path> children_of(const fs::path& directory) {
    std::vector<fs::path> children(fs::directory_iterator(directory), fs::directory_iterator{});
    std::ranges::sort(children);
    return children;
}

std::vector<std::string> describe_tree(const fs::path& root) {
    std::vector<std::string> lines;
    std::map<ino_t, std::size_t> ordinals;  // They show which names are links to one inode.
    std::vector<fs::path> pending = children_of(root);
    while (!pending.empty()) {
        const fs::path path = std::move(pending.back());
        pending.pop_back();
        const struct stat status = status_of(path);
        const std::size_t ordinal = ordinals.emplace(status.st_ino, ordinals.size()).first->second;
        lines.push_back(fmt::format("{}: inode {}, {}", shown(path.lexically_relative(root).string()), ordinal,
                                    describe_file(path)));
        if (S_ISDIR(status.st_mode)) std::ranges::copy(children_of(path), std::back_inserter(pending));
    }
    return lines;
}

}  // namespace gabion::test
