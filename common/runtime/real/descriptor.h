#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <utility>

#include "common/base/result.h"

namespace gabion {

/// Owns a file descriptor.
class Descriptor {
public:
    Descriptor() = default;
    explicit Descriptor(int number) : number_(number) {}
    Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
    Descriptor& operator=(Descriptor other) noexcept {
        std::swap(number_, other.number_);
        return *this;
    }
    ~Descriptor() {
        if (number_ >= 0) ::close(number_);
    }

    explicit operator bool() const { return number_ >= 0; }
    [[nodiscard]] int get() const { return number_; }
    int release() { return std::exchange(number_, -1); }

private:
    int number_ = -1;
};

/// The error for a system call on `path` that has just failed: "cannot VERB PATH: why".
inline std::unexpected<Error> cannot(std::string_view verb, const std::filesystem::path& path, int number = errno) {
    return fail_errno(number, fmt::format("cannot {} {}", verb, path.native()));
}

/// A file that this creates is private to its owner.
inline Result<Descriptor> open_path(const std::filesystem::path& path, int flags) {
    Descriptor file(::open(path.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR));
    if (!file) return cannot((flags & O_CREAT) != 0 ? "create" : "open", path);
    return file;
}

/// Makes the last part of `path` durable in the folder that holds it.
inline Result<> sync_name(const std::filesystem::path& path) {
    const std::filesystem::path parent = path.has_parent_path() ? path.parent_path() : ".";
    const Descriptor folder = TRY(open_path(parent, O_RDONLY | O_DIRECTORY));
    if (::fsync(folder.get()) != 0) return cannot("sync", parent);
    return {};
}

}  // namespace gabion
