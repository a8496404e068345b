// Compares a sample of everything that servers store with stored_formats.txt. A difference means that old directories
// can no longer be read, and calls for a new `format_version`. GABION_WRITE_FORMATS=1 rewrites the file.
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>

#include "chunkserver/replica/catalog.h"
#include "metamaster/chunks/pack_log.h"
#include "metamaster/ops/commands.h"
#include "metamaster/raft/storage.h"
#include "tests/support/sim/solo.h"

namespace gabion {
namespace {

using namespace master;

class Listing {
public:
    void add(std::string_view name, std::string_view bytes) {
        text += fmt::format("{}: {:02x}\n", name, fmt::join(bytes_of(bytes), ""));
    }

    template <class T>
    void add_row(const T& table, const typename T::Key& key, const typename T::Value& value = {}) {
        add(fmt::format("key of {}", table.what), table.key_of(key));
        add(table.what, encode_stored(value));
    }

    /// For the tables that only their owners can name.
    void add_rows(std::string_view name, sim::Solo& solo, Store& store, const KeyRange& range) {
        const auto rows = solo.run(read_store(store, [&] { return store.scan(range, 10); })).value();
        for (const KeyValue& row : rows) add(name, row.key + row.value);
    }

    std::string text;
};

// Fields of one type have different values, so that a swap shows.
constexpr InodeId inode{0x11};
constexpr InodeId directory{0x12};
constexpr ChunkId chunk_id{0x21};
constexpr ClientId client{0x31};
constexpr DiskId disk{0x41};
constexpr ClusterId cluster{0x51};
constexpr KeyBytes secret{std::byte{0x61}};
constexpr PublicKey key{.control = {std::byte{0x62}}, .data = {std::byte{0x63}}};
constexpr WallTime early{0x71ns};
constexpr WallTime late{0x72ns};
constexpr HoldWish wish{.mode = HoldMode::write, .delegated = true};
constexpr TailLength tail{.chunk = chunk_id, .length = 9};
constexpr ChunkLength length{.length = 9, .modified = late};
constexpr JournalStart journal_start{.size = 16 * block_size, .salt = 7, .position = block_size};
constexpr Extent extent{.offset = 1, .length = 2, .chunk = chunk_id, .chunk_offset = 3, .open = true, .holes = 4};
constexpr Extent packed_extent{.length = 5, .chunk = chunk_id, .chunk_offset = 6, .packed = true};
constexpr PackPlace place{.chunk = chunk_id, .offset = 8};
constexpr Lock lock{
    .family = LockFamily::flock, .owner = 3, .mode = LockMode::exclusive, .begin = 4, .end = 5, .pid = 6};
constexpr Attributes attributes{.inode = inode,
                                .kind = InodeKind::symlink,
                                .mode = 1,
                                .uid = 2,
                                .gid = 3,
                                .links = 4,
                                .size = 5,
                                .accessed = early,
                                .modified = late,
                                .changed = late + 1ns,
                                .allocated = 6,
                                .device = 7};

Metadata metadata() { return {.attributes = attributes, .target = "t", .copies = 1, .xattrs = {{"n", "v"}}}; }
StreamPart stream_part() { return {.first = 3, .changes = {{early, SetCopies{inode, 2}}}}; }
Principal principal() { return {.name = "p", .role = Role::admin, .key = key, .limits = {directory, true}}; }
Member member() { return {.id = NodeId{1}, .master = {.name = "m", .address = "h:1", .key = key}, .voter = true}; }
Globals globals() {
    return {.ticket_secret = secret,
            .principals = {principal()},
            .masters = {member().master},
            .roster_generation = 2,
            .founding = 3,
            .removed_masters = {"r"},
            .removed_master_keys = {key.control}};
}
DiskRecord disk_record() {
    return {.identity = {.id = disk, .server = "s", .host = "h", .rack = "r", .address = "h:2"},
            .key = secret,
            .standing = Standing::removed};
}

void list_state(Listing& listing) {
    const InodeView view{metadata(), wish, chunk_id, 2, directory, "n", place, true};
    const Outcome outcome{
        .error = Error{Errc::stale, "e"}, .obstacle = Obstacle{inode, Need::cut}, .inodes = {view}, .issued = 3};
    listing.add_row(globals_table, {}, globals());
    listing.add_row(counters_table, {}, {.last_inode = 1, .last_chunk = 2, .last_client = 3, .inodes = 4, .chunks = 5});
    listing.add_row(
        client_table, {client},
        {.key = secret, .label = "l", .ended = true, .streamed = 2, .log = place, .limits = {directory, true}});
    listing.add_row(revoked_table, {"k"}, principal());
    listing.add_row(granted_table, {client}, {{1, 2}});
    listing.add_row(confined_table, {directory, client});
    listing.add_row(batch_table, {client, raw(ChangeQueue::prompt)}, {.sequence = 2, .outcomes = {outcome}});
    listing.add_row(disk_table, {disk}, disk_record());
    const Hold hold{.client = client, .wish = wish, .cuts_confirmed = 4, .locks = {lock}};
    listing.add_row(
        inode_table, {inode},
        {metadata(), directory, "n", packed_extent, extent, true, 3, {hold}, {5, 6}, {7, 8}, {ClientId{0x13}}});
    listing.add_row(further_name_table, {inode, directory, "n"});
    listing.add_row(entry_table, {directory, "n"}, {inode, InodeKind::directory});
    listing.add_row(chunk_table, {chunk_id},
                    {.id = chunk_id,
                     .owner = inode,
                     .copies = 2,
                     .capacity = 3,
                     .fixed = true,
                     .version = 4,
                     .reserved = 5,
                     .replicas = {disk},
                     .primary = disk});
    listing.add_row(garbage_table, {chunk_id}, {inode, 1});
    listing.add_row(pack_table, {chunk_id}, {.writer = client, .length = 2, .live = 1});
    listing.add_row(skipped_table, {chunk_id}, ChunkId{0x20});
    listing.add_row(sparse_table, {chunk_id});
    listing.add_row(kept_table, {inode}, WallTime(Duration(7)));
    listing.add_row(extent_table, {inode, 3}, extent);
    listing.add_row(reference_table, {chunk_id, inode, 1});
    listing.add_row(replica_table, {disk, chunk_id});
    listing.add_row(miscopied_table, {chunk_id});
    listing.add_row(hold_table, {client, inode});
    listing.add_row(dead_table, {inode});
    listing.add_row(uncounted_table, {inode});
}

/// Takes one sample of each alternative, in order.
template <class Variant>
void list_alternatives(Listing& listing, std::string_view name, const std::vector<Variant>& samples) {
    EXPECT_EQ(samples.size(), std::variant_size_v<Variant>) << "every " << name << " needs a sample";
    for (const Variant& sample : samples) listing.add(fmt::format("{} {}", name, sample.index()), encode(sample));
}

void list_commands(Listing& listing) {
    list_alternatives<Change>(
        listing, "change",
        {Make{directory,
              "n",
              {.kind = InodeKind::symlink, .mode = 1, .uid = 2, .gid = 3, .target = "t", .device = 4, .umask = 5},
              wish,
              inode},
         AddName{inode, directory, "n"}, Remove{directory, "n", true},
         Rename{.from_directory = directory,
                .from_name = "f",
                .to_directory = inode,
                .to_name = "t",
                .replace = Replace::exchange},
         SetAttributes{inode,
                       {.mode = 1,
                        .uid = 2,
                        .gid = 3,
                        .size = 4,
                        .accessed = early,
                        .modified = late,
                        .xattr = XattrChange{XattrMode::replace, "n", "v", true},
                        .only_grow = true},
                       tail},
         Rewrite{attributes, place}, SetHold{inode, wish}, Touch{inode, late, tail, true, {{1, chunk_id, 3, 2}}},
         ConfirmCuts{inode, 1}, SetCopies{inode, 2}, SetLocks{inode, {lock}}, Claim{{directory}, 2},
         Release{{directory}}, SwitchPack{1, 2, 3}});
    list_alternatives<Command>(listing, "command",
                               {Found{globals()},
                                BeginClient{secret, "l", {directory, true}},
                                EndClient{client},
                                ReleaseClient{client, 1},
                                ApplyChanges{client, 1, stream_part().changes, ChangeQueue::prompt},
                                AddExtent{client, inode, 1, 2, 3},
                                SealExtent{inode, chunk_id, length},
                                SettleSize{chunk_id, 1, length},
                                ReserveVersion{chunk_id},
                                SetReplicas{chunk_id, 1, {disk}, disk},
                                CollectChunks{{chunk_id}},
                                TidyInodes{{inode}},
                                PutDisk{disk_record()},
                                ForgetDisk{disk},
                                SetStanding{{disk}, Standing::draining},
                                RemoveMaster{"m"},
                                AddNode{.name = "m", .is_master = true, .address = "h:1", .key = key},
                                ApplyAhead{client, stream_part(), place},
                                ReplayLog{{client, stream_part(), place}},
                                SkipChunkIds{chunk_id},
                                AddLooseChunk{inode, 2, 3, true},
                                Unpack{chunk_id, packed_extent},
                                Repack{chunk_id, 1, {{inode, packed_extent}}},
                                AddKey{"k", Role::admin, key, "/d", true},
                                RevokeKey{key},
                                RemoveServer{"s"}});
}

void list_pack(Listing& listing) {
    const std::string log = encode_stored(stream_part());
    const std::string frame = encode(PackFrame{4, static_cast<std::uint32_t>(log.size())}) + "data" + log;
    listing.add("a frame of a pack", frame);
    const LoggedFrame parsed = parse_frame(frame + "the next").value();
    EXPECT_EQ(parsed.size, frame.size());
    EXPECT_EQ(encode_stored(parsed.part), log);
}

void list_raft_storage(Listing& listing) {
    const Entry entry{.term = 3, .kind = EntryKind::membership, .data = "d"};
    const MasterStamp stamp{.cluster = cluster,
                            .name = "m",
                            .id = NodeId{2},
                            .principals = {principal()},
                            .founders = {member()},
                            .second_space = true,
                            .journal = journal_start,
                            .hard_state = {4, NodeId{5}},
                            .first_index = 1,
                            .entries = {entry}};
    listing.add_row(master_stamp_table, {}, stamp);
    listing.add("the data of a membership entry", encode_members({member()}));

    sim::Solo solo;
    solo.run(Journal::create(solo.env(), solo.disk(), journal_start.size)).value();
    {
        const auto store = solo.run(solo.disk().open_store(Opening::create)).value();
        Transaction changes(*store);
        changes.put(master_stamp_table, {}, stamp);
        solo.run(store->write(changes.finish())).value();
        solo.run(store->flush()).value();
    }
    const auto storage = solo.run(RaftStorage::open(solo.env(), solo.disk(), cluster)).value();
    storage->save({6, NodeId{7}});
    solo.run(storage->journal().sync(storage->append(2, {entry}))).value();
    listing.add("a journal batch with a vote and an entry",
                text_of(solo.disk().image("journal").read(journal_start.position, block_size).span()).substr(0, 96));
    solo.run(storage->apply(Transaction(storage->store(), storage->state_space()), Membership{{member()}, 8})).value();
    listing.add_rows("a row of Raft's", solo, storage->store(), keys_under(storage->state_space()));
}

chunk::ReplicaState replica_state() {
    const chunk::Mutation mutation{.sequence = 4,
                                   .offset = 5,
                                   .size = 6,
                                   .checksum = 7,
                                   .time = early,
                                   .client = client,
                                   .stamp = {.lane = 1, .number = 3, .confirmed = 2},
                                   .hole = chunk::Span{.offset = 8, .size = 1}};
    chunk::ReplicaState state{
        .version = 9,
        .born = 2,
        .committed = 3,
        .complete_at = 1,
        .modified = late,
        .content = {.length = 5, .sealed = true, .sums = {6}, .last_block = Buffer::copy_of(bytes_of("l"))},
        .pending = {{mutation, {8}, Buffer::copy_of(bytes_of("b"))}}};
    state.lanes.record(client, mutation.stamp, {.sequence = 1, .offset = 2});
    return state;
}

void list_chunk_records(Listing& listing) {
    using namespace chunk;
    list_alternatives<decltype(JournalRecord::event)>(listing, "replica event",
                                                      {Installed{replica_state()}, Dropped{}, Fenced{1}, Committed{2},
                                                       Logged{3, replica_state().pending.front().mutation, {8}}});
    listing.add("a disk's journal record", encode_stored(JournalRecord{chunk_id, Dropped{}}));
    listing.add("a block's sum", encode(block_sum(chunk_id, 3, Buffer::zeros(block_size).span())));
    listing.text += fmt::format("a chunk file: {}/{}\n", ChunkFile::folder, ChunkFile::name_of(chunk_id, 10));

    sim::Solo solo;
    solo.run(Journal::create(solo.env(), solo.disk(), journal_start.size)).value();
    WatchedDisk watched(solo.loop(), solo.disk());
    const auto store = solo.run(solo.disk().open_store(Opening::create)).value();
    const auto journal = solo.run(Journal::open(solo.env(), watched, journal_start)).value().journal;
    DiskContext context{solo.env(), {}, watched, *journal};
    Catalog catalog(context, *store, {cluster, disk, journal_start});
    solo.run(catalog.install(chunk_id, {.version = 2, .born = 1, .content = {.length = block_size, .sums = {6}}}))
        .value();
    solo.run(catalog.set_founding(3)).value();
    solo.run(catalog.checkpoint([](ClientId) { return false; })).value();
    listing.add_rows("a row of a disk's", solo, *store, {"", "\xff"});
}

TEST(StoredFormats, HaveNotChanged) {
    Listing listing;
    for (const auto list : {list_state, list_commands, list_pack, list_raft_storage, list_chunk_records}) list(listing);
    if (std::getenv("GABION_WRITE_FORMATS") != nullptr) std::ofstream(GABION_STORED_FORMATS) << listing.text;
    std::ifstream file(GABION_STORED_FORMATS);
    EXPECT_EQ(listing.text, std::string(std::istreambuf_iterator<char>(file), {}));
}

}  // namespace
}  // namespace gabion
