#include "fuse/mountpoint.h"

#include <mntent.h>
#include <spawn.h>
#include <sys/statfs.h>
#include <sys/wait.h>

#include <array>
#include <string>

#include "common/runtime/real/descriptor.h"

namespace gabion::fuse {
namespace {

namespace fs = std::filesystem;

/// Unlike `canonical`, this asks a dead mount nothing.
Result<fs::path> absolute_path(const fs::path& path) {
    const Descriptor directory(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    if (!directory) return cannot("mount on", path);
    std::error_code error;
    fs::path absolute = fs::read_symlink(fmt::format("/proc/self/fd/{}", directory.get()), error);
    if (error) return cannot("mount on", path, error.value());
    return absolute;
}

/// The kernel may still have the attributes of the root, but it never keeps the answer to this.
bool is_dead(const fs::path& path) {
    struct statfs usage{};
    return statfs(path.c_str(), &usage) != 0 && (errno == ENOTCONN || errno == ECONNABORTED);
}

/// Of the topmost file system that is mounted just there.
std::string type_mounted_on(const fs::path& path) {
    std::string type;
    if (FILE* table = setmntent("/proc/self/mounts", "r")) {
        while (const mntent* entry = getmntent(table)) {
            if (path == entry->mnt_dir) type = entry->mnt_type;
        }
        endmntent(table);
    }
    return type;
}

Result<> detach(const fs::path& path) {
    std::array<std::string, 3> words{"fusermount3", "-uz", path.string()};
    const std::array<char*, 4> pointers{words[0].data(), words[1].data(), words[2].data(), nullptr};
    pid_t child = 0;
    if (const int error = posix_spawnp(&child, pointers[0], nullptr, nullptr, pointers.data(), environ)) {
        return cannot("run fusermount3 to detach the dead mount on", path, error);
    }
    if (int status = 0; TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) != child || status != 0) {
        return fail(Errc::io_error, "fusermount3 did not detach the dead mount on {}", path.string());
    }
    return {};
}

}  // namespace

Result<fs::path> clear_mountpoint(const fs::path& path) {
    fs::path absolute = TRY(absolute_path(path));
    while (is_dead(absolute)) {
        if (type_mounted_on(absolute) != "fuse.gabion") {
            return fail(Errc::io_error,
                        "cannot mount on {}: another dead mount is there; remove it with `fusermount3 -uz`",
                        path.string());
        }
        TRY(detach(absolute));
    }
    return absolute;
}

}  // namespace gabion::fuse
