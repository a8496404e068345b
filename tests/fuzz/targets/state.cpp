// Commands of the Raft log, applied to a small state.
#include <set>

#include "common/posix/rules.h"
#include "metamaster/ops/commands.h"
#include "metamaster/ops/holds.h"
#include "metamaster/ops/scope.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/target.h"

namespace gabion::fuzz {
namespace {

using namespace master;

constexpr std::uint64_t chunk_size = 64 * KiB;
constexpr std::size_t all_rows = 100'000;

/// The whole state stays in one Transaction.
class EmptyStore final : public Store {
public:
    std::optional<std::string> get(const std::string& /*key*/) override { return {}; }
    std::vector<KeyValue> scan(const KeyRange& /*range*/, std::size_t /*limit*/) override { return {}; }
    Task<Result<>> warm(ColdRead /*miss*/) override { std::unreachable(); }
    Task<Result<>> write(StoreBatch /*batch*/) override { std::unreachable(); }
    Task<Result<>> flush() override { std::unreachable(); }
    std::unique_ptr<Checkpoint> checkpoint() override { std::unreachable(); }
};

/// Gives the number of names that it has.
std::size_t check_names(const State& state, const Inode& inode) {
    std::uint32_t subdirectories = 0;
    for (const auto& [key, entry] : state.tables().scan<1>(entry_table, {inode.id(), ""}, all_rows)) {
        must(posix::check_name(std::get<1>(key)));
        require(inode.is_directory() && must(state.inode(entry.inode)).attributes.kind == entry.kind,
                "an entry leads to its inode");
        subdirectories += entry.kind == InodeKind::directory ? 1 : 0;
    }
    std::set<std::tuple<InodeId, std::string>> names;
    if (inode.parent != InodeId{}) names.emplace(inode.parent, inode.name);
    for (const auto& row : state.tables().scan<1>(further_name_table, {inode.id(), {}, ""}, all_rows)) {
        require(inode.parent != InodeId{} && !inode.is_directory(),
                "only what is linked, and no directory, has further names");
        require(names.emplace(std::get<1>(row.key), std::get<2>(row.key)).second, "a name is recorded once");
    }
    require(inode.attributes.links == (inode.is_directory() ? 2 + subdirectories : names.size()), "links are counted");
    if (inode.id() == root_inode) return 0;
    for (const auto& [directory, name] : names) {
        require(must(state.child(directory, name)).id() == inode.id(), "each name has its entry");
        std::uint64_t steps = state.counters().inodes;
        for (InodeId above = directory; above != root_inode; above = must(state.directory(above)).parent) {
            require(--steps > 0, "a linked inode is below the root");
        }
    }
    return names.size();
}

std::vector<Extent> check_extents(const State& state, const Inode& file) {
    std::vector<Extent> extents;
    if (file.packed) extents.push_back(*file.packed);
    for (const auto& row : state.tables().scan<1>(extent_table, {file.id(), 0}, all_rows)) extents.push_back(row.value);
    std::uint64_t allocated = 0;
    for (const Extent& extent : extents) {
        require(extent.end() <= file.attributes.size && extent.holes <= extent.length,
                "a sealed extent lies within its file, and its holes within it");
        allocated += extent.length - extent.holes;
    }
    require(file.attributes.allocated == allocated, "allocated bytes are counted");
    if (file.open) {
        require(file.open->offset <= file.attributes.size && file.attributes.size <= file.open->end(),
                "a file ends in its open extent");
        extents.push_back(*file.open);
    }
    std::uint64_t end = 0;
    for (const Extent& extent : extents) {
        const Chunk chunk = must(state.chunk(extent.chunk));
        require(file.attributes.kind == InodeKind::file, "only a file has extents");
        require(extent.length > 0 && extent.offset >= std::exchange(end, extent.end()), "extents do not overlap");
        require(extent.chunk_offset + extent.length <= chunk.capacity, "an extent fits in its chunk");
        require(chunk.owner == (extent.packed ? InodeId{} : file.id()), "only a pack is shared");
        require(state.tables().get(reference_table, {extent.chunk, file.id(), extent.offset}).has_value(),
                "a chunk knows its extents");
    }
    return extents;
}

void check_holds(const State& state, const Inode& file) {
    for (const Hold& hold : file.holds) {
        require(state.tables().get(hold_table, {hold.client, file.id()}).has_value(), "a hold is in the index");
        require(state.tables().get(client_table, {hold.client}).has_value(), "a hold has a client");
        const Limits limits = state.tables().get(client_table, {hold.client})->limits;
        require(!limits.read_only || !hold.writes(), "a read-only key holds nothing for writing");
        require(!file.is_directory() || Scope(state, limits).contains(file.id()), "no delegation is left outside");
        require(!file.is_directory() || hold.wish == exclusive_hold,
                "a hold on a directory is an exclusive delegation");
        const auto conflicts = [&](const Hold& other) { return &other != &hold && (hold.writes() || other.writes()); };
        require(!hold.wish.delegated || std::ranges::none_of(file.holds, conflicts), "a delegation has no rival");
        for (const Lock& lock : hold.locks)
            require(!lock_against(file, hold.client, lock), "two clients' locks do not collide");
    }
}

void check_chunk(const State& state, const Chunk& chunk, std::uint64_t packed_bytes) {
    const std::optional<Pack> pack = state.tables().get(pack_table, {chunk.id});
    const bool is_pinned = pack && pack->writer != ClientId{};
    const bool is_used = is_pinned || !state.tables().scan<1>(reference_table, {chunk.id, {}, 0}, 1).empty();
    const bool is_garbage = state.tables().get(garbage_table, {chunk.id}).has_value();
    // A pack that the leader fills keeps its mark until the collector finds extents in it.
    require(is_used != is_garbage || (is_used && pack && !is_pinned), "a chunk is either in use or garbage");
    require(pack.value_or(Pack{}).live == packed_bytes, "a pack's live bytes are counted");
    require(!is_pinned || state.tables().get(client_table, {pack->writer}).value_or(Client{}).log.chunk == chunk.id,
            "a pinned pack is its writer's log");
    require(!state.tables().get(sparse_table, {chunk.id}) || (pack && !is_pinned), "only a finished pack is compacted");
    require(state.was_issued(chunk.id), "a chunk's id was issued");
}

void check_invariants(const State& state) {
    const auto inodes = state.tables().all(inode_table);
    const auto chunks = state.tables().all(chunk_table);
    require(state.counters().inodes == inodes.size() && state.counters().chunks == chunks.size(), "counts are right");
    std::size_t holds = 0;
    std::size_t names = 0;
    std::size_t extents = 0;
    std::map<ChunkId, std::uint64_t> packed_bytes;
    for (const auto& [key, inode] : inodes) {
        names += check_names(state, inode);
        extents += check_extents(state, inode).size();
        check_holds(state, inode);
        holds += inode.holds.size();
        if (inode.packed) packed_bytes[inode.packed->chunk] += inode.packed->length;
    }
    require(holds == state.tables().all(hold_table).size(), "the index has no other holds");
    require(names == state.tables().all(entry_table).size(), "there are no other entries");
    require(extents == state.tables().all(reference_table).size(), "the index has no other references");
    for (const auto& [key, chunk] : chunks) check_chunk(state, chunk, packed_bytes[chunk.id]);
}

/// Those of the client whose changes the command carries.
Limits limits_behind(const State& state, const Command& command) {
    ClientId client{};
    if (const auto* batch = std::get_if<ApplyChanges>(&command)) client = batch->client;
    if (const auto* ahead = std::get_if<ApplyAhead>(&command)) client = ahead->client;
    if (const auto* replay = std::get_if<ReplayLog>(&command)) client = replay->logged.client;
    return state.tables().get(client_table, {client}).value_or(Client{}).limits;
}

std::string lasting_part(const Inode& inode) {
    return encode(static_cast<const Metadata&>(inode), inode.parent, inode.name, inode.packed, inode.open);
}

/// What no change under those limits may touch. An open file may be in reach wherever it lies.
std::map<InodeId, std::string> out_of_reach(const State& state, const Limits& limits) {
    const auto is_limited = [&](const Hold& hold) {
        return state.tables().get(client_table, {hold.client})->limits == limits;
    };
    std::map<InodeId, std::string> records;
    for (const auto& [key, inode] : state.tables().all(inode_table)) {
        if (inode.is_dead() ||
            (std::ranges::any_of(inode.holds, is_limited) && (!limits.read_only || inode.attributes.links == 0)))
            continue;
        if (limits.read_only || !Scope(state, limits).inode(inode.id())) records[inode.id()] = lasting_part(inode);
    }
    return records;
}

/// What a client sends reaches the log as it is. These fields come from the leader, which keeps them in bounds.
void bound_leaders_fields(const State& state, Command& command) {
    if (auto* add = std::get_if<AddExtent>(&command)) add->chunk_size = chunk_size;
    if (auto* settle = std::get_if<SettleSize>(&command)) settle->length.length %= chunk_size + 1;
    if (auto* skip = std::get_if<SkipChunkIds>(&command)) skip->last = ChunkId{raw(skip->last) % max_file_size};
    if (auto* seal = std::get_if<SealExtent>(&command)) {
        const Result<Inode> file = state.inode(seal->inode);
        seal->chunk = file && file->open ? file->open->chunk : ChunkId{1};
        if (seal->final) seal->final->length %= chunk_size + 1;
    }
    if (auto* batch = std::get_if<ApplyChanges>(&command)) {
        for (TimedChange& timed : batch->changes) {
            if (auto* pack = std::get_if<SwitchPack>(&timed.change)) pack->capacity = chunk_size;
        }
    }
}

/// A small state, and commands that are likely to apply to it.
class Machine {
public:
    Machine() {
        constexpr ClientId client{1};
        log(Found{});
        log(BeginClient{});
        log(BeginClient{});
        const NewInode directory{InodeKind::directory};
        log_batch(client, {Make{root_inode, "a", directory}, Make{InodeId{2}, "b", directory},
                           Make{root_inode, "b", {}, {HoldMode::write}}, Make{InodeId{2}, "a", {}, exclusive_hold},
                           Make{root_inode, "c"}, SwitchPack{.copies = 3}, Claim{{root_inode}}});
        log(ApplyAhead{client, {1, {{{}, Rewrite{{.inode = InodeId{6}, .size = 5}, PackPlace{ChunkId{1}, 8}}}}}});
        log_batch(client, {Release{{root_inode}}});
        log(AddExtent{client, InodeId{4}, {}, 3});
        log(BeginClient{.limits = {InodeId{2}}});
        log(BeginClient{.limits = {.read_only = true}});
        require(state_.counters().inodes == 6 && state_.counters().chunks == 2 && must(state_.inode(InodeId{6})).packed,
                "the starting state is made");
    }

    void step(Input& input) {
        const ClientId client{1 + input.below(4)};
        const Client record = tables_.get(client_table, {client}).value_or(Client{});
        switch (input.below(12)) {
            case 0:
                if (auto command = input.take<Command>(); !is_move(command)) log(std::move(command));
                break;
            case 1:
                log(AddExtent{client, input.take<InodeId>(), input.take<std::optional<std::uint64_t>>(), 3});
                break;
            case 2:
                log(input.take<SealExtent>());
                break;
            case 3:
                begin_move(input);
                break;
            case 4:
                if (move_) log(*move_);
                break;
            case 5: {
                const Rewrite rewrite{{.inode = input.take<InodeId>(), .size = input.take<std::uint64_t>()},
                                      record.log};
                const ApplyAhead ahead{client,
                                       {record.streamed + input.below(2), {{{}, input.take<Change>()}, {{}, rewrite}}},
                                       record.log};
                if (input.take<bool>()) log_batch(client, {Claim{{input.take<InodeId>()}}});
                log(input.take<bool>() ? Command(ahead) : ReplayLog{ahead});
                break;
            }
            default:
                log_batch(client, input.take<std::vector<Change>>());
        }
    }

private:
    static bool is_move(const Command& command) {
        return std::holds_alternative<Unpack>(command) || std::holds_alternative<Repack>(command);
    }

    /// As the leader does: a loose chunk now, and the move later, late or twice, when the file may have changed.
    void begin_move(Input& input) {
        const Result<Inode> file = state_.inode(input.take<InodeId>());
        if (!file || !file->packed) return;
        const Extent extent = *file->packed;
        const bool repacks = input.take<bool>();
        const bool fixed = !repacks && (!file->is_small() || input.take<bool>());
        log(AddLooseChunk{repacks ? InodeId{} : file->id(), 3, fixed ? extent.length : chunk_size, fixed});
        const ChunkId chunk{state_.counters().last_chunk};
        move_ = repacks ? Command(Repack{chunk, 0, {{file->id(), extent}}}) : Unpack{chunk, extent};
    }

    void log_batch(ClientId client, const std::vector<Change>& changes) {
        ApplyChanges batch{client, tables_.get(batch_table, {client, 0}).value_or(Batch{}).sequence + 1};
        for (const Change& change : changes) batch.changes.push_back({WallTime(1s), change});
        log(std::move(batch));
    }

    void log(Command command) {
        bound_leaders_fields(state_, command);
        const Limits limits = limits_behind(state_, command);
        const std::map<InodeId, std::string> before = out_of_reach(state_, limits);
        apply_encoded(tables_, WallTime(1s), encode_command(command));
        check_invariants(state_);
        for (const auto& [id, record] : before) {
            const Result<Inode> inode = state_.inode(id);
            require(inode && lasting_part(*inode) == record, "a key changes nothing beyond its limits");
        }
    }

    EmptyStore store_;
    Transaction tables_{store_};
    const State state_{tables_};
    std::optional<Command> move_;
};

void check_commands(std::string_view bytes) {
    Machine machine;
    for (Input input(bytes); !input.empty();) machine.step(input);
}

}  // namespace

std::vector<Target> state_targets() { return {{"commands", check_commands, noise<1000>, 500}}; }

}  // namespace gabion::fuzz
