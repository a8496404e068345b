// Real disk servers in the simulator, under a master that does only what the test tells it to.
#include "chunkserver/disk_server.h"

#include <gtest/gtest.h>

#include <deque>

#include "chunkserver/disk/chunk_file.h"
#include "common/base/checksum.h"
#include "common/rpc/service.h"
#include "common/wire/client_messages.h"
#include "common/wire/disk_messages.h"
#include "tests/support/sim/world.h"
#include "tests/unit/platform/support.h"

namespace gabion {
namespace {

constexpr ClusterId cluster{1};
constexpr ClientId client{1};
constexpr ChunkId chunk_id{7};
constexpr KeyBytes secret{std::byte{1}};
constexpr std::uint64_t capacity = 256 * KiB;
constexpr Duration write_back_time = 12s;

std::string text(const Buffer& bytes) { return std::string(text_of(bytes.span())); }

/// One chunk on two disks, of which the first is its primary. The master's process is also the client.
/// After a power loss, a connection fails when it is next used, so what goes over one is tried again.
class TwoDisks {
public:
    struct Node {
        sim::Process& process;
        DiskSettings settings;
        Caller orders;
        DiskLoad load;
        std::uint64_t born = 1;

        [[nodiscard]] Endpoint endpoint() const { return {settings.address, process.key().data}; }
        sim::FileImage& file() { return process.disk().image("chunks/" + chunk::ChunkFile::name_of(chunk_id, born)); }
    };

    explicit TwoDisks(std::uint64_t seed = 1, std::uint64_t fixed_length = 0, std::uint64_t disk_capacity = 0)
        : world(seed) {
        serve_disks();
        for (const std::string name : {"one", "two"}) {
            const DiskSettings settings{.cluster = {cluster, {{"master", "master:1", master_.key()}}},
                                        .address = name + ":1",
                                        .capacity = disk_capacity,
                                        .tuning = {.journal_size = 512 * KiB, .direct_write_size = 16 * KiB}};
            Node& node = nodes.emplace_back(world.add_process(name), settings);
            roster_.principals.push_back({name, Role::server, node.process.key()});
            must(world.run(node.process, chunk::format(node.process.env(), node.process.disk(), settings)));
        }
        for (Node& node : nodes) start(node);
        for (Node& node : nodes) must(order(node, Fence{chunk_id, version, 0, true, fixed_length}));
        activate(0);
    }

    template <class Request>
    Result<typename Request::Reply> order(Node& node, Request request) {
        return world.run(master_, node.orders->call(std::move(request), master_.loop().after(10s)));
    }

    template <class Request>
    std::unique_ptr<Call<Request>> send(Node& node, Request request) {
        const Ticket ticket{client, chunk_id, 0, capacity, true, master_.loop().wall_time() + 10min};
        request.ticket = TicketSigner(secret).sign(ticket, master_.key().data);
        request.version = version;
        return std::make_unique<Call<Request>>(data_.to(node.endpoint()), request);
    }

    template <class Request>
    Result<typename Request::Reply> ask(Node& node, const Request& request) {
        for (bool is_first = true;; is_first = false) {
            const auto call = send(node, request);
            world.run(master_, call->wait(master_.loop().after(10s)));
            if (!is_first || !failed_with(call->result(), Errc::unavailable)) return call->result();
        }
    }

    /// These two take the lane's next number, and confirm nothing.
    Mutate writing(std::uint64_t offset, std::string_view bytes) {
        return {.stamp = {.number = numbers_++},
                .offset = offset,
                .checksum = crc32c(bytes_of(bytes)),
                .payload = Buffer::copy_of(bytes_of(bytes))};
    }
    Mutate erasing(std::uint64_t offset, std::uint64_t size) {
        return {.stamp = {.number = numbers_++}, .offset = offset, .erase = size};
    }

    Receipt mutate(const Mutate& request) {
        return must(with_new_version_if_stale([&] { return ask(nodes[0], request); }));
    }
    std::uint64_t seal() {
        return must(with_new_version_if_stale([&] { return order(nodes[0], Seal{chunk_id, version}); })).length;
    }

    std::string read(Node& node) { return text(must(ask(node, ReadChunk{.size = capacity})).payload); }

    Result<Receipt> fill(std::uint64_t offset, std::string_view bytes) {
        return order(nodes[0],
                     Fill{chunk_id, version, offset, crc32c(bytes_of(bytes)), Buffer::copy_of(bytes_of(bytes))});
    }

    void restart(Node& node, sim::Crash how) {
        node.process.crash(how);
        node.process.restart();
        start(node);
    }

    /// Keeps the longest prefix. With `replaced`, that disk is given a fresh copy of the other's.
    void change_version(Node* replaced = nullptr) {
        ++version;
        Pull pull{chunk_id, version};
        for (Node& node : nodes) {
            if (&node == replaced) continue;
            const Prefix prefix = must(order(node, Fence{chunk_id, version, version - 1}));
            if (prefix.sequence >= pull.sequence) pull = {chunk_id, version, prefix.sequence, {node.endpoint()}};
        }
        for (Node& node : nodes) {
            pull.whole = &node == replaced;
            if (pull.whole) node.born = version;
            if (!order(node, pull)) must(order(node, pull));
        }
        activate(pull.sequence);
    }

    sim::World world;
    std::deque<Node> nodes;
    std::uint64_t version = 1;

private:
    template <class Attempt>
    std::invoke_result_t<Attempt> with_new_version_if_stale(Attempt attempt) {
        auto result = attempt();
        if (!failed_with(result, Errc::stale)) return result;
        change_version();
        return attempt();
    }

    void serve_disks() {
        service_.on<Hello>([](Caller, Hello) -> Task<Result<Greeting>> { co_return Greeting{cluster, 1, true}; });
        service_.on<RegisterDisk>([this](Caller caller, RegisterDisk page) -> Task<Result<Orders>> {
            std::ranges::find(nodes, page.disk.address, [](const Node& node) {
                return node.settings.address;
            })->orders = caller;
            co_return Orders{1};
        });
        service_.on<Heartbeat>([this](Caller caller, Heartbeat beat) -> Task<Result<DiskLease>> {
            if (const auto node = std::ranges::find(nodes, caller, &Node::orders); node != nodes.end())
                node->load = beat.load;
            co_return DiskLease{2s, master_.loop().wall_time(), roster_};
        });
        const auto dispatch = [this](Incoming incoming) -> Task<> { co_return service_.dispatch(std::move(incoming)); };
        acceptor_ = must(Acceptor::listen(
            master_.env(), Plane::control, "master:1", [](const KeyBytes&) { return true; }, dispatch));
    }

    void start(Node& node) {
        sim::Process& process = node.process;
        node.orders = nullptr;
        process.keep(must(world.run(process, chunk::start(process.env(), process.disk(), node.settings))));
        EXPECT_TRUE(world.run_until([&] { return node.orders != nullptr; }, 1min));
        world.run_for(100ms);
    }

    void activate(std::uint64_t sequence) {
        must(order(nodes[1], Activate{chunk_id, version, sequence}));
        must(order(nodes[0], Activate{chunk_id, version, sequence, true, {nodes[1].endpoint()}, capacity}));
    }

    sim::Process& master_ = world.add_process("master");
    Roster roster_{1, secret, {{"master", Role::client, master_.key()}}, {client}, client};
    Service service_{master_.loop()};
    ChannelPool data_{master_.env(), Plane::data};
    std::unique_ptr<Acceptor> acceptor_;
    std::uint64_t numbers_ = 0;
};

struct Model {
    std::string bytes;
    std::set<std::uint64_t> blocks;

    void apply(const Mutate& request) {
        const std::uint64_t offset = *request.offset;
        const std::string put =
            request.erase == 0
                ? text(request.payload)
                : std::string(std::min(request.erase, bytes.size() - std::min(offset, bytes.size())), '\0');
        if (put.empty()) return;
        bytes.resize(std::max(bytes.size(), offset + put.size()));
        bytes.replace(offset, put.size(), put);
        for (std::uint64_t index = offset / block_size; index * block_size < offset + put.size(); ++index) {
            blocks.insert(index);
            if (block(index).find_first_not_of('\0') == std::string::npos) blocks.erase(index);
        }
    }

    [[nodiscard]] std::string block(std::uint64_t index) const { return bytes.substr(index * block_size, block_size); }

    [[nodiscard]] std::uint64_t holes() const {
        std::uint64_t holes = bytes.size();
        for (const std::uint64_t index : blocks) holes -= block(index).size();
        return holes;
    }

    [[nodiscard]] std::string map() const {
        std::string bits(round_up(bytes.size(), 8 * block_size) / (8 * block_size), '\0');
        for (const std::uint64_t index : blocks)
            bits[index / 8] = static_cast<char>(bits[index / 8] | (1U << (index % 8)));
        return bits;
    }
};

Mutate draw_mutation(TwoDisks& disks, std::uint64_t length, std::uint64_t limit) {
    sim::Dice& dice = disks.world.dice();
    const auto near = [&](std::uint64_t place) { return dice.one_in(3) ? round_down(place, block_size) : place; };
    const std::uint64_t from_end = length - dice.skewed(0, length);
    const std::uint64_t offset =
        std::min(limit - 1, near(dice.one_in(8) ? length + dice.below(3 * block_size) : from_end));
    const std::uint64_t size =
        std::max<std::uint64_t>(1, near(dice.one_in(2) ? dice.skewed(1, 40 * KiB) : dice.below(40 * KiB)));
    if (dice.one_in(2)) return disks.erasing(offset, dice.one_in(10) ? UINT64_MAX : size);
    return disks.writing(offset, std::string(std::min(size, limit - offset), static_cast<char>(dice.between(1, 255))));
}

void strike(TwoDisks& disks, const Mutate& request) {
    sim::Dice& dice = disks.world.dice();
    const auto call = disks.send(disks.nodes[0], request);
    disks.world.run_for(Duration(dice.skewed(0, 50'000'000)));
    TwoDisks::Node& victim = dice.pick(disks.nodes);
    disks.restart(victim, dice.one_of({sim::Crash::kill, sim::Crash::power_loss}));
    disks.change_version(dice.one_in(4) ? &disks.nodes[1] : nullptr);
}

void expect_everywhere(TwoDisks& disks, const Model& model) {
    for (TwoDisks::Node& node : disks.nodes) {
        EXPECT_TRUE(disks.read(node) == model.bytes);
        EXPECT_EQ(text(must(disks.ask(node, ReadChunk{.offset = UINT64_MAX, .map_blocks = true})).payload),
                  model.map());
    }
}

void compare_with_model(std::uint64_t seed) {
    TwoDisks disks(seed);
    for (TwoDisks::Node& node : disks.nodes) node.process.disk().device().set_latency({100us, 10ms, 30ms});
    Model model;
    std::uint64_t limit = capacity;
    for (int step = 0; step < 80 && !testing::Test::HasFailure(); ++step) {
        const Mutate request = draw_mutation(disks, model.bytes.size(), limit);
        if (disks.world.dice().one_in(10)) strike(disks, request);
        model.apply(request);
        const Receipt receipt = disks.mutate(request);
        EXPECT_EQ(std::tuple(receipt.verdict, receipt.length, receipt.holes),
                  std::tuple(Verdict::landed, model.bytes.size(), model.holes()));
        if (disks.world.dice().one_in(4)) expect_everywhere(disks, model);
        if (step == 60) limit = disks.seal();
    }
    // As when the master retires an idle primary. Until then, a commit that came after a checkpoint may stay in memory.
    disks.change_version();
    disks.world.run_for(write_back_time);
    expect_everywhere(disks, model);
    for (TwoDisks::Node& node : disks.nodes) {
        EXPECT_TRUE(disks.order(node, Verify{chunk_id}));
        EXPECT_EQ(node.load.used_bytes, model.blocks.size() * block_size);
        if (!model.blocks.empty()) EXPECT_EQ(node.file().allocated_bytes(), node.load.used_bytes);
    }
}

TEST(DiskServer, WritesAndErasuresMatchAModelThroughCrashesAndRepairs) {
    for (std::uint64_t seed = 1; seed <= 60 && !HasFailure(); ++seed) {
        SCOPED_TRACE(fmt::format("seed {}", seed));
        ASSERT_NO_THROW(compare_with_model(seed));
    }
}

TEST(DiskServer, AnErasureThatIsSentAgainSparesWhatWasWrittenSince) {
    TwoDisks disks;
    const Mutate of_nothing = disks.erasing(0, 10);
    EXPECT_EQ(disks.mutate(of_nothing).length, 0);
    disks.mutate(disks.writing(0, "first"));
    const Mutate of_something = disks.erasing(1, 2);
    disks.mutate(of_something);
    disks.mutate(disks.writing(2, "R"));
    disks.restart(disks.nodes[0], sim::Crash::power_loss);
    disks.change_version();
    EXPECT_EQ(disks.mutate(of_nothing).verdict, Verdict::landed);
    EXPECT_EQ(disks.mutate(of_something).verdict, Verdict::landed);
    EXPECT_EQ(disks.read(disks.nodes[1]), std::string("f\0Rst", 5));
}

TEST(DiskServer, AnErasureGivesDamageNoFreshChecksum) {
    TwoDisks disks;
    disks.mutate(disks.writing(0, std::string(3 * block_size, 'x')));
    disks.world.run_for(write_back_time);
    disks.nodes[0].file().flip_bits(block_size + 5, std::byte{1});
    const Mutate request = disks.erasing(block_size + 100, block_size);
    EXPECT_TRUE(fails(disks.ask(disks.nodes[0], request), Errc::damaged));
    EXPECT_TRUE(fails(disks.ask(disks.nodes[0], ReadChunk{.size = capacity}), Errc::damaged));

    disks.change_version(&disks.nodes[0]);
    disks.mutate(request);
    EXPECT_EQ(disks.read(disks.nodes[0]),
              std::string(3 * block_size, 'x').replace(block_size + 100, block_size, block_size, '\0'));
}

TEST(DiskServer, AnErasureMakesRoomOnAFullDisk) {
    TwoDisks disks(1, capacity, 2 * block_size);
    disks.mutate(disks.writing(0, std::string(2 * block_size, 'x')));
    Mutate more = disks.writing(8 * block_size, "more");
    EXPECT_EQ(disks.mutate(more).verdict, Verdict::full);

    Mutate erasure = disks.erasing(block_size, (3 * block_size) + 1);
    std::swap(more.stamp, erasure.stamp);
    EXPECT_EQ(disks.mutate(erasure).holes, capacity - block_size);
    disks.world.run_for(2s);
    EXPECT_EQ(disks.mutate(more).verdict, Verdict::landed);
}

TEST(DiskServer, AnErasureWithBytesOrWithoutAnOffsetIsRefused) {
    TwoDisks disks;
    Mutate with_bytes = disks.writing(0, "x");
    with_bytes.erase = 1;
    EXPECT_TRUE(fails(disks.ask(disks.nodes[0], with_bytes), Errc::invalid_argument));
    EXPECT_TRUE(fails(disks.ask(disks.nodes[0], Mutate{.erase = 1}), Errc::invalid_argument));
}

TEST(DiskServer, TheLeaderFillsAChunkOfFixedLengthAndReadsItBack) {
    TwoDisks disks(1, 10'000);
    EXPECT_EQ(must(disks.fill(0, "abc")).verdict, Verdict::landed);
    const Receipt receipt = must(disks.fill(3, "def"));
    EXPECT_EQ(std::tuple(receipt.verdict, receipt.length, receipt.holes),
              std::tuple(Verdict::landed, 10'000, 10'000 - block_size));
    EXPECT_EQ(must(disks.fill(9'999, "gh")).verdict, Verdict::sealed);
    EXPECT_TRUE(fails(disks.order(disks.nodes[0], Fill{chunk_id, 1, 0, 0, Buffer::zeros(1)}), Errc::damaged));

    disks.restart(disks.nodes[1], sim::Crash::power_loss);
    disks.change_version();
    const ChunkData data = must(disks.order(disks.nodes[1], Peek{chunk_id, disks.version, 1, 6}));
    EXPECT_EQ(std::tuple(text(data.payload), data.length, data.sealed),
              std::tuple(std::string("bcdef\0", 6), 10'000, true));
}

TEST(DiskServer, OnlyThePrimaryFillsAndOnlyACurrentReplicaIsPeekedAt) {
    TwoDisks disks;
    must(disks.fill(0, "abc"));
    TwoDisks::Node& secondary = disks.nodes[1];
    EXPECT_EQ(text(must(disks.order(secondary, Peek{chunk_id, 1, 0, 9})).payload), "abc");
    EXPECT_TRUE(fails(disks.order(secondary, Fill{chunk_id, 1, 0, crc32c(Buffer::zeros(1).span()), Buffer::zeros(1)}),
                      Errc::stale));
    EXPECT_TRUE(fails(disks.order(secondary, Peek{chunk_id, 1, 0, Peek::max_size + 1}), Errc::invalid_argument));
    EXPECT_TRUE(fails(disks.order(secondary, Peek{chunk_id, 2, 0, 9}), Errc::stale));
    must(disks.order(secondary, Suspend{chunk_id, 1}));
    EXPECT_TRUE(fails(disks.order(secondary, Peek{chunk_id, 1, 0, 9}), Errc::stale));
}

TEST(DiskServer, NeitherAPeekNorAMapGoesPastAMutationInDoubt) {
    TwoDisks disks;
    disks.mutate(disks.writing(0, "abc"));
    disks.nodes[1].process.pause();
    const auto erasure = disks.send(disks.nodes[0], disks.erasing(0, 3));
    disks.world.run_for(500ms);
    EXPECT_TRUE(fails(disks.order(disks.nodes[0], Peek{chunk_id, 1, 0, 2}), Errc::stale));
    EXPECT_TRUE(fails(disks.ask(disks.nodes[0], ReadChunk{.map_blocks = true}), Errc::stale));
}

}  // namespace
}  // namespace gabion
