#include "metamaster/chunks/file_mapper.h"

#include <algorithm>

#include "metamaster/ops/holds.h"
#include "metamaster/ops/scope.h"

namespace gabion::master {
namespace {

constexpr std::size_t extents_per_map = 256;
constexpr Duration cut_time = 1s;
constexpr Duration growth_wait = 5s;

/// The map that answers the request, or nothing if the file must be extended first.
Result<std::optional<FileMap>> find_map(const State& state, const MapRange& request) {
    const Inode file = TRY(state.inode(request.inode));
    TRY(check_holder(file, request.client));
    if (request.intent != Intent::read) TRY(check_writer(file, request.client));
    const std::uint64_t offset = request.intent == Intent::append ? file.attributes.size : request.offset;
    if (offset > max_file_size) return fail(Errc::too_large, "a file may have at most {} bytes", max_file_size);

    FileMap map{state.extents(file, offset, extents_per_map), false, file.attributes.size};
    map.more = map.extents.size() == extents_per_map && !map.extents.back().open;
    if (request.intent == Intent::read) return map;
    if (map.extents.empty()) return std::nullopt;
    const Extent& first = map.extents.front();
    const bool holds_offset = request.intent == Intent::append || (first.offset <= offset && offset < first.end());
    if (!holds_offset || first.packed || (first.open && first.chunk == request.refused_by)) return std::nullopt;
    return map;
}

Result<> check_may_write(const State& state, const Chunk& chunk, ClientId client) {
    if (chunk.owner != InodeId{}) return check_writer(TRY(state.inode(chunk.owner)), client);
    if (state.tables().get(pack_table, {chunk.id}).value_or(Pack{}).writer == client) return {};
    return fail(Errc::permission_denied, "that is not this client's pack");
}

/// Where the files lie that a ticket for the chunk must be limited to. Nothing if it may cover all of it.
/// A pack holds the files of others, and the names in its writer's log.
Result<std::map<InodeId, Extent>> parts_in_reach(const State& state, const Limits& limits, const LocateChunk& request) {
    Scope scope(state, limits, request.client);
    const InodeId owner = state.chunk(request.chunk).value_or(Chunk{}).owner;
    const bool is_own_pack = state.tables().get(pack_table, {request.chunk}).value_or(Pack{}).writer == request.client;
    std::map<InodeId, Extent> parts;
    if (is_own_pack || scope.inode(owner)) return parts;
    for (const InodeId id : request.files) {
        const std::optional<Extent> packed = scope.inode(id).value_or(Inode{}).packed;
        if (packed && packed->chunk == request.chunk) parts[id] = *packed;
    }
    if (request.write || parts.empty() || !parts.contains(request.files.front())) return no_such_chunk(request.chunk);
    return parts;
}

}  // namespace

Task<Result<FileMap>> FileMapper::map(MapRange request) {
    for (;;) {
        std::optional<FileMap> map =
            CO_TRY(co_await ledger_.read([&](const State& state) { return find_map(state, request); }));
        if (map) co_return std::move(*map);
        while (cutting_.contains(request.inode) && env_.loop.now() < cutting_.at(request.inode)) {
            co_await watch_.wait(request.inode, cutting_.at(request.inode));
        }
        CO_TRY(co_await extend(request));
    }
}

Task<Result<>> FileMapper::extend(const MapRange& request) {
    const auto lock = co_await locks_.lock(request.inode);
    if (CO_TRY(co_await ledger_.read([&](const State& state) { return find_map(state, request); }))) co_return {};
    if (cutting_.contains(request.inode) && env_.loop.now() < cutting_.at(request.inode)) co_return {};
    const Inode file = CO_TRY(co_await ledger_.inode(request.inode));

    const auto default_copies = static_cast<std::uint32_t>(tuning_.copies);
    const std::uint32_t copies = file.copies_or(default_copies);
    if (!placement_.check_room(copies)) co_await disks_.await_settled();
    CO_TRY(placement_.check_room(copies));

    const bool is_append = request.intent == Intent::append;
    if (file.packed && (file.is_small() || (!is_append && request.offset < file.packed->end()))) {
        CO_TRY(co_await packs_.unpack(file));
        watch_.notify(request.inode);
        co_return {};
    }
    if (file.open && (file.open->chunk == request.refused_by || (!is_append && request.offset >= file.open->end()))) {
        CO_TRY(co_await seal(file));
    }
    const std::optional<std::uint64_t> offset = is_append ? std::nullopt : std::optional(request.offset);
    CO_TRY(
        co_await ledger_.propose(AddExtent{request.client, request.inode, offset, default_copies, tuning_.chunk_size}));
    watch_.notify(request.inode);
    co_return {};
}

Task<Result<>> FileMapper::seal(const Inode& file) {
    const Result<std::optional<ChunkLength>> length = co_await chunks_.seal(file.open_chunk());
    if (failed_with(length, Errc::not_found)) co_return {};
    CO_TRY(co_await ledger_.propose(SealExtent{file.id(), file.open_chunk(), CO_TRY(length)}));
    watch_.notify(file.id());
    co_return {};
}

Task<Result<>> FileMapper::begin_cut(InodeId inode) {
    const auto lock = co_await locks_.lock(inode);
    const Inode file = CO_TRY(co_await ledger_.inode(inode));
    if (file.open) CO_TRY(co_await seal(file));
    std::erase_if(cutting_, [this](const auto& entry) { return entry.second < env_.loop.now(); });
    cutting_[inode] = env_.loop.after(cut_time);
    co_return {};
}

Task<Result<>> FileMapper::unpack(InodeId inode) {
    const auto lock = co_await locks_.lock(inode);
    const Inode file = CO_TRY(co_await ledger_.inode(inode));
    co_return file.packed ? co_await packs_.unpack(file) : Result<>();
}

void FileMapper::end_cut(InodeId inode) { cutting_.erase(inode); }

Task<Result<Done>> FileMapper::await_growth(AwaitGrowth request) {
    const Deadline deadline = env_.loop.after(growth_wait);
    while (env_.loop.now() < deadline) {
        const Inode file = CO_TRY(co_await ledger_.inode(request.inode));
        if (file.open_chunk() != request.open || file.attributes.size != request.size) break;
        if (request.unwritten && CO_TRY(co_await ledger_.chunk(request.open)).version > 0) break;
        co_await watch_.wait(request.inode, deadline);
    }
    co_return Done{};
}

Task<Result<ChunkPlace>> FileMapper::locate(KeyBytes holder, Limits limits, LocateChunk request) {
    if (request.write) CO_TRY(check_writable(limits));
    if (request.files.size() > LocateChunk::max_files) co_return fail(Errc::too_large, "too many files at once");
    std::map<InodeId, Extent> parts;
    const auto authorise = [&](const State& state) -> Result<> {
        if (limits.is_confined()) parts = TRY(parts_in_reach(state, limits, request));
        const Chunk chunk = TRY(state.chunk(request.chunk));
        if (request.write) TRY(check_may_write(state, chunk, request.client));
        if (!signer_) signer_.emplace(state.globals().ticket_secret);
        return {};
    };
    CO_TRY(co_await ledger_.read(authorise));
    const Chunk chunk = CO_TRY(co_await chunks_.ready(request.chunk, request.write, request.failed_version));
    // A follower of a chunk that had no replicas is waiting for exactly this.
    if (request.write) watch_.notify(chunk.owner);

    std::vector<DiskId> replicas = chunk.primary == DiskId{} ? chunk.replicas : std::vector{chunk.primary};
    if (!replicas.empty())
        std::ranges::rotate(replicas,
                            replicas.begin() + static_cast<std::ptrdiff_t>(env_.random.below(replicas.size())));
    std::ranges::partition(replicas, [this](DiskId disk) { return disks_.is_up(disk); });
    const auto ticket_for = [&](std::uint64_t begin, std::uint64_t size) {
        const WallTime expires = env_.loop.wall_time() + ticket_life(limits);
        const bool is_pack = chunk.owner == InodeId{};
        return signer_->sign({request.client, chunk.id, begin, begin + size, request.write, expires, is_pack}, holder);
    };
    ChunkPlace place{.version = chunk.version, .file = parts.empty() ? InodeId{} : request.files.front()};
    for (const auto& [file, extent] : parts) place.further[file] = ticket_for(extent.chunk_offset, extent.length);
    place.ticket = parts.empty() ? ticket_for(0, chunk.capacity) : place.further.extract(place.file).mapped();
    for (const DiskId id : replicas) {
        const DiskState* disk = disks_.find(id);
        if (disk == nullptr) co_return fail(Errc::stale, "chunk {} has moved", raw(chunk.id));
        place.replicas.push_back(disk->record.endpoint());
    }
    co_return place;
}

}  // namespace gabion::master
