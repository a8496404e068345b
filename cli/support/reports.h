#pragma once

#include <gabion/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/wire/status.h"

// What commands report, and how it looks.
namespace gabion::cli {

struct FileReport {
    std::string name;
    std::string path;
    FileInfo info;
    std::string target;  ///< Of a symbolic link.
};

struct BenchReport {
    std::uint64_t record_size = 0;
    std::uint64_t in_flight = 0;
    std::uint64_t records = 0;
    double seconds = 0;
    double median_microseconds = 0;
    double p99_microseconds = 0;

    [[nodiscard]] double records_per_second() const { return static_cast<double>(records) / seconds; }
    [[nodiscard]] double mib_per_second() const {
        return records_per_second() * static_cast<double>(record_size) / MiB;
    }
};

std::string_view name_of(FileType type);
std::string_view name_of(Health health);

std::string to_text(const FileReport& file);
std::string to_text(const ClusterStatus& status);
std::string to_text(const BenchReport& bench);

/// The line of `ls -l`.
std::string to_long_line(const FileReport& file);

// One line each. Bytes of a name that are not UTF-8 become U+FFFD.
std::string to_json(const FileReport& file);
std::string to_json(const std::vector<FileReport>& files);
std::string to_json(const ClusterStatus& status);
std::string to_json(const BenchReport& bench);

}  // namespace gabion::cli
