#pragma once

#include <gabion/types.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/wire/admin_messages.h"
#include "common/wire/report_messages.h"

// What commands report, and how it looks.
namespace gabion::cli {

struct FileReport {
    std::string name;
    std::string path;
    FileInfo info;
    std::string target;  ///< Of a symbolic link.
};

struct StatReport {
    FileReport file;
    std::uint32_t copies = 0;           ///< Zero unless it is a regular file.
    std::vector<PlacedExtent> extents;  ///< A hole is one with no chunk.
    std::optional<std::uint64_t> next_offset;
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

struct HttpReport {
    std::vector<std::string> created;
    std::string url;
    std::string token_file;  ///< This and the next are empty if the port has none.
    std::string certificate_file;
};

struct NodeList {
    ClusterStatus status;
};

struct NodeChange {
    std::string node;
    std::string_view state;
    bool changed = false;
    std::string folder;  ///< If one was written for it.
};

struct KeyList {
    std::vector<KeyReport> keys;
};

struct KeyChange {
    KeyReport key;
    bool changed = false;
    std::string settings;  ///< The file, for a key that has been added.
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
std::string_view name_of(Role role);
std::string_view name_of(ProblemKind kind);
std::string_view name_of(ReplicaHealth health);
std::string_view name_of(LockFamily family);
std::string_view name_of(LockMode mode);
std::string_view kind_of(const Extent& extent);
std::string_view mode_of(const HoldWish& wish);
std::string_view delegation_of(const HoldWish& wish);

/// No more than 24 lines of 80 columns, unless `all` of it is wanted.
std::string to_screen(const ClusterStatus& status, bool all = false);
/// What keeps the health from being ok, in one line.
std::string to_brief(const ClusterStatus& status);
/// Such as ", 80.0 MiB/s, about 3 min left", as far as that is known.
std::string pace_of(const RepairProgress& repair, std::uint64_t chunks_left);

std::string to_text(const StatReport& report);
std::string to_text(const ClientPage& page);
std::string to_text(const BenchReport& bench);
std::string to_text(const KeyList& list);
std::string to_text(const NodeList& nodes);
std::string to_text(const StopVerdict& verdict);
std::string to_text(const FsckFinding& finding);
/// The totals alone.
std::string to_text(const FsckReport& report);

/// The line of `ls -l`.
std::string to_long_line(const FileReport& file);

// One line each, in ASCII. Bytes of a name that are not UTF-8 become U+FFFD.
std::string to_json(const StatReport& report);
std::string to_json(const ClientPage& page);
std::string to_json(const History& history);
std::string to_json(const NodeChange& change);
std::string to_json(const FileReport& file);
std::string to_json(const std::vector<FileReport>& files);
std::string to_json(const ClusterStatus& status);
std::string to_json(const BenchReport& bench);
std::string to_json(const CopiesReport& report);
std::string to_json(const HttpReport& report);
std::string to_json(const KeyList& list);
std::string to_json(const KeyChange& change);
std::string to_json(const NodeList& nodes);
std::string to_json(const StopVerdict& verdict);
std::string to_json(const FsckReport& report);

}  // namespace gabion::cli
