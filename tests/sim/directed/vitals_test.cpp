// What each server says of itself to its health probe.
#include <gmock/gmock.h>

#include "chunkserver/disk_server.h"
#include "metamaster/master.h"
#include "tests/sim/directed/fixture.h"

namespace gabion::sim {
namespace {

class OwnHealth : public Directed {
protected:
    /// Starts the node's server anew, so that the test can ask it.
    const Server& take_over(Node& node) {
        Process& own = node.process;
        own.crash(Crash::kill);
        own.restart();
        auto starting = node.is_master() ? master::start(own.env(), own.disk(), std::get<MasterSettings>(node.settings))
                                         : chunk::start(own.env(), own.disk(), std::get<DiskSettings>(node.settings));
        const Server& server = own.keep(must(world_.run(own, std::move(starting))));
        await_well(server);
        return server;
    }

    void await_well(const Server& server) {
        await([&] { return server.vitals().trouble.empty(); });
    }

    void await_trouble(const Server& server, std::string_view words) {
        await([&] { return server.vitals().trouble.contains(words); });
    }
};

TEST_F(OwnHealth, AMasterIsWellExactlyWhileItIsPartOfAQuorum) {
    start();
    std::map<std::string, const Server*> masters;
    for (Node* master : cluster().masters()) masters[master->server] = &take_over(*master);
    await_health();
    Node& deposed = leader();
    Nodes others = cluster().masters();
    std::erase(others, &deposed);
    partition({&deposed}, others);
    await_trouble(*masters[deposed.server], "no quorum");
    EXPECT_FALSE(masters[deposed.server]->vitals().leading);

    await([&] { return masters[others[0]->server]->vitals().leading || masters[others[1]->server]->vitals().leading; });
    const Duration end = world_.now() + 30s;
    await([&] {
        for (const Node* master : others) EXPECT_EQ(masters[master->server]->vitals().trouble, "");
        return world_.now() > end || HasFailure();
    });
}

TEST_F(OwnHealth, AMasterWhoseDiskHangsSaysSoUntilItAnswersAgain) {
    start();
    Node& follower = node(leader().server == "master1" ? "master2" : "master1");
    const Server& server = take_over(follower);
    follower.process.disk().device().set_hung(true);
    make("file");
    await_trouble(server, "check its disk");
    follower.process.disk().device().set_hung(false);
    await_well(server);
}

TEST_F(OwnHealth, ADiskThatHangsSaysSoUntilItAnswersAgain) {
    start();
    const Server& server = take_over(node("chunk1"));
    client::Handle& log = open(0, make("log"), Access::append);
    append(0, log, "a");
    node("chunk1").process.disk().device().set_hung(true);
    append(0, log, "b");
    await_trouble(server, "has stopped answering");
    node("chunk1").process.disk().device().set_hung(false);
    await_well(server);
}

}  // namespace
}  // namespace gabion::sim
