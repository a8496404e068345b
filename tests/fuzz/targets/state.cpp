// Commands of the Raft log, applied to a small state.
#include "metamaster/ops/commands.h"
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

void check_names(const State& state, const Inode& inode) {
    std::uint32_t links = inode.is_directory() ? 2 : 1;
    for (const auto& [key, entry] : state.tables().scan<1>(entry_table, {inode.id(), ""}, all_rows)) {
        const Inode child = must(state.inode(entry.inode));
        must(check_name(child.name));
        require(inode.is_directory() && key == std::tuple(child.parent, child.name), "an inode knows its entry");
        links += child.is_directory() ? 1 : 0;
    }
    require(inode.attributes.links == (inode.parent == InodeId{} ? 0 : links), "links are counted");
    if (inode.parent == InodeId{} || inode.id() == root_inode) return;
    require(must(state.child(inode.parent, inode.name)).id() == inode.id(), "a linked inode has its entry");
    std::uint64_t steps = state.counters().inodes;
    for (InodeId above = inode.parent; above != root_inode; above = must(state.directory(above)).parent) {
        require(--steps > 0, "a linked inode is below the root");
    }
}

void check_extents(const State& state, const Inode& file) {
    std::vector<Extent> extents;
    for (const auto& row : state.tables().scan<1>(extent_table, {file.id(), 0}, all_rows)) {
        require(row.value.end() <= file.attributes.size, "a sealed extent lies within its file");
        extents.push_back(row.value);
    }
    if (file.open) {
        require(file.open->offset <= file.attributes.size && file.attributes.size <= file.open->end(),
                "a file ends in its open extent");
        extents.push_back(*file.open);
    }
    std::uint64_t end = 0;
    for (const Extent& extent : extents) {
        require(extent.length > 0 && extent.offset >= std::exchange(end, extent.end()), "extents do not overlap");
        require(extent.length <= must(state.chunk(extent.chunk)).capacity, "an extent fits in its chunk");
        require(state.tables().get(reference_table, {extent.chunk, file.id(), extent.offset}).has_value(),
                "a chunk knows its extents");
    }
}

void check_holds(const State& state, const Inode& file) {
    for (const Hold& hold : file.holds) {
        require(state.tables().get(hold_table, {hold.client, file.id()}).has_value(), "a hold is in the index");
        require(state.tables().get(client_table, {hold.client}).has_value(), "a hold has a client");
        const auto conflicts = [&](const Hold& other) { return &other != &hold && (hold.writes() || other.writes()); };
        require(!hold.wish.delegated || std::ranges::none_of(file.holds, conflicts), "a delegation has no rival");
    }
}

void check_invariants(const State& state) {
    const auto inodes = state.tables().all(inode_table);
    const auto chunks = state.tables().all(chunk_table);
    require(state.counters().inodes == inodes.size() && state.counters().chunks == chunks.size(), "counts are right");
    std::size_t holds = 0;
    for (const auto& [key, inode] : inodes) {
        check_names(state, inode);
        check_extents(state, inode);
        check_holds(state, inode);
        holds += inode.holds.size();
    }
    require(holds == state.tables().all(hold_table).size(), "the index has no other holds");
    for (const auto& [key, chunk] : chunks) {
        const bool is_used = !state.tables().scan<1>(reference_table, {chunk.id, {}, 0}, 1).empty();
        require(is_used != state.tables().get(garbage_table, key).has_value(), "a chunk is either in use or garbage");
    }
}

/// What a client sends reaches the log as it is. These fields come from the leader, which keeps them in bounds.
void bound_leaders_fields(const State& state, Command& command) {
    if (auto* add = std::get_if<AddExtent>(&command)) add->chunk_size = chunk_size;
    if (auto* settle = std::get_if<SettleSize>(&command)) settle->length.length %= chunk_size + 1;
    if (auto* seal = std::get_if<SealExtent>(&command)) {
        const Result<Inode> file = state.inode(seal->inode);
        seal->chunk = file && file->open ? file->open->chunk : ChunkId{1};
        if (seal->final) seal->final->length %= chunk_size + 1;
    }
}

Command next_batch(const State& state, ClientId client, std::vector<Change> changes) {
    const Client known = state.tables().get(client_table, {client}).value_or(Client{});
    return ApplyChanges{client, known.last_sequence + 1, std::move(changes)};
}

Command draw_command(const State& state, Input& input) {
    const ClientId client{1 + input.below(2)};
    switch (input.below(8)) {
        case 0:
            return input.take<Command>();
        case 1:
            return AddExtent{client, input.take<InodeId>(), input.take<std::optional<std::uint64_t>>(), 3};
        case 2:
            return input.take<SealExtent>();
        default:
            return next_batch(state, client, input.take<std::vector<Change>>());
    }
}

void check_commands(std::string_view bytes) {
    EmptyStore store;
    Transaction tables(store);
    const State state(tables);
    const auto log = [&](Command command) {
        bound_leaders_fields(state, command);
        apply_encoded(tables, WallTime(1s), encode_command(command));
    };
    log(Found{});
    log(BeginClient{});
    log(BeginClient{});
    const NewInode directory{InodeKind::directory};
    log(next_batch(state, ClientId{1},
                   {Make{root_inode, "a", directory}, Make{InodeId{2}, "b", directory},
                    Make{root_inode, "b", {}, {HoldMode::write}}, Make{InodeId{2}, "a", {}, {HoldMode::write, true}}}));
    log(AddExtent{ClientId{1}, InodeId{4}, {}, 3});
    require(state.counters().inodes == 5 && state.counters().chunks == 1, "the starting state is made");

    for (Input input(bytes); !input.empty();) {
        log(draw_command(state, input));
        check_invariants(state);
    }
}

}  // namespace

std::vector<Target> state_targets() { return {{"commands", check_commands, noise<1000>, 500}}; }

}  // namespace gabion::fuzz
