#include "tests/support/cluster/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <system_error>
#include <utility>

#include "common/base/units.h"

namespace gabion::test {
namespace {

std::size_t check(long result, const char* call, const std::filesystem::path& path) {
    if (result < 0) throw_errno(call + (" " + path.string()));
    return result;
}

void check_whole(long result, std::size_t size, const std::filesystem::path& path) {
    if (check(result, "write", path) != size) throw std::runtime_error("short write to " + path.string());
}

}  // namespace

Descriptor::Descriptor(const std::filesystem::path& path, int flags, mode_t mode)
    : path_(path), number_(open(path.c_str(), flags | O_CLOEXEC, mode)) {
    check(number_, "open", path_);
}

Descriptor::~Descriptor() {
    if (number_ >= 0) ::close(number_);
}

void Descriptor::write(std::string_view bytes) const {
    check_whole(::write(number_, bytes.data(), bytes.size()), bytes.size(), path_);
}

void Descriptor::write_at(std::uint64_t offset, std::string_view bytes) const {
    check_whole(pwrite(number_, bytes.data(), bytes.size(), static_cast<off_t>(offset)), bytes.size(), path_);
}

std::string Descriptor::read_at(std::uint64_t offset, std::size_t size) const {
    std::string bytes(size, '\0');
    bytes.resize(check(pread(number_, bytes.data(), size, static_cast<off_t>(offset)), "read", path_));
    return bytes;
}

struct stat Descriptor::status() const {
    struct stat values{};
    check(fstat(number_, &values), "fstat", path_);
    return values;
}

void Descriptor::sync() const { check(fsync(number_), "fsync", path_); }

void Descriptor::close() { check(::close(std::exchange(number_, -1)), "close", path_); }

std::string read_file(const std::filesystem::path& path) {
    const Descriptor file(path, O_RDONLY);
    std::string bytes;
    while (true) {
        const std::string piece = file.read_at(bytes.size(), std::clamp<std::size_t>(bytes.size(), 4 * KiB, MiB));
        if (piece.empty()) return bytes;
        bytes += piece;
    }
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
    Descriptor file(path, O_WRONLY | O_CREAT | O_TRUNC);
    file.write(bytes);
    file.close();
}

struct stat status_of(const std::filesystem::path& path) {
    struct stat values{};
    check(lstat(path.c_str(), &values), "lstat", path);
    return values;
}

void throw_errno(const std::string& what) { throw std::system_error(errno, std::generic_category(), what); }

int error_of(long result) { return result < 0 ? errno : 0; }

std::string random_bytes(std::size_t size, std::uint64_t seed) {
    std::mt19937_64 generator(seed);
    std::string bytes(round_up(size, sizeof(std::uint64_t)), '\0');
    for (std::size_t at = 0; at < size; at += sizeof(std::uint64_t)) {
        const std::uint64_t word = generator();
        std::memcpy(&bytes[at], &word, sizeof word);
    }
    bytes.resize(size);
    return bytes;
}

}  // namespace gabion::test
