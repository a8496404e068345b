#include <fmt/chrono.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <array>

#include "cli/support/output.h"
#include "cli/support/reports.h"
#include "cli/support/table.h"
#include "common/base/log.h"
#include "common/base/wording.h"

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

std::string attributes_of(const StatReport& report) {
    const FileInfo& info = report.file.info;
    std::vector<Row> rows{
        {"path", report.file.path + arrow(report.file)},
        {"type", std::string(name_of(info.type))},
        {"size", std::to_string(info.size)},
        is_device(info) ? Row{"device", device_numbers(info)} : Row{"allocated", std::to_string(info.allocated)},
        {"mode", fmt::format("{:04o} ({})", info.mode, mode_letters(info))},
        {"owner", fmt::format("{}:{}", info.uid, info.gid)},
        {"links", std::to_string(info.links)},
        {"inode", std::to_string(info.inode)},
        {"accessed", local_time(info.accessed)},
        {"modified", local_time(info.modified)},
        {"changed", local_time(info.changed)}};
    if (report.copies > 0) rows.push_back({"copies", std::to_string(report.copies)});
    return table(rows);
}

std::string replicas_of(const PlacedExtent& placed) {
    if (placed.version == 0) return "none yet";
    std::vector<std::string> parts;
    parts.reserve(placed.replicas.size() + 1);
    for (const ReplicaPlace& replica : placed.replicas) {
        std::string& part = parts.emplace_back(replica.server);
        if (replica.health != ReplicaHealth::sound) {
            part += fmt::format(" ({})", name_of(replica.health));
        } else if (replica.primary) {
            part += " (primary)";
        }
    }
    if (parts.size() < placed.copies) parts.push_back(fmt::format("{} missing", placed.copies - parts.size()));
    return fmt::format("{}", fmt::join(parts, ", "));
}

Row row_of(const PlacedExtent& placed) {
    const Extent& extent = placed.extent;
    Row row{std::to_string(extent.offset), std::to_string(extent.length), std::string(kind_of(extent))};
    if (extent.chunk == ChunkId{}) return row;
    const std::string inside = extent.chunk_offset == 0 ? "" : fmt::format("+{}", extent.chunk_offset);
    row.insert(row.end(), {std::to_string(raw(extent.chunk)) + inside, replicas_of(placed)});
    return row;
}

std::string describe(const Lock& lock) {
    const std::string what = fmt::format("{} {} lock", name_of(lock.mode), name_of(lock.family));
    if (lock.end != Lock::endless) return fmt::format("{} on bytes {} to {}", what, lock.begin, lock.end - 1);
    return lock.begin == 0 ? what : fmt::format("{} from byte {}", what, lock.begin);
}

void add_rows(std::vector<Row>& rows, const HoldReport& hold) {
    const bool is_directory = hold.kind == InodeKind::directory;
    std::string how = is_directory ? "directory" : fmt::format("open to {}", mode_of(hold.wish));
    if (hold.wish.delegated) how += fmt::format(", {} delegation", delegation_of(hold.wish));
    rows.push_back({"", how, hold.path.empty() ? fmt::format("inode {}, deleted", raw(hold.inode)) : hold.path});
    for (const Lock& lock : hold.locks) rows.push_back({"", "", "  " + describe(lock)});
    if (hold.lock_count > hold.locks.size())
        rows.push_back({"", "", "  and " + counted(hold.lock_count - hold.locks.size(), "more lock")});
}

std::string describe(const ClientReport& client) {
    std::vector<Row> rows;
    if (client.cached_directories > 0)
        rows.push_back({"", "caching", counted(client.cached_directories, "directory", "directories")});
    for (const HoldReport& hold : client.holds) add_rows(rows, hold);
    if (client.next_hold != InodeId{})
        rows.push_back({"", "and more", fmt::format("gabion clients {}", raw(client.id))});
    const std::string key = client.key.empty() ? "a key that is gone" : "key " + client.key;
    return fmt::format("Client {}, with {}{}: {}\n{}", raw(client.id), printable(key),
                       client.ended ? ", whose lease has ended" : "", printable(client.label), table(rows));
}

}  // namespace

std::string table(const std::vector<Row>& rows) {
    std::vector<std::size_t> widths;
    for (const Row& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (std::size_t column = 0; column < row.size(); ++column)
            widths[column] = std::max(widths[column], printable(row[column]).size());
    }
    std::string text;
    for (const Row& row : rows) {
        for (std::size_t column = 0; column + 1 < row.size(); ++column)
            text += fmt::format("{:{}}", printable(row[column]), widths[column] + 2);
        text += printable(row.back()) + '\n';
    }
    return text;
}

std::string_view name_of(FileType type) {
    return std::array{"file", "directory", "symlink", "fifo", "socket", "character_device", "block_device"}.at(
        std::to_underlying(type));
}

std::string_view name_of(Health health) {
    return std::array{"ok", "degraded", "unavailable"}.at(std::to_underlying(health));
}

std::string_view name_of(ProblemKind kind) {
    constexpr std::array names{"refused",        "no_leader",     "chunks_lost", "too_few_servers",    "full",
                               "master_down",    "server_down",   "disk_down",   "master_catching_up", "master_leaving",
                               "repair_blocked", "repairing",     "nearly_full", "disk_errors",        "server_absent",
                               "drained",        "mixed_versions"};
    static_assert(names.size() == std::to_underlying(last_value(ProblemKind{})) + 1);
    return names.at(std::to_underlying(kind));
}

std::string_view name_of(ReplicaHealth health) {
    return std::array{"sound", "draining", "damaged", "down"}.at(std::to_underlying(health));
}

std::string_view name_of(LockFamily family) { return family == LockFamily::flock ? "flock" : "fcntl"; }
std::string_view name_of(LockMode mode) { return mode == LockMode::exclusive ? "exclusive" : "shared"; }

std::string_view kind_of(const Extent& extent) {
    if (extent.chunk == ChunkId{}) return "hole";
    if (extent.packed) return "packed";
    return extent.open ? "open" : "sealed";
}

std::string_view mode_of(const HoldWish& wish) { return wish.mode == HoldMode::write ? "write" : "read"; }

std::string_view delegation_of(const HoldWish& wish) {
    if (!wish.delegated) return "none";
    return wish.mode == HoldMode::write ? "exclusive" : "shared";
}

std::string to_long_line(const FileReport& file) {
    const FileInfo& info = file.info;
    return fmt::format("{} {:3} {:5} {:5} {:>12} {} {}{}\n", mode_letters(info), info.links, info.uid, info.gid,
                       is_device(info) ? device_numbers(info) : std::to_string(info.size), local_time(info.modified),
                       shown(file.name), arrow(file));
}

std::string to_text(const StatReport& report) {
    std::vector<Row> rows{{"OFFSET", "LENGTH", "KIND", "CHUNK", "REPLICAS"}};
    std::ranges::transform(report.extents, std::back_inserter(rows), row_of);
    std::string text = attributes_of(report);
    if (!report.extents.empty()) text += '\n' + table(rows);
    if (report.next_offset) {
        text += fmt::format("For more: gabion stat --from {} {}\n", *report.next_offset,
                            printable(shell_quoted(report.file.path)));
    }
    return text;
}

std::string to_text(const ClientPage& page) {
    std::string text;
    for (const ClientReport& client : page.clients) text += describe(client);
    return text.empty() ? "No client is connected\n" : text;
}

std::string to_text(const BenchReport& bench) {
    return fmt::format(
        "{} records of {} bytes in {:.2f} s, {} in flight\n"
        "{:.0f} records/s, {:.1f} MiB/s\n"
        "latency: median {:.0f} us, 99th percentile {:.0f} us\n",
        bench.records, bench.record_size, bench.seconds, bench.in_flight, bench.records_per_second(),
        bench.mib_per_second(), bench.median_microseconds, bench.p99_microseconds);
}

std::string_view name_of(Role role) { return std::array{"client", "server", "admin"}.at(std::to_underlying(role)); }

std::string to_text(const KeyList& list) {
    std::vector<Row> rows{{"KEY", "ROLE", "ACCESS", "CLIENTS", "DIRECTORY"}};
    rows.reserve(1 + list.keys.size());
    for (const KeyReport& key : list.keys) {
        const Principal& principal = key.principal;
        const char* if_admitted = principal.limits.read_only ? "read-only" : "read-write";
        rows.push_back({principal.name, std::string(name_of(principal.role)), key.revoked ? "revoked" : if_admitted,
                        std::to_string(key.clients), key.directory.value_or("(deleted)")});
    }
    return table(rows);
}

std::string to_text(const StopVerdict& verdict) {
    return verdict.reasons.empty() ? "ok\n" : fmt::format("{}\n", fmt::join(verdict.reasons, "\n"));
}

std::string to_text(const FsckFinding& finding) {
    return fmt::format("{}: {}{}{}\n", finding.serious ? "DAMAGED" : "warning", printable(finding.path),
                       finding.path.empty() ? "" : ": ", printable(finding.text));
}

std::string to_text(const FsckReport& report) {
    return fmt::format("Checked {}, {} and {}: {}, {}\n", counted(report.directories, "directory", "directories"),
                       counted(report.files, "file"), counted(report.chunks, "chunk"),
                       counted(report.serious(), "serious finding"),
                       counted(report.findings.size() - report.serious(), "warning"));
}

}  // namespace gabion::cli
