// What read-only keys, and those that are limited to a directory, get from masters and disks.
#include <gmock/gmock.h>

#include "common/base/checksum.h"
#include "common/wire/report_messages.h"
#include "tests/sim/directed/keys_fixture.h"

namespace gabion::sim {
namespace {

using testing::HasSubstr;
using enum Method;

class ReadOnlyKey : public KeyedCluster {};

TEST_F(ReadOnlyKey, ChangesNothingByAnyKindOfChange) {
    RawClient& reader = speak_as(admit("reader", "/", true));
    reader.hold(inside_.large, {HoldMode::read, true});
    const std::string before = survey(root_inode);
    for (const Change& change : every_change(inside_, inside_)) {
        const bool is_harmless = std::holds_alternative<Release>(change);
        EXPECT_EQ(code_of(reader.change(change)), is_harmless ? std::nullopt : std::optional(Errc::read_only))
            << change.index();
        if (may_be_streamed(change)) EXPECT_EQ(reader.stream(change), Errc::read_only) << change.index();
    }
    for (const Need need : {Need::write, Need::cut, Need::unpack})
        EXPECT_EQ(error_of(reader.ask(MakeWay{.obstacle = {inside_.small, need}})), Errc::read_only);
    for (const Intent intent : {Intent::write, Intent::append})
        EXPECT_FALSE(reader.ask(MapRange{.inode = inside_.large, .intent = intent}));
    EXPECT_EQ(survey(root_inode), before);
    EXPECT_EQ(code_of(reader.change(SetLocks{inside_.large, {{.mode = LockMode::shared}}})), std::nullopt);
}

TEST_F(ReadOnlyKey, GetsTicketsOnlyForReading) {
    RawClient& reader = speak_as(admit("reader", "/", true));
    const InodeId log = make("log");
    world_.run_for(1s);
    const ChunkPlace open = raw().open_chunk(log);
    must(raw().append(primary_of(open), open, 0, "a"));
    EXPECT_EQ(error_of(reader.ask(LocateChunk{.chunk = open.ticket.chunk, .write = true})), Errc::read_only);
    const ChunkPlace place = must(reader.ask(LocateChunk{.chunk = open.ticket.chunk}));
    EXPECT_EQ(must(reader.read(primary_of(place), place)), "a");
    EXPECT_EQ(error_of(reader.append(primary_of(place), place, 0, "b")), Errc::permission_denied);
    EXPECT_EQ(error_of(reader.append(primary_of(open), open, 1, "b")), Errc::permission_denied);
}

class DirectoryKey : public KeyedCluster {
protected:
    void SetUp() override {
        KeyedCluster::SetUp();
        holder_ = &admit("tenant", "/home/own", false);
        tenant_ = &speak_as(*holder_);
    }

    void move(InodeId from, const std::string& name, InodeId to) {
        run(1, core(1).rename({from, name}, {to, "moved"}, Replace::refused, never));
        run(1, core(1).sync(never));
        world_.run_for(1s);
    }

    ChunkId chunk_of(InodeId file) { return must(administer(LocateFile{.inode = file})).extents.at(0).extent.chunk; }
    InodeView view_of(InodeId inode) { return must(tenant_->ask(GetInode{.inode = inode})).inode.value(); }

    Result<Receipt> write_to(const ChunkPlace& place, std::uint64_t number, std::uint64_t offset,
                             std::string_view bytes) {
        return tenant_->ask(
            primary_of(place),
            Mutate{place.ticket, place.version, {.number = number}, offset, crc32c(bytes_of(bytes)), buffer_of(bytes)});
    }

    Process* holder_ = nullptr;
    RawClient* tenant_ = nullptr;
};

TEST_F(DirectoryKey, GetsForWhatIsOutsideTheAnswerForWhatDoesNotExist) {
    const auto answer = [&](auto request) {
        const auto reply = tenant_->ask(request);
        return reply ? encode(*reply) : encode(reply.error());
    };
    using Question = std::function<std::string(InodeId)>;
    const std::map<Method, Question> questions{
        {locate_file, [&](InodeId id) { return answer(LocateFile{.inode = id}); }},
        {find_lock, [&](InodeId id) { return answer(FindLock{.inode = id}); }},
        {make_way, [&](InodeId id) { return answer(MakeWay{.obstacle = {id, Need::unpack}}); }},
        {get_inode, [&](InodeId id) { return answer(GetInode{.inode = id}) + answer(GetInode{{}, id, "small"}); }},
        {list_directory, [&](InodeId id) { return answer(ListDirectory{.directory = id, .after_name = "a"}); }},
        {map_range, [&](InodeId id) { return answer(MapRange{.inode = id}); }},
        {await_growth, [&](InodeId id) { return answer(AwaitGrowth{.inode = id}); }}};
    const Methods naming_no_inode{get_usage, begin_lease, renew_lease, end_lease, renew_cache};
    Methods covered = naming_no_inode + Methods{apply_changes, apply_ahead, locate_chunk};
    for (const auto& [method, question] : questions) {
        covered.insert(method);
        const std::string missing = question(InodeId{1U << 30U});
        for (const InodeId id : {root_inode, home_, outside_.directory, outside_.small, outside_.large})
            EXPECT_EQ(question(id), missing) << int{std::to_underlying(method)} << " on " << gabion::raw(id);
    }
    EXPECT_EQ(covered, for_clients()) << "ask the new method about what is outside";
    EXPECT_EQ(reached("file unpacked"), 0);

    const ListDirectory listing{.directory = own_, .also = {outside_.directory, home_}};
    EXPECT_EQ(must(tenant_->ask(listing)).listings.size(), 1);
    EXPECT_THAT(answer(listing) + answer(GetInode{.inode = own_}) + answer(GetStatus{}), Not(HasSubstr("own")));
    EXPECT_EQ(view_of(own_).parent, own_);
    EXPECT_FALSE(tenant_->ask(GetInode{.inode = own_, .name = ".."}));
}

TEST_F(DirectoryKey, ChangesNothingOutsideByAnyKindOfChange) {
    const std::string before = survey(root_inode);
    const std::uint64_t invalidations = reached("cache invalidated");
    const Tree parent{home_, home_, home_};
    for (const Tree& target : {outside_, parent}) {
        for (const Change& change : every_change(target, inside_)) {
            const bool is_own = std::holds_alternative<Release>(change) || std::holds_alternative<SwitchPack>(change);
            EXPECT_EQ(code_of(tenant_->change(change)), is_own ? std::nullopt : std::optional(Errc::not_found))
                << change.index();
            if (may_be_streamed(change)) EXPECT_EQ(tenant_->stream(change), Errc::not_found) << change.index();
        }
    }
    EXPECT_EQ(code_of(tenant_->change(Rename{home_, "own", own_, "self"})), Errc::not_found);
    EXPECT_EQ(reached("cache invalidated"), invalidations);
    EXPECT_EQ(survey(root_inode), before);
}

TEST_F(DirectoryKey, ChangesNothingOutsideThroughTheLogInItsPack) {
    const std::string before = survey(outside_.directory);
    const ChunkId pack{tenant_->change(SwitchPack{.copies = 3}).issued};
    ASSERT_FALSE(tenant_->change(Claim{{own_}}).error);
    StreamPart part{.first = 1};
    for (const Change& change : every_change(outside_, inside_)) {
        if (may_be_streamed(change)) part.changes.push_back({{}, change});
    }
    const PackPlace secret = must(raw().ask(GetInode{.inode = outside_.small})).inode.value().packed.value();
    part.changes.push_back({{}, Rewrite{{.inode = inside_.small, .size = 1}, secret}});
    part.changes.push_back({{}, Make{own_, "stolen number", {}, {}, freed_}});
    part.changes.push_back({{}, Make{own_, "replayed"}});
    const std::string log = encode_stored(part);
    const ChunkPlace place = must(tenant_->ask(LocateChunk{.chunk = pack, .write = true}));
    must(write_to(place, 0, 0, encode(PackFrame{0, static_cast<std::uint32_t>(log.size())}) + log));

    revoke(*holder_);
    run(1, core(1).lookup(own_, "replayed", never));
    EXPECT_EQ(error_of(attempt(1, core(1).lookup(own_, "stolen number", never))), Errc::not_found);
    EXPECT_EQ(must(read(inside_.small)), small_text(inside_));
    EXPECT_EQ(survey(outside_.directory), before);
}

TEST_F(DirectoryKey, UsesOnlyItsOwnInodeNumbersAndEachOnce) {
    const InodeId promised{raw().change(Claim{.inodes = 4}).issued};
    const InodeId own{tenant_->change(Claim{.inodes = 4}).issued};
    for (const InodeId id : {promised, freed_})
        EXPECT_EQ(code_of(tenant_->change(Make{own_, "new", {}, {}, id})), Errc::invalid_argument);
    EXPECT_EQ(code_of(tenant_->change(Make{own_, "new", {}, {}, own})), std::nullopt);
    EXPECT_EQ(code_of(tenant_->change(Remove{own_, "new"})), std::nullopt);
    EXPECT_EQ(code_of(tenant_->change(Make{own_, "new", {}, {}, own})), Errc::invalid_argument);
}

TEST_F(DirectoryKey, CannotSpeakForAnotherClientOrRepeatItsBatch) {
    const ClientId other = must(raw().ask(RenewLease{})).client;
    ASSERT_FALSE(raw().change(Make{outside_.directory, "private"}).error);
    EXPECT_EQ(error_of(ask_as(*holder_, ApplyChanges{other, 1})), Errc::permission_denied);
    EXPECT_EQ(error_of(ask_as(*holder_, ApplyAhead{other, {1}})), Errc::permission_denied);
    EXPECT_EQ(error_of(ask_as(*holder_, GetInode{other, root_inode})), Errc::permission_denied);
    EXPECT_EQ(error_of(ask_as(*holder_, LocateChunk{other, chunk_of(outside_.large)})), Errc::permission_denied);
    EXPECT_EQ(error_of(ask_as(*holder_, EndLease{other})), Errc::permission_denied);
    raw().change(SwitchPack{.copies = 3});
    EXPECT_EQ(must(ask_as(*holder_, BeginLease{.predecessor = other})).limits.root, own_);
}

TEST_F(DirectoryKey, GetsTicketsOnlyForTheBytesOfItsOwnFiles) {
    const ChunkId pack = chunk_of(inside_.small);
    ASSERT_EQ(chunk_of(outside_.small), pack);
    for (const bool write : {false, true}) {
        for (const LocateChunk& request :
             {LocateChunk{.chunk = chunk_of(outside_.large), .write = write},
              LocateChunk{.chunk = chunk_of(outside_.large), .write = write, .files = {inside_.large}},
              LocateChunk{.chunk = pack, .write = write},
              LocateChunk{.chunk = pack, .write = write, .files = {outside_.small, inside_.small}}})
            EXPECT_EQ(error_of(tenant_->ask(request)), Errc::not_found);
    }
    EXPECT_FALSE(tenant_->ask(LocateChunk{.chunk = pack, .write = true, .files = {inside_.small}}));

    const ChunkPlace place = must(tenant_->ask(LocateChunk{.chunk = pack, .files = {inside_.small, outside_.small}}));
    EXPECT_TRUE(place.further.empty());
    const auto read_at = [&](std::uint64_t offset, std::uint64_t size) {
        return tenant_->ask(primary_of(place), ReadChunk{place.ticket, place.version, offset, size});
    };
    const std::string text = small_text(inside_);
    const std::uint64_t begin = view_of(inside_.small).packed.value().offset;
    EXPECT_EQ(string_of(must(read_at(begin, text.size())).payload), text);
    EXPECT_EQ(error_of(read_at(begin, text.size() + 1)), Errc::permission_denied);
    EXPECT_EQ(error_of(read_at(begin - 1, 1)), Errc::permission_denied);
    world_.run_for(ticket_life({own_}) + 1s);
    EXPECT_EQ(error_of(read_at(begin, 1)), Errc::stale);
}

TEST_F(DirectoryKey, CannotChangeBytesThatItHasPacked) {
    const ChunkId pack{tenant_->change(SwitchPack{.copies = 3}).issued};
    const ChunkPlace place = must(tenant_->ask(LocateChunk{.chunk = pack, .write = true}));
    must(write_to(place, 0, 0, "harmless"));
    EXPECT_EQ(must(write_to(place, 0, 0, "harmless")).verdict, Verdict::landed);
    EXPECT_EQ(error_of(write_to(place, 1, 4, "ful!")), Errc::permission_denied);
    const Mutate erasure{
        .ticket = place.ticket, .version = place.version, .stamp = {.number = 1}, .offset = 0, .erase = 4};
    EXPECT_EQ(error_of(tenant_->ask(primary_of(place), erasure)), Errc::permission_denied);
    EXPECT_EQ(must(tenant_->read(primary_of(place), place)), "harmless");
}

TEST_F(DirectoryKey, SeesAHardLinkedFileWithoutItsNameOutside) {
    run(1, core(1).link(outside_.large, {own_, "shared"}, never));
    const InodeView linked = must(tenant_->ask(GetInode{.inode = own_, .name = "shared"})).inode.value();
    EXPECT_TRUE(tenant_->ask(LocateChunk{.chunk = chunk_of(outside_.large)}));
    const InodeView unlinked = tenant_->change(Remove{own_, "shared"}).inodes.at(0);
    for (const InodeView& view : {linked, unlinked}) {
        EXPECT_EQ(view.id(), outside_.large);
        EXPECT_EQ(view.parent, InodeId{});
        EXPECT_EQ(view.name, "");
    }
    EXPECT_EQ(error_of(tenant_->ask(GetInode{.inode = outside_.large})), Errc::not_found);
    EXPECT_EQ(error_of(tenant_->ask(LocateChunk{.chunk = chunk_of(outside_.large)})), Errc::not_found);
}

TEST_F(DirectoryKey, KeepsAFileThatLeavesWhileOpenOnlyAsItWasOpenedAndUntilItIsClosed) {
    const InodeId file = inside_.large;
    const LocateChunk locate{.chunk = chunk_of(file)};
    tenant_->hold(file, {HoldMode::read});
    move(own_, "large", outside_.directory);
    for (const bool is_unlinked : {false, true}) {
        if (is_unlinked) run(1, core(1).unlink(outside_.directory, "moved", never));
        EXPECT_EQ(view_of(file).name, "");
        EXPECT_TRUE(tenant_->ask(MapRange{.inode = file}));
        EXPECT_TRUE(tenant_->ask(locate));
        for (const Change& change : std::vector<Change>{SetHold{file, {HoldMode::write}}, AddName{file, own_, "back"},
                                                        SetAttributes{file, {.size = 0}}, SetCopies{file, 1}})
            EXPECT_EQ(code_of(tenant_->change(change)), Errc::not_found) << change.index();
    }
    raw().hold(file, {HoldMode::read});
    tenant_->hold(file, {});
    EXPECT_EQ(code_of(tenant_->change(SetHold{file, {HoldMode::read}})), Errc::not_found);
    EXPECT_EQ(error_of(tenant_->ask(locate)), Errc::not_found);
}

TEST_F(DirectoryKey, StillReadsAnOpenFileThatIsDeletedWhileItIsStoppedButNoneDeletedOutside) {
    client::Core& program = connect(*holder_);
    must(world_.run(*holder_, program.lookup(own_, "small", never)));
    const auto handle = must(world_.run(*holder_, program.open(inside_.small, Access::read, never)));
    holder_->pause();
    for (const InodeId directory : {own_, outside_.directory}) run(1, core(1).unlink(directory, "small", never));
    move(home_, "other", own_);
    holder_->resume();
    EXPECT_EQ(string_of(must(world_.run(*holder_, handle->read(0, KiB, never)))), small_text(inside_));
    EXPECT_EQ(code_of(tenant_->change(SetHold{outside_.small, {HoldMode::read}})), Errc::not_found);
    raw().hold(outside_.small, {HoldMode::read});
}

TEST_F(DirectoryKey, RecallsADeletedFileThatItHasOpenButALaterClientCannotOpenIt) {
    client::Core& program = connect(*holder_);
    must(world_.run(*holder_, program.lookup(own_, "small", never)));
    const auto handle = must(world_.run(*holder_, program.open(inside_.small, Access::read, never)));
    holder_->pause();
    run(0, open(0, inside_.small, Access::write).write(0, buffer_of("IN"), never));
    run(0, core(0).unlink(own_, "small", never));
    holder_->resume();
    EXPECT_EQ(string_of(must(world_.run(*holder_, handle->read(0, 2, holder_->loop().after(5s))))), "IN");
    EXPECT_EQ(code_of(speak_as(*holder_).change(SetHold{inside_.small, {HoldMode::read}})), Errc::not_found);
}

TEST_F(DirectoryKey, LosesNoAcknowledgedFileAndKeepsNoDelegationInATreeThatLeaves) {
    client::Core& program = connect(*holder_);
    const auto make_directory = [&](InodeId parent, const char* name) {
        return must(world_.run(*holder_, program.make(parent, name, {.kind = InodeKind::directory}, never)))
            .attributes.inode;
    };
    for (const Replace replace : {Replace::refused, Replace::exchange}) {
        const InodeId deep = make_directory(make_directory(own_, "tree"), "deep");
        world_.run_for(1s);
        must(world_.run(*holder_, put_as(program, deep, "first", "a")));
        const InodeId last = must(world_.run(*holder_, put_as(program, deep, "last", "b")));
        const std::uint64_t recalls = reached("delegation recalled");
        const client::Location in{own_, "tree"};
        const client::Location out{outside_.directory, "tree"};
        run(1, replace == Replace::exchange ? core(1).rename(out, in, replace, never)
                                            : core(1).rename(in, out, replace, never));
        EXPECT_GT(reached("delegation recalled"), recalls);
        EXPECT_EQ(error_of(world_.run(*holder_, put_as(program, deep, "late", "c"))), Errc::not_found);
        EXPECT_EQ(must(read(last)), "b");
    }
    must(world_.run(*holder_, program.sync(never)));
    EXPECT_EQ(reached("client began a new lease"), 0);
}

TEST_F(DirectoryKey, IsToldNoNameInADirectoryThatHasLeft) {
    const InodeId deep = make("deep", InodeKind::directory, make("tree", InodeKind::directory, own_));
    world_.run_for(1s);
    std::vector<Doomed> told;
    const auto listen = [&](Incoming incoming) -> Task<> {
        for (const Doomed& item : must(incoming.take<Invalidate>()).doomed) told.push_back(item);
        incoming.answer(Result<std::vector<InodeId>>());
        co_return;
    };
    MasterLink& masters = holder_->keep(std::make_unique<MasterLink>(holder_->env(), cluster().settings(), listen));
    const auto ask = [&](auto request) { return must(world_.run(*holder_, masters.call(request, never))); };
    const ClientId id = ask(BeginLease{}).client;
    ASSERT_TRUE(ask(ListDirectory{id, deep}).listings.at(0).directory.delegated);
    ask(ApplyChanges{id, 1, {{{}, Release{{outside_.directory}}}, {{}, Rename{home_, "a", root_inode, "b"}}}});

    move(own_, "tree", outside_.directory);
    for (const InodeId directory : {deep, deep, outside_.directory, home_, root_inode})
        ASSERT_FALSE(raw().change(Make{directory, fmt::format("secret {}", world_.now().count())}).error);
    world_.run_for(1s);
    EXPECT_EQ(told, std::vector{(Doomed{.directory = deep, .whole = true})});
}

TEST_F(DirectoryKey, FollowsItsDirectoryAndEndsWithIt) {
    move(home_, "own", root_inode);
    make("own", InodeKind::directory, home_);
    client::Core& program = connect(*holder_);
    const auto resolve = [&](const char* path) {
        return world_.run(*holder_, program.resolve(path, client::LastLink::follow, never));
    };
    EXPECT_EQ(must(resolve("/../../small")).attributes.inode, inside_.small);
    const auto directory_of_key = [&] {
        const std::vector<KeyReport> keys = must(administer(ListKeys{}));
        return std::ranges::find(keys, "tenant", [](const KeyReport& key) { return key.principal.name; })->directory;
    };
    EXPECT_EQ(directory_of_key(), "/moved");

    for (const char* name : {"small", "large"}) run(1, core(1).unlink(own_, name, never));
    run(1, core(1).remove_directory(root_inode, "moved", never));
    world_.run_for(1s);
    EXPECT_EQ(error_of(resolve("/")), Errc::not_found);
    EXPECT_EQ(code_of(tenant_->change(Make{own_, "new"})), Errc::not_found);
    EXPECT_THAT(tenant_->ask(BeginLease{}).error().message, HasSubstr("has been deleted"));
    EXPECT_EQ(directory_of_key(), std::nullopt);
}

TEST_F(DirectoryKey, ReadsSmallFilesAmongOthersAsTheyAreRewrittenAndCompacted) {
    std::map<InodeId, std::string> files;
    std::vector<std::string> neighbours;
    const auto write_all = [&] {
        for (auto& [inode, bytes] : files) {
            // Only a file that its writer has cached stays in a pack.
            run(0, core(0).stat(inode, never));
            must(write(inode, 0, bytes = noise(300)));
            put(outside_.directory, neighbours.emplace_back(std::to_string(neighbours.size())), noise(KiB));
        }
        world_.run_for(1s);
    };
    for (int count = 0; count < 20; ++count) files[put(own_, std::to_string(count), "")];
    client::Core& program = connect(*holder_);
    const auto expect_files = [&] {
        must(world_.run(*holder_, program.list(own_, "", never)));
        for (const auto& [inode, bytes] : files) {
            ASSERT_TRUE(view_of(inode).packed);
            for (const Access access : {Access::read, Access::follow}) {
                const auto handle = must(world_.run(*holder_, program.open(inode, access, never)));
                EXPECT_TRUE(string_of(must(world_.run(*holder_, handle->read(0, KiB, never)))) == bytes);
            }
        }
    };
    for (int round = 0; round < 3; ++round) {
        write_all();
        expect_files();
    }
    const ChunkId pack = chunk_of(files.begin()->first);
    for (const std::string& name : neighbours) run(0, core(0).unlink(outside_.directory, name, never));
    world_.run_for(30s);
    EXPECT_NE(chunk_of(files.begin()->first), pack);
    expect_files();
    EXPECT_EQ(reached("read moved on from a replica"), 0);
}

}  // namespace
}  // namespace gabion::sim
