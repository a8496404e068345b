#include <fmt/chrono.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <array>

#include "cli/support/output.h"
#include "cli/support/reports.h"

namespace gabion::cli {
namespace {

std::string local_time(FileTime time) {
    const std::time_t seconds = std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
    return fmt::format("{:%Y-%m-%d %H:%M:%S}", fmt::localtime(seconds));
}

std::string mode_letters(const FileInfo& info) {
    std::string letters = "-rwxrwxrwx";
    letters[0] = std::string_view("-dlpscb").at(std::to_underlying(info.type));
    for (unsigned bit = 0; bit < 9; ++bit) {
        if ((info.mode & (0400U >> bit)) == 0) letters[1 + bit] = '-';
    }
    for (unsigned bit = 0; bit < 3; ++bit) {
        char& letter = letters[3 + (3 * bit)];
        if ((info.mode & (04000U >> bit)) != 0) letter = std::string_view(letter == 'x' ? "sst" : "SST").at(bit);
    }
    return letters;
}

std::string arrow(const FileReport& file) { return file.target.empty() ? "" : " -> " + shown(file.target); }

std::string device_numbers(const FileInfo& info) {
    return fmt::format("{}, {}", major(info.device), minor(info.device));
}

using Row = std::vector<std::string>;

std::string table(const std::vector<Row>& rows) {
    std::vector<std::size_t> widths(rows.front().size());
    for (const Row& row : rows) {
        for (std::size_t column = 0; column < row.size(); ++column) {
            widths[column] = std::max(widths[column], row[column].size());
        }
    }
    std::string text;
    for (const Row& row : rows) {
        for (std::size_t column = 0; column + 1 < row.size(); ++column) {
            text += fmt::format("{:{}}  ", shown(row[column]), widths[column]);
        }
        text += shown(row.back()) + '\n';
    }
    return text;
}

std::string server_tables(const ClusterStatus& status) {
    std::vector<Row> masters{{"MASTER", "ADDRESS", "STATE"}};
    for (const MasterStatus& master : status.masters) {
        const char* if_up = master.voting ? "up" : "catching up";
        const char* state = master.up ? if_up : "down";
        masters.push_back({master.name, master.address, master.name == status.leader ? "leader" : state});
    }
    std::vector<Row> disks{{"CHUNK SERVER", "ADDRESS", "STATE", "HOST", "RACK", "FREE", "SIZE", "REPLICAS"}};
    for (const DiskStatus& disk : status.disks) {
        const std::string state = fmt::format("{}{}", disk.up ? "up" : "down", disk.draining ? ", draining" : "");
        disks.push_back({disk.server, disk.address, state, disk.host, disk.rack.empty() ? "-" : disk.rack,
                         rough_size(disk.free_bytes), rough_size(disk.total_bytes), std::to_string(disk.replicas)});
    }
    return fmt::format("{}\n{}", table(masters), table(disks));
}

}  // namespace

std::string_view name_of(FileType type) {
    return std::array{"file", "directory", "symlink", "fifo", "socket", "character_device", "block_device"}.at(
        std::to_underlying(type));
}

std::string_view name_of(Health health) {
    return std::array{"ok", "degraded", "unavailable"}.at(std::to_underlying(health));
}

std::string to_long_line(const FileReport& file) {
    const FileInfo& info = file.info;
    return fmt::format("{} {:3} {:5} {:5} {:>12} {} {}{}\n", mode_letters(info), info.links, info.uid, info.gid,
                       is_device(info) ? device_numbers(info) : std::to_string(info.size), local_time(info.modified),
                       shown(file.name), arrow(file));
}

std::string to_text(const FileReport& file) {
    const FileInfo& info = file.info;
    return table(
        {{"path", file.path + arrow(file)},
         {"type", std::string(name_of(info.type))},
         {"size", std::to_string(info.size)},
         is_device(info) ? Row{"device", device_numbers(info)} : Row{"allocated", std::to_string(info.allocated)},
         {"mode", fmt::format("{:04o} ({})", info.mode, mode_letters(info))},
         {"owner", fmt::format("{}:{}", info.uid, info.gid)},
         {"links", std::to_string(info.links)},
         {"inode", std::to_string(info.inode)},
         {"accessed", local_time(info.accessed)},
         {"modified", local_time(info.modified)},
         {"changed", local_time(info.changed)}});
}

std::string to_text(const ClusterStatus& status) {
    std::vector<Row> rows{{"health", std::string(name_of(status.health))}};
    for (const std::string& problem : status.problems) rows.push_back({"problem", problem});
    if (status.leader.empty()) return table(rows);
    rows.insert(rows.end(), {{"leader", status.leader},
                             {"space", fmt::format("{} free of {}", rough_size(status.usage.free_bytes),
                                                   rough_size(status.usage.total_bytes))},
                             {"inodes", std::to_string(status.usage.inodes)},
                             {"chunks", fmt::format("{} ({} to repair)", status.chunks, status.chunks_to_repair)},
                             {"clients", std::to_string(status.clients)}});
    return table(rows) + '\n' + server_tables(status);
}

std::string to_text(const BenchReport& bench) {
    return fmt::format(
        "{} records of {} bytes in {:.2f} s, {} in flight\n"
        "{:.0f} records/s, {:.1f} MiB/s\n"
        "latency: median {:.0f} us, 99th percentile {:.0f} us\n",
        bench.records, bench.record_size, bench.seconds, bench.in_flight, bench.records_per_second(),
        bench.mib_per_second(), bench.median_microseconds, bench.p99_microseconds);
}

std::string to_text(const NodeList& nodes) { return server_tables(nodes.status); }

std::string to_text(const StopVerdict& verdict) {
    return verdict.reasons.empty() ? "ok\n" : fmt::format("{}\n", fmt::join(verdict.reasons, "\n"));
}

std::string to_text(const FsckFinding& finding) {
    return fmt::format("{}: {}{}{}\n", finding.serious ? "DAMAGED" : "warning", shown(finding.path),
                       finding.path.empty() ? "" : ": ", shown(finding.text));
}

std::string to_text(const FsckReport& report) {
    return fmt::format("Checked {} directories, {} files and {} chunks: {} serious findings, {} warnings\n",
                       report.directories, report.files, report.chunks, report.serious(),
                       report.findings.size() - report.serious());
}

}  // namespace gabion::cli
