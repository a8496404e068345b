#include "metamaster/jobs/checker.h"

#include <algorithm>

namespace gabion::master {
namespace {

constexpr std::size_t chunks_per_request = 4;
constexpr std::size_t inodes_per_page = 256;
constexpr Duration verify_limit = 10s;

struct Records {
    InodeReport report;
    std::vector<std::pair<Extent, Chunk>> chunks;

    void expect(bool holds, std::string_view otherwise) {
        if (!holds) report.findings.push_back({true, std::string(otherwise)});
    }
};

void check_extents(const State& state, const Inode& file, std::uint64_t offset, Records& records) {
    const std::vector<Extent> extents = state.extents(file, offset, chunks_per_request);
    for (std::uint64_t end = 0; const Extent& extent : extents) {
        records.expect(extent.offset >= std::exchange(end, extent.end()), "its extents overlap");
        records.expect((extent.open ? extent.offset : extent.end()) <= file.attributes.size,
                       "an extent lies beyond its end");
        records.expect(state.tables().get(reference_table, {extent.chunk, file.id(), extent.offset}).has_value(),
                       "a chunk does not refer back to it");
        const Result<Chunk> chunk = state.chunk(extent.chunk);
        records.expect(chunk.has_value(), "one of its chunks has no record");
        if (!chunk) continue;
        for (const DiskId disk : chunk->replicas)
            records.expect(state.tables().get(replica_table, {disk, chunk->id}).has_value(),
                           "a replica is missing from its disk's list");
        records.chunks.emplace_back(extent, *chunk);
    }
    if (extents.size() == chunks_per_request && !extents.back().open) records.report.next_offset = extents.back().end();
}

Result<Records> check_records(const State& state, const CheckInode& request) {
    Records records;
    if (request.name.empty()) {
        TRY(state.directory(request.directory));
        return records;
    }
    const std::optional<DirectoryEntry> entry = state.tables().get(entry_table, {request.directory, request.name});
    if (!entry) return fail(Errc::not_found, "no such file or directory");
    const Result<Inode> inode = state.inode(entry->inode);
    records.expect(inode.has_value(), "its name leads to no inode");
    if (!inode) return records;
    const bool knows_name = (inode->parent == request.directory && inode->name == request.name) ||
                            state.tables().get(further_name_table, {inode->id(), request.directory, request.name});
    records.expect(knows_name && inode->attributes.kind == entry->kind, "its inode and its name disagree");
    if (request.offset < max_file_size) check_extents(state, *inode, request.offset, records);
    return records;
}

/// Of a pack, only the file's own bytes are read. The others belong to files of their own.
Task<Result<Done>> verify(Disks& disks, DiskId disk, const Extent& extent, const Chunk& chunk) {
    if (!extent.packed) co_return co_await disks.call(disk, Verify{chunk.id}, verify_limit);
    const Peek request{chunk.id, chunk.version, extent.chunk_offset, extent.length};
    const Result<ChunkData> data = co_await disks.call(disk, request, verify_limit);
    if (failed_with(data, Errc::stale)) co_return co_await disks.call(disk, Verify{chunk.id}, verify_limit);
    if (CO_TRY(data).payload.size() != extent.length) co_return fail(Errc::damaged, "the pack is too short");
    co_return Done{};
}

Task<std::vector<Finding>> check_replicas(Checker& checker, Extent extent, Chunk chunk) {
    std::vector<Task<Result<Done>>> calls;
    calls.reserve(chunk.replicas.size());
    for (const DiskId disk : chunk.replicas) calls.push_back(verify(checker.disks, disk, extent, chunk));
    const std::vector<Result<Done>> answers = co_await all_of(checker.loop, std::move(calls));
    const Result<Chunk> now = co_await checker.ledger.chunk(chunk.id);
    if (!now || chunk.version == 0) co_return {};

    std::vector<Finding> findings;
    const std::string what = fmt::format("chunk {}, at offset {}", raw(chunk.id), extent.offset);
    for (std::size_t index = 0; index < answers.size(); ++index) {
        const DiskState* disk = checker.disks.find(chunk.replicas[index]);
        if (answers[index] || disk == nullptr || std::ranges::count(now->replicas, disk->id()) == 0) continue;
        if (answers[index].error().code != Errc::unavailable) checker.chunks.suspect(chunk.id);
        findings.push_back({false, fmt::format("{}: its replica on {}: {}", what, disk->record.identity.server,
                                               answers[index].error().message)});
    }
    if (findings.size() == answers.size())
        findings.push_back({true, fmt::format("{}, has no sound replica within reach", what)});
    if (now->replicas.size() < now->copies)
        findings.push_back(
            {false, fmt::format("{}, has {} of its {} copies", what, now->replicas.size(), now->copies)});
    co_return findings;
}

/// Whether the inode has a name in its parent and, if it is a directory, the parents lead on to the root.
bool is_reachable(const State& state, const Inode& inode) {
    const std::optional<DirectoryEntry> entry = state.tables().get(entry_table, {inode.parent, inode.name});
    if (!entry || entry->inode != inode.id()) return false;
    std::set<InodeId> seen;
    for (InodeId above = inode.parent; inode.is_directory() && above != root_inode;) {
        const Result<Inode> directory = state.directory(above);
        if (!directory || !seen.insert(above).second) return false;
        above = directory->parent;
    }
    return true;
}

}  // namespace

Task<Result<InodeReport>> Checker::check_inode(CheckInode request) {
    Records records = CO_TRY(co_await ledger.read([&](const State& state) { return check_records(state, request); }));
    std::vector<Task<std::vector<Finding>>> checks;
    checks.reserve(records.chunks.size());
    for (const auto& [extent, chunk] : records.chunks) checks.push_back(check_replicas(*this, extent, chunk));
    for (const std::vector<Finding>& findings : co_await all_of(loop, std::move(checks)))
        std::ranges::copy(findings, std::back_inserter(records.report.findings));
    records.report.chunks = records.chunks.size();
    co_return std::move(records.report);
}

Task<Result<OrphanPage>> Checker::find_orphans(FindOrphans request) {
    return ledger.read([request](const State& state) {
        OrphanPage page;
        const auto rows = state.tables().scan(inode_table, {request.first}, inodes_per_page);
        for (const auto& [key, inode] : rows) {
            if (inode.id() == root_inode || inode.attributes.links == 0 || is_reachable(state, inode)) continue;
            page.findings.push_back(
                {true, fmt::format("no path leads to inode {}, last named {}", raw(inode.id()), inode.name)});
        }
        if (rows.size() == inodes_per_page) page.next = InodeId{raw(rows.back().value.id()) + 1};
        return page;
    });
}

}  // namespace gabion::master
