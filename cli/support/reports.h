#pragma once

#include <gabion/types.h>

#include <algorithm>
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

struct CopiesReport {
    std::string path;
    std::uint32_t copies = 0;
};

struct NodeList {
    ClusterStatus status;
};

struct StopVerdict {
    std::vector<std::string> reasons;  ///< Against stopping.
};

struct FsckFinding {
    std::string path;  ///< Empty if none leads to the inode.
    bool serious = false;
    std::string text;
};

struct FsckReport {
    std::uint64_t directories = 0;
    std::uint64_t files = 0;
    std::uint64_t chunks = 0;
    std::vector<FsckFinding> findings;

    [[nodiscard]] std::size_t serious() const { return std::ranges::count(findings, true, &FsckFinding::serious); }
};

inline bool is_device(const FileInfo& info) {
    return info.type == FileType::character_device || info.type == FileType::block_device;
}

std::string_view name_of(FileType type);
std::string_view name_of(Health health);

std::string to_text(const FileReport& file);
std::string to_text(const ClusterStatus& status);
std::string to_text(const BenchReport& bench);
std::string to_text(const NodeList& nodes);
std::string to_text(const StopVerdict& verdict);
std::string to_text(const FsckFinding& finding);
/// The totals alone.
std::string to_text(const FsckReport& report);

/// The line of `ls -l`.
std::string to_long_line(const FileReport& file);

// One line each. Bytes of a name that are not UTF-8 become U+FFFD.
std::string to_json(const FileReport& file);
std::string to_json(const std::vector<FileReport>& files);
std::string to_json(const ClusterStatus& status);
std::string to_json(const BenchReport& bench);
std::string to_json(const CopiesReport& report);
std::string to_json(const NodeList& nodes);
std::string to_json(const StopVerdict& verdict);
std::string to_json(const FsckReport& report);

}  // namespace gabion::cli
