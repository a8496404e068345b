#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

// Files through system calls, one for each call here unless it says otherwise. A failure throws std::system_error.
namespace gabion::test {

class Descriptor {
public:
    Descriptor(const std::filesystem::path& path, int flags, mode_t mode = 0644);
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor();

    [[nodiscard]] int number() const { return number_; }

    /// A short write is a failure too.
    void write(std::string_view bytes) const;
    void write_at(std::uint64_t offset, std::string_view bytes) const;
    [[nodiscard]] std::string read_at(std::uint64_t offset, std::size_t size) const;
    [[nodiscard]] struct stat status() const;
    void sync() const;
    void close();

private:
    std::filesystem::path path_;
    int number_;
};

/// Reads until the end.
std::string read_file(const std::filesystem::path& path);

/// Creates or truncates the file, writes and closes it.
void write_file(const std::filesystem::path& path, std::string_view bytes);

/// Of a symbolic link itself.
struct stat status_of(const std::filesystem::path& path);

[[noreturn]] void throw_errno(const std::string& what);

/// The errno of a system call that returned `result`, or 0 if it worked.
int error_of(long result);

/// The same bytes for the same seed.
std::string random_bytes(std::size_t size, std::uint64_t seed);

}  // namespace gabion::test
