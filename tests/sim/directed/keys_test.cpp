// Which keys masters and disks admit, for which requests, and until when.
#include <gmock/gmock.h>

#include "tests/sim/directed/keys_fixture.h"

namespace gabion::sim {
namespace {

using testing::HasSubstr;

/// A request of any method, with no body. Only a server that lets it through finds that out.
struct Blank {
    static inline Method method{};
    using Reply = Done;
    GABION_NO_FIELDS
};

using enum Method;

// Who may ask what, stated apart from the servers' own lists.
Methods for_everybody() { return {hello, get_status}; }
Methods for_reports() { return {list_clients, get_history}; }
Methods for_admins() {
    return {add_node, change_node, ok_to_stop, check_inode, find_orphans, add_key, list_keys, revoke_key};
}
Methods for_masters() { return {introduce, raft, read_checkpoint}; }
Methods for_disks() { return {register_disk, heartbeat}; }
Methods with_tickets() { return {Method::read, mutate}; }
Methods between_disks() { return {replicate, commit, fetch_state, fetch_blocks, fetch_mutation}; }
/// They are taken only over a connection that the receiver has made to a master.
Methods from_masters() {
    return {recall, invalidate, fence, pull, suspend, activate, seal, verify, peek, Method::fill};
}

Methods all_methods() {
    Methods all;
    for (int number = 0; number <= std::to_underlying(last_value(Method{})); ++number)
        all.insert(static_cast<Method>(number));
    return all;
}

class Admission : public KeyedCluster {
protected:
    /// The methods that get past the server's check of the key. Connections are kept from call to call.
    Methods served(Process& caller, const Node& server) {
        const Plane plane = server.is_master() ? Plane::control : Plane::data;
        ChannelPool*& pool = pools_[{&caller, plane}];
        if (pool == nullptr) pool = &caller.keep(std::make_unique<ChannelPool>(caller.env(), plane));
        const PublicKey& key = server.process.key();
        Methods methods;
        for (const Method method : all_methods()) {
            Blank::method = method;
            const auto channel = pool->to({server.address(), server.is_master() ? key.control : key.data});
            const auto code = error_of(world_.run(caller, channel->call(Blank{}, caller.loop().after(5s))));
            EXPECT_NE(code, Errc::unavailable) << server.process.name();
            if (code != Errc::permission_denied && code != Errc::unsupported) methods.insert(method);
        }
        return methods;
    }

    void expect_served(Process& caller, const Methods& by_masters, const Methods& by_disks) {
        for (const Node* server : cluster().nodes()) {
            if (!server->process.alive()) continue;
            EXPECT_EQ(served(caller, *server), server->is_master() ? by_masters : by_disks)
                << caller.name() << " at " << server->process.name();
        }
    }

    Process& with_key_of(const Node& node) { return world_.add_process("as " + node.server, node.process.key()); }

private:
    std::map<std::pair<Process*, Plane>, ChannelPool*> pools_;
};

TEST_F(Admission, EachRoleIsServedItsOwnMethodsAndNoOthers) {
    ASSERT_EQ(for_everybody() + for_clients() + for_reports() + for_admins() + for_masters() + for_disks() +
                  with_tickets() + between_disks() + from_masters(),
              all_methods())
        << "say above who may use the new method";
    expect_served(world_.add_process("unknown"), {}, {});
    expect_served(process(0), for_everybody() + for_clients(), with_tickets());
    expect_served(admit("limited", "/home/own", true), for_everybody() + for_clients(), with_tickets());
    expect_served(cluster().admin(), for_everybody() + for_clients() + for_admins() + for_reports(), with_tickets());
    expect_served(with_key_of(node("chunk1")), for_everybody() + for_disks(), with_tickets() + between_disks());
    expect_served(with_key_of(node("master1")), for_everybody() + for_masters() + for_reports(), {});
}

TEST_F(Admission, AKeyWorksEverywhereOnceAddedAndNowhereOnceRevoked) {
    for (const char* name : {"first", "second", "third"}) {
        Process& holder = admit(name, "/", false);
        expect_served(holder, for_everybody() + for_clients(), with_tickets());
        revoke(holder);
        expect_served(holder, {}, {});
        expect_served(world_.add_process(fmt::format("{} again", name), holder.key()), {}, {});
    }
}

TEST_F(Admission, MastersThatRestartKnowTheKeysBeforeOneOfThemLeads) {
    Process& added = admit("added", "/", false);
    revoke(process(1));
    const Nodes masters = cluster().masters();
    crash(masters);
    restart({masters.front()});
    world_.run_for(1s);
    // With no leader, the other methods are refused for that reason, and not for the key.
    EXPECT_EQ(served(added, *masters.front()), for_everybody() + for_clients());
    EXPECT_EQ(served(process(1), *masters.front()), Methods());
}

TEST_F(Admission, ARevokedKeyIsNeverAdmittedAgainButItsNameIsFree) {
    Process& holder = admit("laptop", "/", false);
    EXPECT_FALSE(must(administer(AddKey{"laptop", Role::client, holder.key()})));
    EXPECT_EQ(error_of(administer(AddKey{"laptop", Role::admin, holder.key()})), Errc::exists);
    EXPECT_EQ(error_of(administer(AddKey{"laptop", Role::client, holder.key(), "/home"})), Errc::exists);
    EXPECT_EQ(error_of(administer(AddKey{"laptop", Role::client, world_.make_key()})), Errc::exists);
    revoke(holder);
    EXPECT_EQ(error_of(administer(AddKey{"other", Role::client, holder.key()})), Errc::not_permitted);
    EXPECT_EQ(error_of(administer(AddNode{"other", false, "", holder.key()})), Errc::not_permitted);

    Process& successor = admit("laptop", "/", false);
    EXPECT_FALSE(must(administer(RevokeKey{holder.key()})));
    expect_served(successor, for_everybody() + for_clients(), with_tickets());
}

TEST_F(Admission, AKeyNeedsAPlainDirectoryAndARoleThatFits) {
    run(0, core(0).make(home_, "link", {.kind = InodeKind::symlink, .target = "own"}, never));
    run(0, core(0).sync(never));
    world_.run_for(1s);
    const auto refusal = [&](Role role, const std::string& directory, const std::string& name = "name") {
        return error_of(administer(AddKey{name, role, world_.make_key(), directory}));
    };
    EXPECT_EQ(refusal(Role::client, "/missing"), Errc::not_found);
    EXPECT_EQ(refusal(Role::client, "/home/link"), Errc::not_directory);
    EXPECT_EQ(refusal(Role::client, "/home/own/small"), Errc::not_directory);
    EXPECT_EQ(refusal(Role::client, "/home/own/.."), Errc::invalid_argument);
    EXPECT_EQ(refusal(Role::client, "/", "two words"), Errc::invalid_argument);
    EXPECT_EQ(refusal(Role::admin, "/home"), Errc::invalid_argument);
    EXPECT_EQ(refusal(Role::server, "/"), Errc::invalid_argument);
}

TEST_F(Admission, AnAdminsKeyCanBeReplacedButTheLastStays) {
    const RevokeKey first{cluster().admin().key()};
    EXPECT_THAT(administer(first).error().message, HasSubstr("last admin"));
    EXPECT_THAT(administer(RevokeKey{node("chunk1").process.key()}).error().message, HasSubstr("node remove"));
    Process& second = world_.add_process("second");
    must(administer(AddKey{"second", Role::admin, second.key()}));
    EXPECT_TRUE(must(ask_as(second, first)));
    EXPECT_EQ(error_of(administer(ListKeys{})), Errc::permission_denied);
    EXPECT_EQ(error_of(ask_as(second, RevokeKey{second.key()})), Errc::invalid_argument);
}

TEST_F(Admission, ARemovedChunkServersKeyEndsAndThatOfOneDiskDoesNot) {
    const Nodes spare = cluster().new_chunk_server();
    must(world_.run(cluster().admin(), sim::admit(cluster(), spare)));
    must(world_.run(cluster().admin(), cluster().await_health(2min, "chunk4")));
    Process& thief = with_key_of(*spare.front());
    SimCluster::take_away(*spare.front());
    await_status([](const ClusterStatus& now) { return std::ranges::count(now.disks, true, &DiskStatus::up) == 3; });

    must(administer(ChangeNode{spare.front()->address(), NodeAction::remove}));
    expect_served(thief, for_everybody() + for_disks(), with_tickets() + between_disks());
    must(administer(ChangeNode{"chunk4", NodeAction::remove}));
    expect_served(thief, {}, {});
}

TEST_F(Admission, RemovingAChunkServerFailsWhileADiskOfAnotherNameHasItsKey) {
    const Nodes spare = cluster().new_chunk_server();
    must(world_.run(cluster().admin(), sim::admit(cluster(), spare)));
    must(world_.run(cluster().admin(), cluster().await_health(2min, "chunk4")));
    must(ask_as(with_key_of(*spare.front()), RegisterDisk{{DiskId{7}, "other", "host9", "", "host9:1"}, 1}));
    SimCluster::take_away(*spare.front());
    await_status([](const ClusterStatus& now) { return std::ranges::count(now.disks, true, &DiskStatus::up) == 3; });

    EXPECT_EQ(error_of(administer(ChangeNode{"chunk4", NodeAction::remove})), Errc::not_empty);
    must(administer(ChangeNode{"other", NodeAction::remove}));
    expect_served(with_key_of(*spare.front()), {}, {});
}

TEST_F(Admission, ARemovedMastersKeyEndsThoughTheSettingsListIt) {
    Node& removed = node(leader().server == "master1" ? "master2" : "master1");
    must(administer(ChangeNode{removed.server, NodeAction::remove}));
    SimCluster::take_away(removed);
    world_.run_for(1s);
    expect_served(with_key_of(removed), {}, {});
}

class Revocation : public KeyedCluster {
protected:
    void SetUp() override {
        KeyedCluster::SetUp();
        holder_ = &admit("holder", "/home/own", false);
        client_ = &speak_as(*holder_);
        file_ = make("log", InodeKind::file, own_);
        world_.run_for(1s);
        place_ = client_->open_chunk(file_);
        must(client_->append(primary_of(place_), place_, 0, "a"));
        ASSERT_FALSE(client_->change(SetLocks{file_, {{.mode = LockMode::exclusive}}}).error);
    }

    void expect_lock_and_file_free() {
        client::Handle& handle = open(1, file_, Access::append);
        run(1, handle.lock({.mode = LockMode::exclusive}, client::Blocking::yes, process(1).loop().after(5s)));
        EXPECT_EQ(append(1, handle, "c"), 1);
    }

    Process* holder_ = nullptr;
    RawClient* client_ = nullptr;
    InodeId file_{};
    ChunkPlace place_;
};

TEST_F(Revocation, EndsTicketsAndFreesHoldsAndLocks) {
    const Duration began = world_.now();
    revoke(*holder_);
    EXPECT_LT(world_.now() - began, cluster().shape().tuning.client_lease);
    for (const Node* disk : cluster().disks())
        EXPECT_EQ(error_of(client_->read(*disk, place_)), Errc::permission_denied);
    EXPECT_EQ(error_of(client_->append(primary_of(place_), place_, 1, "b")), Errc::permission_denied);
    EXPECT_THAT(client_->ask(RenewLease{}).error().message, HasSubstr("revoked"));
    expect_lock_and_file_free();
}

TEST_F(Revocation, HoldsAtADiskThatCannotHearOfIt) {
    Node& primary = primary_of(place_);
    partition({&primary}, cluster().masters());
    revoke(*holder_);
    EXPECT_FALSE(client_->read(primary, place_));
    EXPECT_FALSE(client_->append(primary, place_, 1, "b"));
    expect_lock_and_file_free();
}

TEST_F(Revocation, HoldsWhenTheLeaderDiesAsItIsLogged) {
    Node& old = leader();
    const auto revoking = [&]() -> Task<> {
        std::ignore = co_await ask_masters(cluster(), cluster().admin(), RevokeKey{holder_->key()});
    };
    cluster().admin().spawn(revoking());
    while (client_->ask(old, RenewLease{})) {
    }
    crash({&old});
    const Duration logged = world_.now();
    while (world_.now() < logged + cluster().shape().tuning.client_lease) {
        EXPECT_FALSE(client_->ask(GetInode{.inode = own_}));
        EXPECT_FALSE(client_->ask(BeginLease{}));
        world_.run_for(100ms);
    }
    EXPECT_EQ(error_of(client_->read(primary_of(place_), place_)), Errc::permission_denied);
    expect_lock_and_file_free();
}

TEST_F(Revocation, KeepsWhatWasAcknowledgedAndFailsEveryCallThatWaits) {
    Process& holder = admit("program", "/home/own", false);
    client::Core& program = connect(holder);
    client::Handle& log = holder.keep(must(world_.run(holder, program.open(file_, Access::append, never))));
    client::Handle& large = holder.keep(must(world_.run(holder, program.open(inside_.large, Access::write, never))));
    const InodeId closed = must(world_.run(holder, put_as(program, own_, "closed", "kept")));

    std::vector<Error> errors;
    const auto note = [&](auto task) -> Task<> {
        const auto result = co_await task;
        errors.push_back(result ? Error{} : result.error());
    };
    const auto write_on = [&]() -> Task<Result<>> {
        for (;;) CO_TRY(co_await large.write(0, Buffer::zeros(40 * KiB), never));
    };
    holder.spawn(note(log.follow(1, 1, never)));
    holder.spawn(note(log.lock({.mode = LockMode::shared}, client::Blocking::yes, never)));
    holder.spawn(note(write_on()));
    revoke(holder);
    holder.spawn(note(log.append(buffer_of("b"), never)));
    holder.spawn(note(program.make(own_, "late", {}, never)));
    EXPECT_TRUE(world_.run_until([&] { return errors.size() == 5; }, cluster().shape().tuning.client_lease));
    for (const Error& error : errors) EXPECT_THAT(error.message, testing::ContainsRegex("revoked|refuse this key"));
    world_.run_for(cluster().shape().tuning.client_lease);
    EXPECT_EQ(error_of(world_.run(holder, program.stat(own_, never))), Errc::permission_denied);
    EXPECT_EQ(must(read(closed)), "kept");
    EXPECT_EQ(must(read(file_)), "a");
}

}  // namespace
}  // namespace gabion::sim
