#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "tests/support/cluster/files.h"

// Each returns the call's errno, or 0.
namespace gabion::test {

inline int open_error(const std::filesystem::path& path, int flags) {
    const int descriptor = open(path.c_str(), flags, 0644);
    return descriptor < 0 ? errno : error_of(close(descriptor));
}

inline int rename_error(const std::filesystem::path& from, const std::filesystem::path& to, unsigned flags = 0) {
    return error_of(renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), flags));
}

}  // namespace gabion::test
