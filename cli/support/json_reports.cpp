#include <sys/sysmacros.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "cli/support/reports.h"

namespace gabion::cli {
namespace {

using Json = nlohmann::ordered_json;

// In ASCII, so that no name can steer a terminal that shows it.
std::string line_of(const Json& value) { return value.dump(-1, ' ', true, Json::error_handler_t::replace) + '\n'; }

template <class Item>
Json array_of(const std::vector<Item>& items);

double seconds_in(Duration time) { return std::chrono::duration<double>(time).count(); }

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
    return {{"name", master.name},
            {"address", master.address},
            {"up", master.up},
            {"voting", master.voting},
            {"version", master.version}};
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
            {"draining", disk.draining},
            {"full", disk.full},
            {"version", disk.version},
            {"read_bytes_per_second", disk.read_bytes_per_second},
            {"written_bytes_per_second", disk.written_bytes_per_second},
            {"io_errors", disk.io_errors},
            {"damaged_replicas", disk.damaged_replicas}};
}

Json object_of(const NextStep& step) { return {{"purpose", step.purpose}, {"command", step.command}}; }

Json object_of(const Problem& problem) {
    return {{"kind", name_of(problem.kind)},
            {"subject", problem.subject},
            {"text", problem.text},
            {"next", array_of(problem.next)}};
}

Json object_of(const RepairProgress& repair) {
    return {{"done", repair.done},
            {"blocked", repair.blocked},
            {"chunks_per_minute", repair.chunks_per_minute},
            {"bytes_per_second", repair.bytes_per_second},
            {"delay_seconds", std::chrono::ceil<std::chrono::seconds>(repair.delay).count()}};
}

Json object_of(const Sample& sample) {
    const auto rate = [&](std::uint64_t amount) {
        return std::round(10 * static_cast<double>(amount) / seconds_in(sample.length)) / 10;
    };
    const auto microseconds = [](Duration time) { return time == 0s ? Json() : Json(time / 1us); };
    return {{"time", seconds_in(std::chrono::floor<std::chrono::milliseconds>(sample.end).time_since_epoch())},
            {"read_bytes_per_second", rate(sample.read_bytes)},
            {"written_bytes_per_second", rate(sample.written_bytes)},
            {"repair_bytes_per_second", rate(sample.repair_bytes)},
            {"reads_per_second", rate(sample.reads)},
            {"writes_per_second", rate(sample.writes)},
            {"errors", sample.errors},
            {"read_median_us", microseconds(sample.read_median)},
            {"read_p99_us", microseconds(sample.read_p99)},
            {"write_median_us", microseconds(sample.write_median)},
            {"write_p99_us", microseconds(sample.write_p99)},
            {"total_bytes", sample.total_bytes},
            {"free_bytes", sample.free_bytes},
            {"chunks_to_repair", sample.chunks_to_repair}};
}

Json object_of(const Lock& lock) {
    return {{"family", name_of(lock.family)},
            {"mode", name_of(lock.mode)},
            {"begin", lock.begin},
            {"end", lock.end == Lock::endless ? Json() : Json(lock.end)}};
}

Json object_of(const HoldReport& hold) {
    return {{"path", hold.path},
            {"inode", raw(hold.inode)},
            {"type", hold.kind == InodeKind::directory ? "directory" : "file"},
            {"mode", mode_of(hold.wish)},
            {"delegation", delegation_of(hold.wish)},
            {"lock_count", hold.lock_count},
            {"locks", array_of(hold.locks)}};
}

Json object_of(const ClientReport& client) {
    return {{"id", raw(client.id)},
            {"label", client.label},
            {"key", client.key},
            {"ended", client.ended},
            {"cached_directories", client.cached_directories},
            {"more_holds", client.next_hold != InodeId{}},
            {"holds", array_of(client.holds)}};
}

Json object_of(const ReplicaPlace& replica) {
    return {{"server", replica.server},
            {"address", replica.address},
            {"state", name_of(replica.health)},
            {"primary", replica.primary}};
}

Json object_of(const PlacedExtent& placed) {
    const Extent& extent = placed.extent;
    Json object{{"offset", extent.offset}, {"length", extent.length}, {"kind", kind_of(extent)}};
    if (extent.chunk == ChunkId{}) return object;
    object.update({{"chunk", raw(extent.chunk)},
                   {"chunk_offset", extent.chunk_offset},
                   {"version", placed.version},
                   {"copies", placed.copies},
                   {"replicas", array_of(placed.replicas)}});
    return object;
}

Json object_of(const FsckFinding& finding) {
    return {{"path", finding.path}, {"serious", finding.serious}, {"text", finding.text}};
}

Json object_of(const KeyReport& key) {
    return {{"name", key.principal.name},
            {"role", name_of(key.principal.role)},
            {"directory", key.directory ? Json(*key.directory) : Json()},
            {"read_only", key.principal.limits.read_only},
            {"revoked", key.revoked},
            {"clients", key.clients},
            {"public_key", to_text(key.principal.key)}};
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

std::string to_json(const StatReport& report) {
    Json object = object_of(report.file);
    object.update({{"copies", report.copies},
                   {"extents", array_of(report.extents)},
                   {"next_offset", report.next_offset ? Json(*report.next_offset) : Json()}});
    return line_of(object);
}

std::string to_json(const ClientPage& page) {
    return line_of({{"clients", array_of(page.clients)}, {"more", page.next != ClientId{}}});
}

std::string to_json(const History& history) {
    return line_of({{"period_seconds", seconds_in(history.period)}, {"samples", array_of(history.samples)}});
}

std::string to_json(const NodeChange& change) {
    Json object{{"node", change.node}, {"state", change.state}, {"changed", change.changed}};
    if (!change.folder.empty()) object["folder"] = change.folder;
    return line_of(object);
}

std::string to_json(const ClusterStatus& status) {
    return line_of({{"health", name_of(status.health)},
                    {"problems", array_of(status.problems)},
                    {"leader", status.leader},
                    {"notices", array_of(status.notices)},
                    {"masters", array_of(status.masters)},
                    {"disks", array_of(status.disks)},
                    {"total_bytes", status.usage.total_bytes},
                    {"free_bytes", status.usage.free_bytes},
                    {"copies", status.copies},
                    {"inodes", status.usage.inodes},
                    {"chunks", status.chunks},
                    {"chunks_by_copies", status.chunks_by_copies},
                    {"chunks_to_repair", status.chunks_to_repair},
                    {"repair", object_of(status.repair)},
                    {"clients", status.clients},
                    {"read_bytes_per_second", status.read_bytes_per_second},
                    {"written_bytes_per_second", status.written_bytes_per_second},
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

std::string to_json(const HttpReport& report) {
    return line_of({{"created", report.created},
                    {"url", report.url},
                    {"token_file", report.token_file},
                    {"certificate_file", report.certificate_file}});
}

std::string to_json(const KeyList& list) { return line_of({{"keys", array_of(list.keys)}}); }

std::string to_json(const KeyChange& change) {
    Json object = object_of(change.key);
    object["changed"] = change.changed;
    if (!change.settings.empty()) object["settings"] = change.settings;
    return line_of(object);
}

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
