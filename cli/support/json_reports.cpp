#include <sys/sysmacros.h>

#include <nlohmann/json.hpp>

#include "cli/support/reports.h"

namespace gabion::cli {
namespace {

using Json = nlohmann::ordered_json;

std::string line_of(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n'; }

Json object_of(const FileReport& file) {
    const FileInfo& info = file.info;
    Json object{{"name", file.name},
                {"path", file.path},
                {"type", name_of(info.type)},
                {"size", info.size},
                {"allocated", info.allocated},
                {"mode", info.mode},
                {"uid", info.uid},
                {"gid", info.gid},
                {"links", info.links},
                {"inode", info.inode},
                {"accessed_ns", info.accessed.time_since_epoch().count()},
                {"modified_ns", info.modified.time_since_epoch().count()},
                {"changed_ns", info.changed.time_since_epoch().count()}};
    if (info.type == FileType::symlink) object["target"] = file.target;
    if (is_device(info)) object["device"] = {{"major", major(info.device)}, {"minor", minor(info.device)}};
    return object;
}

Json object_of(const MasterStatus& master) {
    return {{"name", master.name}, {"address", master.address}, {"up", master.up}, {"voting", master.voting}};
}

Json object_of(const DiskStatus& disk) {
    return {{"server", disk.server},
            {"host", disk.host},
            {"rack", disk.rack},
            {"address", disk.address},
            {"up", disk.up},
            {"total_bytes", disk.total_bytes},
            {"free_bytes", disk.free_bytes},
            {"replicas", disk.replicas},
            {"used_bytes", disk.used_bytes},
            {"draining", disk.draining}};
}

Json object_of(const FsckFinding& finding) {
    return {{"path", finding.path}, {"serious", finding.serious}, {"text", finding.text}};
}

template <class Item>
Json array_of(const std::vector<Item>& items) {
    Json array = Json::array();
    for (const Item& item : items) array.push_back(object_of(item));
    return array;
}

}  // namespace

std::string to_json(const FileReport& file) { return line_of(object_of(file)); }

std::string to_json(const std::vector<FileReport>& files) { return line_of(array_of(files)); }

std::string to_json(const ClusterStatus& status) {
    return line_of({{"health", name_of(status.health)},
                    {"problems", status.problems},
                    {"leader", status.leader},
                    {"masters", array_of(status.masters)},
                    {"disks", array_of(status.disks)},
                    {"total_bytes", status.usage.total_bytes},
                    {"free_bytes", status.usage.free_bytes},
                    {"inodes", status.usage.inodes},
                    {"chunks", status.chunks},
                    {"chunks_to_repair", status.chunks_to_repair},
                    {"clients", status.clients},
                    {"tablets", 0}});
}

std::string to_json(const BenchReport& bench) {
    return line_of({{"records_per_second", bench.records_per_second()},
                    {"mib_per_second", bench.mib_per_second()},
                    {"latency_median_us", bench.median_microseconds},
                    {"latency_p99_us", bench.p99_microseconds},
                    {"records", bench.records},
                    {"seconds", bench.seconds},
                    {"size", bench.record_size},
                    {"in_flight", bench.in_flight}});
}

std::string to_json(const CopiesReport& report) { return line_of({{"path", report.path}, {"copies", report.copies}}); }

std::string to_json(const NodeList& nodes) {
    const ClusterStatus& status = nodes.status;
    return line_of(
        {{"leader", status.leader}, {"masters", array_of(status.masters)}, {"disks", array_of(status.disks)}});
}

std::string to_json(const StopVerdict& verdict) {
    return line_of({{"ok", verdict.reasons.empty()}, {"reasons", verdict.reasons}});
}

std::string to_json(const FsckReport& report) {
    return line_of({{"directories", report.directories},
                    {"files", report.files},
                    {"chunks", report.chunks},
                    {"serious", report.serious()},
                    {"findings", array_of(report.findings)}});
}

}  // namespace gabion::cli
