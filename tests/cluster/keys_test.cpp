#include <arpa/inet.h>
#include <fcntl.h>
#include <gmock/gmock.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/statvfs.h>

#include <cstring>
#include <map>
#include <set>

#include "common/base/scope_exit.h"
#include "common/config/files.h"
#include "tests/support/cluster/cluster_test.h"
#include "tests/support/cluster/locks.h"

namespace gabion::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

class Keys : public ClusterTest {
protected:
    [[nodiscard]] fs::path folder() const { return scratch() / "keys"; }
    [[nodiscard]] fs::path settings(const std::string& key) const { return folder() / key / "settings.toml"; }

    /// All that a command says with that key, or with none the first admin's. It must end with `status`.
    std::string as(const std::string& key, Words arguments, int status = 0, std::string input = {}) const {
        if (!key.empty()) arguments.insert(arguments.end(), {"--config", settings(key)});
        const Finished finished = gabion(arguments, std::move(input));
        EXPECT_EQ(finished.status, status) << testing::PrintToString(arguments) << finished;
        return finished.out + finished.err;
    }

    std::string add(const std::string& key, const Words& options = {}, int status = 0) const {
        Words arguments{"key", "add", folder(), key, "--json"};
        arguments.insert(arguments.end(), options.begin(), options.end());
        return as("", arguments, status);
    }

    void start() {
        up({"--masters", "1", "--chunkservers", "2"});
        as("", {"mkdir", "-p", "/teams/red", "/teams/blue"});
        as("", {"put", "-", "/teams/red/plan"}, 0, "red plan");
        as("", {"put", "-", "/teams/blue/secret"}, 0, "blue secret");
    }

    fs::path mount_as(const std::string& key) {
        const fs::path home = scratch() / key;
        fs::create_directories(home / "mnt");
        const Finished mounted = gabion(
            {"mount", settings(key), home / "mnt", "--log", home / "log", "--pid-file", home / "pid", "-o", "rw"});
        if (!mounted) throw std::runtime_error(mounted.err);
        mounted_.push_back(key);
        return home / "mnt";
    }

    void TearDown() override {
        for (const std::string& key : mounted_) EXPECT_NO_THROW(unmount(key));
        ClusterTest::TearDown();
    }

private:
    Words mounted_;
};

TEST_F(Keys, AreAddedListedAndRevokedByCommandsThatCanBeRepeated) {
    start();
    EXPECT_THAT(add("red", {"--directory", "/teams/green"}, 1), HasSubstr("/teams/green"));
    EXPECT_FALSE(exists(folder() / "red"));
    EXPECT_THAT(add("red", {"--directory", "/teams/red"}), HasSubstr(R"("changed":true)"));
    EXPECT_EQ(status_of(folder() / "red" / "secret.key").st_mode & 0077, 0);
    EXPECT_EQ(as("red", {"ls", "/.."}), "plan\n");
    EXPECT_THAT(as("red", {"stat", "/plan"}), Not(HasSubstr("teams")));
    as("red", {"cat", "/../blue/secret"}, 1);
    EXPECT_THAT(as("red", {"key", "list"}, 1), HasSubstr("admin"));
    EXPECT_THAT(add("red", {"--directory", "/teams/red/"}), HasSubstr(R"("changed":false)"));
    EXPECT_THAT(add("red", {}, 1), HasSubstr("other rights"));
    EXPECT_EQ(as("red", {"cat", "plan"}), "red plan");

    add("reader", {"--read-only"});
    EXPECT_EQ(as("reader", {"cat", "/teams/blue/secret"}), "blue secret");
    EXPECT_THAT(as("reader", {"rm", "/teams/blue/secret"}, 1), HasSubstr("may only read"));
    EXPECT_THAT(as("reader", {"append", "/teams/blue/secret"}, 1, "more\n"), HasSubstr("may only read"));

    EXPECT_THAT(as("", {"key", "revoke", "red", "--json"}), HasSubstr(R"("changed":true)"));
    EXPECT_THAT(as("red", {"ls"}, 1), HasSubstr("refuse this key"));
    EXPECT_THAT(add("red", {"--directory", "/teams/red"}, 1), HasSubstr("revoked"));
    EXPECT_THAT(as("", {"key", "revoke", "red", "--json"}), HasSubstr(R"("changed":false)"));
    EXPECT_THAT(as("", {"key", "list"}), testing::ContainsRegex("red +client +revoked +0 +/teams/red"));
    EXPECT_THAT(as("", {"key", "list", "--json"}),
                HasSubstr(R"("name":"reader","role":"client","directory":"/","read_only":true,"revoked":false)"));

    EXPECT_THAT(as("", {"key", "revoke", "admin"}, 1), HasSubstr("last admin"));
    add("successor", {"--admin"});
    as("successor", {"key", "revoke", "admin"});
    as("", {"key", "list"}, 1);
}

TEST_F(Keys, LimitAMountUntilTheyAreRevoked) {
    if (!fuse_available()) GTEST_SKIP() << "FUSE is unavailable here";
    start();
    add("red", {"--directory", "/teams/red"});
    add("reader", {"--directory", "/teams", "--read-only"});
    const fs::path red = mount_as("red");
    const fs::path reader = mount_as("reader");
    const std::string large = random_bytes(2 * MiB, 1);
    fs::create_directories(red / "a" / "b");
    write_file(red / "a" / "b" / "large", large);
    write_file(red / "a" / "small", "small");
    EXPECT_EQ(std::distance(fs::directory_iterator(red), {}), 2);
    EXPECT_TRUE(read_file(reader / "red" / "a" / "b" / "large") == large);
    EXPECT_EQ(read_file(reader / "red" / "a" / "small"), "small");

    struct statvfs system{};
    ASSERT_EQ(statvfs(reader.c_str(), &system), 0);
    EXPECT_NE(system.f_flag & ST_RDONLY, 0);
    EXPECT_EQ(error_of(unlink((reader / "red" / "plan").c_str())), EROFS);
    EXPECT_EQ(try_lock(Descriptor(reader / "red" / "plan", O_RDONLY), LockCall::flock), EROFS);

    const Descriptor left(red / "a" / "b", O_RDONLY | O_DIRECTORY);
    as("", {"mv", "/teams/red/a", "/teams/blue/a"});
    as("", {"put", "-", "/teams/blue/a/b/later"}, 0, "later");
    EXPECT_EQ(error_of(faccessat(left.number(), "later", F_OK, 0)), ENOENT);
    EXPECT_EQ(error_of(mkdirat(left.number(), "new", 0755)), ENOENT);

    const Descriptor log(red / "log", O_WRONLY | O_CREAT | O_APPEND);
    log.write("before\n");
    ASSERT_EQ(try_lock(log, LockCall::flock), 0);
    as("", {"key", "revoke", "red"});
    EXPECT_NE(error_of(write(log.number(), "after\n", 6)), 0);
    EXPECT_TRUE(eventually([&] { return error_of(access((red / "plan").c_str(), F_OK)) == EACCES; }));
    const Descriptor other(directory() / "mnt" / "teams" / "red" / "log", O_RDWR);
    EXPECT_EQ(wait_for_lock(other, LockCall::flock), 0);
    EXPECT_EQ(other.read_at(0, 100), "before\n");
    EXPECT_THAT(read_file(scratch() / "red" / "log"), testing::ContainsRegex("revoked|refuse this key"));
}

/// Runs the cluster in a network namespace of its own, and keeps every packet there.
class CapturedCluster : public Keys {
protected:
    void SetUp() override {
        if (unshare(CLONE_NEWNET) != 0) GTEST_SKIP() << "only root can make a network namespace";
        ASSERT_TRUE(run({{"ip", "link", "set", "lo", "up"}}));
        tap_ = socket(AF_PACKET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, htons(ETH_P_IP));
        const int room = 256 * MiB;
        ASSERT_EQ(setsockopt(tap_, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof room), 0);
    }

    void TearDown() override {
        Keys::TearDown();
        if (tap_ >= 0) close(tap_);
        setns(first_namespace_.number(), CLONE_NEWNET);
    }

    /// What TCP has carried since the last call, by the ports that it went from and to.
    [[nodiscard]] std::map<std::pair<int, int>, std::string> take_streams() const {
        std::map<std::pair<int, int>, std::string> streams;
        std::string packet(128 * KiB, '\0');
        for (ssize_t size = 0; size >= 0; size = recv(tap_, packet.data(), packet.size(), 0)) {
            if (size == 0) continue;
            iphdr ip{};
            tcphdr tcp{};
            std::memcpy(&ip, packet.data(), sizeof ip);
            EXPECT_EQ(ip.protocol, IPPROTO_TCP);
            const std::size_t tcp_begin = std::size_t{ip.ihl} * 4;
            std::memcpy(&tcp, packet.data() + tcp_begin, sizeof tcp);
            const std::size_t begin = tcp_begin + (std::size_t{tcp.doff} * 4);
            streams[{ntohs(tcp.source), ntohs(tcp.dest)}].append(packet, begin, size - begin);
        }
        tpacket_stats counts{};
        socklen_t size = sizeof counts;
        EXPECT_EQ(getsockopt(tap_, SOL_PACKET, PACKET_STATISTICS, &counts, &size), 0);
        EXPECT_EQ(counts.tp_drops, 0);
        return streams;
    }

    static int port_of(const std::string& address) { return std::stoi(address.substr(address.rfind(':') + 1)); }

    /// Over a connection of the test's own.
    static void send_in_the_clear(std::string_view text) {
        const int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        const int client = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        const ScopeExit release([&] {
            close(client);
            close(server);
        });
        sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
        socklen_t size = sizeof address;
        auto* generic = reinterpret_cast<sockaddr*>(&address);
        if (bind(server, generic, size) != 0 || listen(server, 1) != 0 || getsockname(server, generic, &size) != 0 ||
            ::connect(client, generic, size) != 0 || send(client, text.data(), text.size(), 0) < 0)
            throw_errno("a plain connection");
    }

private:
    Descriptor first_namespace_{"/proc/thread-self/ns/net", O_RDONLY};
    int tap_ = -1;
};

TEST_F(CapturedCluster, SendsNoNameOrContentInTheClear) {
    const std::string name = "quarterly-figures";
    const std::string line = "the merger is on Tuesday\n";
    std::string large;
    while (large.size() < MiB) large += line;
    up();
    as("", {"mkdir", name});
    add("limited", {"--directory", name});
    for (const std::string& bytes : {line, large}) {
        const std::string path = fmt::format("{}-{}", name, bytes.size());
        as("limited", {"put", "-", path}, 0, bytes);
        EXPECT_TRUE(as("limited", {"cat", path}) == bytes);
    }
    as("limited", {"append", name}, 0, line);
    EXPECT_THAT(as("", {"ls", name}), HasSubstr(name));
    EXPECT_THAT(as("", {"key", "list"}), HasSubstr(name));

    std::map<int, std::size_t> received;
    const auto secrets_seen = [&] {
        std::set<std::string> seen;
        for (const auto& [ports, bytes] : take_streams()) {
            received[ports.second] += bytes.size();
            for (const std::string& secret : {name, line}) {
                if (bytes.contains(secret)) seen.insert(secret);
            }
        }
        return seen;
    };
    EXPECT_THAT(secrets_seen(), testing::IsEmpty());
    for (const MasterAddress& master : must(load_client_config(config())).settings.cluster.masters)
        EXPECT_GT(received[port_of(master.address)], KiB) << master.name;
    for (const char* server : {"chunk1", "chunk2", "chunk3"}) {
        const ChunkServerConfig disks = must(load_chunk_server_config(directory() / server / "settings.toml"));
        EXPECT_GT(received[port_of(disks.disks.at(0).settings.address)], large.size()) << server;
    }
    send_in_the_clear(name + line);
    EXPECT_TRUE(eventually([&] { return secrets_seen().size() == 2; }));
}

}  // namespace
}  // namespace gabion::test
