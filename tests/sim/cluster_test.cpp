#include <gtest/gtest.h>

#include "tests/sim/harness/sim_cluster.h"

namespace gabion::sim {
namespace {

class SimulatedCluster : public testing::Test {
protected:
    void SetUp() override { await_health(); }

    void await_health() {
        const Result<> health = world.run(cluster.admin(), cluster.await_health(1min));
        ASSERT_TRUE(health) << health.error().message;
    }

    /// Opens the file "log" for appending, from a new client. The first call makes it.
    client::Handle& open_log(Process& process) {
        client::Core& core = process.keep(value_of(process, cluster.connect(process, never)));
        if (log == InodeId{}) log = value_of(process, core.make(root_inode, "log", {}, never)).attributes.inode;
        return process.keep(value_of(process, core.open(log, client::Access::append, never)));
    }

    std::uint64_t append(Process& process, client::Handle& handle, std::string_view record) {
        return value_of(process, handle.append(Buffer::copy_of(bytes_of(record)), never));
    }

    std::string read_log(Process& process) {
        return std::string(text_of(value_of(process, open_log(process).read(0, 100, never)).span()));
    }

    template <class T>
    T value_of(Process& process, Task<Result<T>> task) {
        Result<T> result = world.run(process, std::move(task), 1min);
        if (!result) throw std::runtime_error(result.error().message);
        return std::move(*result);
    }

    World world{1};
    SimCluster cluster{world, {}};
    InodeId log{};
};

TEST_F(SimulatedCluster, AcknowledgedRecordSurvivesPowerLossEverywhere) {
    Process& writer = cluster.client(0);
    EXPECT_EQ(append(writer, open_log(writer), "first"), 0);
    writer.crash(Crash::power_loss);
    for (Node* node : cluster.nodes()) node->process.crash(Crash::power_loss);
    for (Node* node : cluster.nodes()) cluster.start(*node);
    EXPECT_EQ(read_log(cluster.client(1)), "first");
}

TEST_F(SimulatedCluster, AppendsGoOnWithinFiveSecondsOfLosingAnyHost) {
    Process& writer = cluster.client(0);
    client::Handle& handle = open_log(writer);
    for (const std::string_view host : {"host1", "host2", "host3"}) {
        append(writer, handle, "+");
        for (Node* node : cluster.named(host)) node->process.crash(Crash::power_loss);
        const Duration loss = world.now();
        append(writer, handle, host);
        EXPECT_LE(world.now() - loss, 5s) << host;
        for (Node* node : cluster.named(host)) cluster.start(*node);
        await_health();
    }
    EXPECT_EQ(read_log(cluster.client(1)), "+host1+host2+host3");
}

}  // namespace
}  // namespace gabion::sim
