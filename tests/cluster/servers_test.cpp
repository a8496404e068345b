#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <sys/socket.h>
#include <unistd.h>

#include <deque>
#include <fstream>
#include <set>

#include "cli/local/process.h"
#include "common/base/scope_exit.h"
#include "common/config/files.h"
#include "common/rpc/channel.h"
#include "common/transport/address.h"
#include "common/transport/socket_network.h"
#include "tests/support/cluster/cluster_test.h"

namespace gabion::test {
namespace {

namespace fs = std::filesystem;

void store(const Client& client, const std::string& path, std::string_view bytes) {
    File file = must(client.open(path, OpenMode::create_new));
    must(file.write(0, bytes));
    must(file.close());
}

std::string load(const Client& client, const std::string& path) {
    const File file = must(client.open(path));
    std::string bytes(must(file.size()), '\0');
    bytes.resize(must(file.read(0, std::as_writable_bytes(std::span(bytes)))));
    return bytes;
}

std::set<std::string> chunk_files(const fs::path& disk) {
    std::set<std::string> names;
    std::error_code vanished;
    for (const auto& entry : fs::recursive_directory_iterator(disk / "chunks")) {
        if (entry.is_regular_file(vanished)) names.insert(entry.path().filename());
    }
    return names;
}

sockaddr_in loopback(std::uint16_t port) {
    return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

/// Returns once the server has hung up, which it may do before all is sent.
void send_raw(const std::string& server, std::string_view bytes) {
    const int link = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const ScopeExit release([&] { close(link); });
    const sockaddr_in address = loopback(std::stoi(server.substr(server.rfind(':') + 1)));
    if (::connect(link, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) throw_errno("connect");
    send(link, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    shutdown(link, SHUT_WR);
    for (std::array<char, 1024> ignored{}; recv(link, ignored.data(), ignored.size(), 0) > 0;) {
    }
}

/// Nothing, noise, another version, and for each method a body that is too short or too long.
Words malformed_heads() {
    Words heads{"", random_bytes(5, 1), random_bytes(5000, 2), encode(Envelope{.version = wire_version + 1})};
    for (int method = 0; method <= std::to_underlying(last_value(Method{})) + 1; ++method) {
        const std::string envelope = encode(Envelope{.method = static_cast<Method>(method), .id = 1});
        heads.push_back(envelope + "\xff\xff\xff");
        heads.push_back(envelope + std::string(999, '\xff'));
    }
    return heads;
}

/// Sends the head over a connection of its own, and yields the error that the server answers with.
Task<Result<Error>> refusal_of(Loop& loop, Network& network, Plane plane, Endpoint server, std::string head) {
    const auto connection = CO_TRY(co_await network.connect(plane, std::move(server), loop.after(patience)));
    connection->send({.head = std::move(head), .payload = Buffer::zeros(100)});
    const Later<Result<Frame>> answer;
    const auto receive = [&]() -> Task<> { answer.set(co_await connection->receive()); };
    TaskGroup receiver(loop);
    receiver.spawn(receive());
    const Frame frame = CO_TRY(co_await answer.get_or(loop.after(patience), fail(Errc::timed_out, "no answer")));
    std::string_view rest = frame.head;
    if (CO_TRY(decode_from<Envelope>(rest)).kind != Envelope::Kind::error) co_return fail(Errc::io_error, "accepted");
    co_return decode<Error>(rest);
}

class Servers : public ClusterTest {
protected:
    [[nodiscard]] fs::path settings_of(const std::string& name) const { return directory() / name / "settings.toml"; }

    [[nodiscard]] std::size_t replicas() const {
        std::size_t count = 0;
        for (const char* name : {"chunk1", "chunk2", "chunk3"})
            count += chunk_files(directory() / name / "data").size();
        return count;
    }

    [[nodiscard]] std::vector<std::pair<Plane, Endpoint>> endpoints() const {
        std::vector<std::pair<Plane, Endpoint>> all;
        for (const MasterAddress& master : must(load_client_config(config())).settings.cluster.masters) {
            all.emplace_back(Plane::control, Endpoint{master.address, master.key.control});
        }
        const ChunkServerConfig server = must(load_chunk_server_config(settings_of("chunk1")));
        all.emplace_back(Plane::data, Endpoint{server.disks.front().settings.address, server.key.public_key.data});
        return all;
    }

    /// Runs `disturb` on a cluster that holds a file, and checks that the cluster is as it was.
    void expect_no_change_from(const std::function<void()>& disturb) {
        up();
        const Client client = connect();
        const std::string bytes = random_bytes(MiB, 1);
        store(client, "file", bytes);
        const Words before = running();
        const std::uint64_t inodes = must(client.usage()).inodes;
        const FileTime changed = must(client.stat("file")).changed;

        disturb();

        EXPECT_EQ(running(), before);
        EXPECT_TRUE(gabion({"status", "--wait", "30"}));
        EXPECT_EQ(must(client.usage()).inodes, inodes);
        EXPECT_EQ(must(client.stat("file")).changed, changed);
        EXPECT_TRUE(load(connect(), "file") == bytes);
        EXPECT_EQ(must(must(client.appender("file")).append("more")), bytes.size());
    }
};

TEST_F(Servers, NoiseOnTheirPortsChangesNothing) {
    expect_no_change_from([&] {
        for (const auto& [plane, server] : endpoints()) {
            for (const std::string& noise : {std::string("GET / HTTP/1.0\r\n\r\n"), std::string(100, '\0'),
                                             std::string(100, '\xff'), random_bytes(64 * KiB, 1)}) {
                send_raw(server.address, noise);
            }
        }
    });
}

TEST_F(Servers, MalformedMessagesFromAValidKeyAreRefusedAndChangeNothing) {
    expect_no_change_from([&] {
        EventLoop events;
        const auto network = make_socket_network(events, must(load_client_config(config())).key);
        for (const auto& [plane, server] : endpoints()) {
            for (const std::string& head : malformed_heads()) {
                const Result<Error> refusal = events.run(refusal_of(events.loop(), *network, plane, server, head));
                ASSERT_TRUE(refusal) << refusal.error().message << " from " << server.address << " for "
                                     << testing::PrintToString(head.substr(0, 16));
                EXPECT_NE(refusal->message, "");
            }
        }
    });
}

TEST_F(Servers, CollectTheChunksOfADeletedFileOnceItIsClosed) {
    up({"--set", "chunk_size=16MiB"});
    const Client client = connect();
    const std::string bytes = random_bytes(40 * MiB, 1);
    store(client, "kept", bytes.substr(0, MiB));
    const std::size_t kept = replicas();
    store(client, "held", bytes.substr(0, MiB));
    const std::size_t kept_and_held = replicas();
    store(client, "deleted", bytes);
    ASSERT_GT(kept_and_held, kept);
    ASSERT_GT(replicas(), kept_and_held);

    File held = must(connect().open("held"));
    must(client.remove("held"));
    must(client.remove("deleted"));
    EXPECT_TRUE(eventually([&] { return replicas() == kept_and_held; })) << replicas();
    std::string read(MiB, '\0');
    EXPECT_EQ(must(held.read(0, std::as_writable_bytes(std::span(read)))), MiB);
    EXPECT_TRUE(bytes.starts_with(read));

    must(held.close());
    EXPECT_TRUE(eventually([&] { return replicas() == kept; })) << replicas();
    EXPECT_TRUE(load(client, "kept") == read);
}

TEST_F(Servers, ChunkServerWithTwoDisksUsesBothAndKeepsOneCopy) {
    up();
    down();
    std::ofstream(settings_of("chunk1"), std::ios::app)
        << "[[disk]]\ndirectory = \"second\"\naddress = \"127.0.0.1:" << must(cli::free_loopback_ports(1))[0] << "\"\n";
    const Finished stamped = gabion({"init", "server", settings_of("chunk1")});
    ASSERT_TRUE(stamped) << stamped;
    up();

    constexpr int files = 40;
    const Client client = connect();
    for (int file = 0; file < files; ++file) store(client, std::to_string(file), random_bytes(MiB, file));
    const std::set<std::string> first = chunk_files(directory() / "chunk1" / "data");
    const std::set<std::string> second = chunk_files(directory() / "chunk1" / "second");
    EXPECT_FALSE(first.empty());
    EXPECT_FALSE(second.empty());
    std::multiset<std::string> both(first.begin(), first.end());
    both.insert(second.begin(), second.end());
    EXPECT_THAT(both, testing::ElementsAreArray(chunk_files(directory() / "chunk2" / "data")));

    kill({"chunk1"});
    up();
    for (int file = 0; file < files; ++file) {
        EXPECT_TRUE(load(client, std::to_string(file)) == random_bytes(MiB, file)) << file;
    }
}

TEST_F(Servers, RunOnHostNamesAndIpv6FromFilesThatWindowsSaved) {
    if (!listen_on(fmt::format("[::1]:{}", must(cli::free_loopback_ports(1))[0]))) GTEST_SKIP() << "there is no IPv6";
    const std::vector<std::uint16_t> ports = must(cli::free_loopback_ports(3));
    ASSERT_TRUE(
        gabion({"init", "cluster", directory(), "--master", fmt::format("m=[::1]:{}", ports[0]), "--chunkserver",
                fmt::format("a=[::1]:{}", ports[1]), "--chunkserver", fmt::format("b=localhost:{}", ports[2])}));
    for (const auto& entry : fs::recursive_directory_iterator(directory())) {
        if (!entry.is_regular_file()) continue;
        std::string text = "\xEF\xBB\xBF";
        std::ifstream lines(entry.path());
        for (std::string line; std::getline(lines, line);) {
            text += line + (line == "[[disk]]" ? "\r\ncapacity = '1 gb'\r\n" : "\r\n");
        }
        write_file(entry.path(), text);
    }
    std::deque<Process> servers;
    for (const std::string name : {"m", "a", "b"}) {
        const Finished stamped = gabion({"init", "server", settings_of(name)});
        ASSERT_TRUE(stamped) << stamped;
        servers.emplace_back(command({name == "m" ? "metamaster" : "chunkserver", fs::relative(settings_of(name))}));
    }
    const Finished status = gabion({"status", "--wait", "30", "--json", "--config", settings_of("admin")});
    ASSERT_TRUE(status) << status;
    EXPECT_THAT(status.out, testing::HasSubstr(R"("total_bytes":1000000000,)"));
    const std::string bytes = random_bytes(MiB, 1);
    store(must(Client::connect(settings_of("client"))), "file", bytes);
    EXPECT_TRUE(load(must(Client::connect(settings_of("client"))), "file") == bytes);
    for (const char* name : {"a", "b"}) EXPECT_FALSE(chunk_files(directory() / name / "data").empty()) << name;
}

class Masters : public ClusterTest, public testing::WithParamInterface<int> {};

TEST_P(Masters, ServeAndKeepFilesThroughARestart) {
    up({"--masters", std::to_string(GetParam())});
    EXPECT_THAT(running(), testing::Contains(testing::StartsWith("master")).Times(GetParam()));
    const std::string bytes = random_bytes(3 * MiB, 1);
    must(connect().make_directory("folder"));
    store(connect(), "folder/file", bytes);

    down();
    EXPECT_EQ(running(), Words{});
    up();
    EXPECT_EQ(must(must(connect().appender("folder/file")).append("more")), bytes.size());
    EXPECT_TRUE(load(connect(), "folder/file") == bytes + "more");
}

INSTANTIATE_TEST_SUITE_P(Group, Masters, testing::Values(1, 5), testing::PrintToStringParamName());

}  // namespace
}  // namespace gabion::test
