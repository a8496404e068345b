#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

// What system calls find, as text that is the same on any POSIX file system. A failure is the name of its errno.
namespace gabion::test {

/// Times up to this one were set on purpose, and are shown. Later ones come from a clock, and are all "recent".
inline constexpr time_t latest_chosen_time = 1'500'000'000;

/// Of a call that returned `result`.
std::string outcome_of(long result);

/// With the bytes that are not printable in hexadecimal, and a long text cut short.
std::string shown(std::string_view bytes);

std::string digest_of(std::string_view bytes);
std::string describe_time(const timespec& time);
std::string describe_status(const struct stat& status);
std::string describe_contents(const std::filesystem::path& path);

/// Reads only what SEEK_DATA and SEEK_HOLE call data, since file systems differ in which zeros are holes.
std::string describe_sparse_contents(int descriptor);

// These three do not follow a symbolic link at the end of the path.
std::string describe_link(const std::filesystem::path& path);
std::string describe_xattrs(const std::filesystem::path& path);
std::string describe_file(const std::filesystem::path& path);

std::string describe_listing(const std::filesystem::path& path);

/// In the order of their names.
std::vector<std::filesystem::path> children_of(const std::filesystem::path& directory);

/// A line for everything below `root`.
std::vector<std::string> describe_tree(const std::filesystem::path& root);

}  // namespace gabion::test
