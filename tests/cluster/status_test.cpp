#include <gmock/gmock.h>

#include "tests/support/cluster/cluster_test.h"

namespace gabion::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

/// `gabion status`, `stat` and `clients`.
class Reports : public ClusterTest {
protected:
    void up_small(Words options = {}) {
        options.insert(options.end(), {"--masters", "1"});
        up(options);
    }

    [[nodiscard]] std::string out(const Words& arguments, std::string input = {}, int status = 0) const {
        const Finished finished = gabion(arguments, std::move(input));
        EXPECT_EQ(finished.status, status) << testing::PrintToString(arguments) << finished;
        return finished.out;
    }

    void put(const std::string& path, std::size_t size) const {
        EXPECT_EQ(out({"put", "-", path}, random_bytes(size, 1)), "");
    }

    /// The output, once it holds `text`.
    [[nodiscard]] std::string once(const Words& arguments, std::string_view text) const {
        std::string last;
        EXPECT_TRUE(eventually([&] {
            last = gabion(arguments).out;
            return last.contains(text);
        })) << text
            << " never came: " << last;
        return last;
    }
};

TEST_F(Reports, StatusFollowsAClusterFromHealthToNoQuorum) {
    up();
    put("/file", 1 * MiB);
    EXPECT_THAT(out({"status"}), AllOf(StartsWith("Health   ok\n"), HasSubstr("(leader)"), HasSubstr("1 with 3 copies"),
                                       ContainsRegex("chunk3 .* up ")));
    const std::string version = out({"--version"}).substr(std::string_view("gabion ").size());
    EXPECT_THAT(out({"node", "list"}), AllOf(HasSubstr(version), Not(HasSubstr(" -\n"))));

    kill({"chunk2"});
    EXPECT_THAT(once({"status"}, "1 with 2 copies"),
                AllOf(StartsWith("Health   degraded\n! The chunk server chunk2"), HasSubstr("gabion local up "),
                      HasSubstr("gabion node remove chunk2"), Not(HasSubstr("systemctl"))));
    EXPECT_THAT(
        out({"status", "--json"}),
        AllOf(HasSubstr(R"({"kind":"server_down","subject":"chunk2",)"), HasSubstr(R"("tablets":0)"),
              HasSubstr(R"("command":"gabion node remove chunk2")"), HasSubstr(R"("chunks_by_copies":[0,0,1,0])")));
    EXPECT_THAT(out({"stat", "/file"}), HasSubstr("chunk2 (down)"));

    // Away from a terminal, progress is a plain line.
    const Process waiter(command({"status", "--wait", "600"}));
    EXPECT_TRUE(eventually([&] { return waiter.err().ends_with('\n'); }));
    EXPECT_THAT(waiter.err(), StartsWith("Waiting: The chunk server chunk2"));
    EXPECT_EQ(waiter.out(), "");

    kill({"master1", "master3"});
    EXPECT_THAT(once({"status", "--wait", "1"}, "master2 (answers)"),
                AllOf(StartsWith("Health   unavailable\n! No master leads"), HasSubstr("master1 (no answer)"),
                      HasSubstr("gabion local up ")));
}

TEST_F(Reports, AFullClusterSaysHowToMakeRoom) {
    up_small({"--chunkservers", "1", "--capacity", "32MiB"});
    Appender log = must(connect().appender("/log"));
    const std::string record = random_bytes(1 * MiB, 1);
    ASSERT_TRUE(eventually([&] { return !log.append(record); }));
    EXPECT_THAT(once({"status"}, "The cluster is full."),
                AllOf(HasSubstr("gabion rm "), HasSubstr("gabion node add "), HasSubstr("0 B free of 32.0 MiB"),
                      HasSubstr("up, full")));
}

TEST_F(Reports, ADrainIsShownAndItsCommandsCanBeRepeated) {
    up_small({"--chunkservers", "2"});
    put("/file", 1 * MiB);
    const auto change = [&](Words words, std::string_view state, bool changed) {
        words.insert(words.begin(), "node");
        words.insert(words.end(), {"chunk1", "--json"});
        EXPECT_EQ(out(words), fmt::format("{{\"node\":\"chunk1\",\"state\":\"{}\",\"changed\":{}}}\n", state, changed));
    };
    for (const bool changed : {true, false}) change({"drain", "--no-wait"}, "draining", changed);
    EXPECT_THAT(out({"status"}, {}, 1), AllOf(HasSubstr("Writes wait"), HasSubstr("up, draining"),
                                              HasSubstr("gabion node drain --undo chunk1")));
    for (const bool changed : {true, false}) change({"drain", "--undo"}, "serving", changed);

    EXPECT_THAT(gabion({"node", "drain", "chunk1", "--no-wait"}).err, HasSubstr("writes now wait"));
    up({"--chunkservers", "3"});
    change({"drain"}, "drained", false);
    EXPECT_THAT(once({"status"}, "is drained"), AllOf(StartsWith("Health   ok\n"), HasSubstr("node remove chunk1")));
    for (const bool changed : {true, false}) change({"remove"}, "removed", changed);
    change({"drain"}, "removed", false);
}

TEST_F(Reports, AServerIsAdmittedByItsKeyAndNotedUntilItJoins) {
    up_small({"--chunkservers", "1"});
    const std::string keys = out({"init", "keys", scratch() / "seed", "new", "--create"});
    constexpr std::string_view field = R"("public":")";
    const std::string rest = keys.substr(keys.find(field) + field.size());
    const Words add{
        "node", "add", "--chunkserver", "new=127.0.0.2:1", "--json", "--public-key", rest.substr(0, rest.find('"'))};
    EXPECT_THAT(out(add), HasSubstr(R"("state":"admitted","changed":true)"));
    EXPECT_THAT(out(add), HasSubstr(R"("changed":false)"));
    EXPECT_THAT(out({"status", "--json"}), HasSubstr(R"({"kind":"server_absent","subject":"new",)"));
    EXPECT_THAT(out({"node", "remove", "new", "--json"}), HasSubstr(R"("changed":true)"));
    EXPECT_THAT(out({"status", "--json"}), Not(HasSubstr("server_absent")));
    EXPECT_EQ(gabion({"node", "add", "--chunkserver", "new=127.0.0.2:1"}).status, 2);
}

TEST_F(Reports, StatShowsChunksHolesAndPacksAPageAtATime) {
    up_small({"--chunkservers", "1"});
    {
        File file = must(connect().open("/sparse", OpenMode::create));
        for (const std::uint64_t offset : {1 * GiB, 2 * GiB, 3 * GiB}) must(file.write(offset, "text"));
        must(file.sync());
    }
    EXPECT_THAT(out({"stat", "/sparse"}), AllOf(ContainsRegex("\n0 +1073741824 +hole\n"), Not(HasSubstr("For more")),
                                                ContainsRegex("\n3221225472 +4 +[a-z]+ +[0-9]+ +chunk1")));
    EXPECT_THAT(out({"stat", "/sparse", "--limit", "1"}),
                AllOf(HasSubstr("For more: gabion stat --from "), Not(HasSubstr("\n2147483648 "))));
    EXPECT_THAT(out({"stat", "/sparse", "--from", "3GiB", "--json"}),
                AllOf(HasSubstr(R"("extents":[{"offset":3221225472,"length":4,)"), HasSubstr(R"("next_offset":null)")));
    put("/small", 100);
    EXPECT_THAT(out({"stat", "/small", "--json", "--config", directory() / "client" / "settings.toml"}),
                AllOf(HasSubstr(R"("length":100,"kind":"packed")"), HasSubstr(R"("replicas":[{"server":"chunk1",)")));
    EXPECT_THAT(out({"stat", "/"}), Not(HasSubstr("OFFSET")));
}

TEST_F(Reports, ClientsAreShownWithTheirFilesAndNamesStayText) {
    up_small({"--chunkservers", "1"});
    const Client client = connect();
    std::vector<Appender> held;
    held.push_back(must(client.appender("/a\n\x1b[2J\xe2\x80\x8f\xff")));
    for (int number = 0; number < 11; ++number) held.push_back(must(client.appender(fmt::format("/log{}", number))));
    for (Appender& appender : held) must(appender.append("record"));

    const std::string text = out({"clients"});
    EXPECT_THAT(text,
                AllOf(HasSubstr("with key admin"), HasSubstr(R"(/a\x0a\x1b[2J\u200f\xff)"), Not(HasSubstr("/log10"))));
    constexpr std::string_view hint = "gabion clients ";
    const std::string rest = text.substr(text.rfind(hint) + hint.size());
    EXPECT_THAT(out({"clients", rest.substr(0, rest.find('\n'))}), HasSubstr("/log10"));
    EXPECT_THAT(out({"clients", "--all", "--json"}),
                AllOf(HasSubstr(R"("path":"/a\n\u001b[2J\u200f\ufffd")"), HasSubstr("/log10")));
    EXPECT_THAT(gabion({"clients", "999"}).err, HasSubstr("no client 999"));
    EXPECT_THAT(gabion({"clients", "--config", directory() / "client" / "settings.toml"}).err, HasSubstr("admin's"));
}

}  // namespace
}  // namespace gabion::test
