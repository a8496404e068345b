#include <gmock/gmock.h>

#include <csignal>

#include "common/config/files.h"
#include "tests/support/cluster/cluster_test.h"

namespace gabion::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

void replace_in_file(const fs::path& file, std::string_view before, std::string_view after) {
    std::string text = read_file(file);
    write_file(file, text.replace(text.find(before), before.size(), after));
}

testing::AssertionResult fails_with(const Finished& finished, int status, std::string_view complaint) {
    if (finished.status == status && finished.err.contains(complaint)) return testing::AssertionSuccess();
    return testing::AssertionFailure() << finished;
}

/// The commands that create, run and watch a cluster.
class ClusterCommands : public ClusterTest {
protected:
    void up_small() { up({"--masters", "1", "--chunkservers", "1"}); }

    [[nodiscard]] fs::path settings(const std::string& name) const { return directory() / name / "settings.toml"; }

    [[nodiscard]] std::string address_of_master() const {
        return load_client_config(config()).value().settings.cluster.masters[0].address;
    }

    /// Loopback addresses that a local cluster found free, and has let go of again.
    Words free_addresses() {
        up({"--masters", "3", "--chunkservers", "1"});
        down();
        const ClientConfig client = load_client_config(config()).value();
        Words addresses;
        for (const MasterAddress& master : client.settings.cluster.masters) addresses.push_back(master.address);
        return addresses;
    }
};

TEST_F(ClusterCommands, WrongUsageExitsWithTwoAndCreatesNothing) {
    const std::string dir = directory();
    EXPECT_TRUE(fails_with(gabion({}), 2, "--help"));
    EXPECT_TRUE(fails_with(gabion({"local", "up", dir, "--masters", "2"}), 2, "1, 3 or 5"));
    EXPECT_TRUE(fails_with(gabion({"local", "up", dir, "--set", "copys=2"}), 2, "did you mean \"copies\""));
    EXPECT_TRUE(fails_with(gabion({"local", "up", dir, "--capacity", "lots"}), 2, "not a size"));
    EXPECT_TRUE(fails_with(gabion({"local", "up", dir, "--set", "copies=4"}), 1, "4 copies need"));
    EXPECT_TRUE(
        fails_with(gabion({"init", "cluster", dir, "--master", "m=a:1", "--chunkserver", "c=a:1"}), 2, "twice"));
    EXPECT_FALSE(exists(directory()));
}

TEST_F(ClusterCommands, ADirectoryThatHoldsSomethingElseIsLeftAlone) {
    create_directory(directory());
    write_file(directory() / "thesis", "text");
    EXPECT_TRUE(fails_with(gabion({"local", "up", directory()}), 1, "not empty"));
    EXPECT_TRUE(fails_with(gabion({"local", "down", directory()}), 1, "no local cluster"));
    EXPECT_EQ(std::distance(fs::directory_iterator(directory()), {}), 1);
}

TEST_F(ClusterCommands, UpStartsOnlyWhatIsNotRunning) {
    up_small();
    ASSERT_TRUE(gabion({"put", "-", "/file"}, "kept"));
    const pid_t master = pid_of("master1");
    kill({"chunk1"});
    remove(directory() / "master1" / "pid");
    up_small();
    EXPECT_EQ(pid_of("master1"), master);
    EXPECT_EQ(gabion({"cat", "/file"}).out, "kept");
    EXPECT_EQ(status_of(directory() / "env").st_mode & 0777U, 0600U);
    EXPECT_TRUE(fails_with(gabion({"local", "up", directory(), "--masters", "3"}), 1, "another --masters"));
}

TEST_F(ClusterCommands, AReusedProcessIdIsNeitherTrustedNorSignalled) {
    up_small();
    const Process bystander({{"sleep", "600"}});
    for (const bool restart : {true, false}) {
        kill({"chunk1"});
        write_file(directory() / "chunk1" / "pid", std::to_string(bystander.pid()));
        restart ? up() : down();
    }
    EXPECT_TRUE(is_running(bystander.pid()));
    EXPECT_THAT(running(), testing::IsEmpty());
}

TEST_F(ClusterCommands, TwoUpsAtOnceFinishWhatAnInterruptedOneBegan) {
    create_directories(directory() / "master1" / "data");
    write_file(directory() / "local-cluster.unfinished", "master1\nchunk1\n");
    Process other(command({"local", "up", directory(), "--masters", "1", "--chunkservers", "1"}));
    up_small();
    const Finished finished = other.wait();
    EXPECT_TRUE(finished) << finished;
    EXPECT_THAT(gabion({"status", "--json"}).out, HasSubstr(R"("health":"ok","problems":[],"leader":"master1")"));
}

TEST_F(ClusterCommands, AWrongSettingIsShownWithItsLineAndLosesNothing) {
    up_small();
    ASSERT_TRUE(gabion({"put", "-", "/file"}, "kept"));
    down();
    const std::string good = read_file(settings("chunk1"));
    replace_in_file(settings("chunk1"), "name =", "nmae =");
    EXPECT_TRUE(fails_with(gabion({"local", "up", directory()}), 1, "settings.toml:3: unknown setting \"nmae\""));
    replace_in_file(settings("chunk1"), "nmae =", "# name =");
    EXPECT_TRUE(fails_with(gabion({"chunkserver", settings("chunk1")}), 1, "missing setting \"name\""));
    write_file(settings("chunk1"), good);
    up();
    EXPECT_EQ(gabion({"cat", "/file"}).out, "kept");
}

TEST_F(ClusterCommands, APortInUseAndAnUnstampedDirectoryAreClearErrors) {
    up_small();
    const fs::path other = scratch() / "other";
    const std::string taken = load_chunk_server_config(settings("chunk1")).value().disks[0].settings.address;
    ASSERT_TRUE(
        gabion({"init", "cluster", other, "--master", "m=" + address_of_master(), "--chunkserver", "c=" + taken}));
    for (const auto& [server, name] : {std::pair{"metamaster", "m"}, {"chunkserver", "c"}}) {
        const fs::path file = other / name / "settings.toml";
        EXPECT_TRUE(fails_with(gabion({server, file}), 1, "gabion init"));
        EXPECT_FALSE(exists(other / name / "data"));
        ASSERT_TRUE(gabion({"init", "server", file}));
        EXPECT_TRUE(fails_with(gabion({server, "--config", file}), 1, "in use"));
    }
    EXPECT_TRUE(gabion({"status", "--wait", "30"}));
}

TEST_F(ClusterCommands, AWrongKeyIsRefused) {
    up_small();
    const fs::path other = scratch() / "other";
    ASSERT_TRUE(gabion({"init", "cluster", other, "--master", "m=127.0.0.1:1", "--chunkserver", "c=127.0.0.1:2"}));
    const fs::path impostor = other / "admin" / "settings.toml";
    write_file(impostor, read_file(config()));
    EXPECT_TRUE(fails_with(gabion({"mkdir", "/intruder", "--config", impostor}), 1, "key"));
    EXPECT_TRUE(fails_with(gabion({"status", "--wait", "600", "--config", impostor}), 1, "key"));
    EXPECT_EQ(gabion({"ls"}).out, "");
}

TEST_F(ClusterCommands, AnUnreachableClusterIsReportedWithItsAddress) {
    up_small();
    down();
    EXPECT_TRUE(fails_with(gabion({"mkdir", "/a", "--timeout", "0.3"}), 1, address_of_master()));
    const Finished status = gabion({"status", "--json", "--wait", "1"});
    EXPECT_TRUE(fails_with(status, 1, address_of_master()));
    EXPECT_THAT(status.out, HasSubstr(R"("health":"unavailable")"));
}

TEST_F(ClusterCommands, ASeedIsMadeOnceAndItsSecretsArePrintedOnlyOnRequest) {
    const fs::path seed = scratch() / "seed";
    EXPECT_TRUE(fails_with(gabion({"init", "keys", seed, "a"}), 1, "No such file"));
    EXPECT_TRUE(fails_with(gabion({"init", "keys", "--create", seed, "a\"b"}), 1, "not a name"));
    EXPECT_FALSE(exists(seed));

    EXPECT_THAT(gabion({"init", "keys", "--create", seed, "a"}).out, HasSubstr(R"("created":true)"));
    const std::string written = read_file(seed);
    const std::string again = gabion({"init", "keys", "--create", seed, "a"}).out;
    EXPECT_EQ(read_file(seed), written);
    EXPECT_THAT(again, HasSubstr(R"("created":false)"));
    EXPECT_FALSE(again.contains("secret") || again.contains("token")) << again;
}

// Deployed clusters depend on these values, which `openssl dgst -sha256 -mac HMAC` gave.
TEST_F(ClusterCommands, WhatFollowsFromASeedNeverChanges) {
    struct Ones final : Random {
        void fill(std::span<std::byte> bytes) override { std::ranges::fill(bytes, std::byte{1}); }
    } ones;
    const fs::path seed = scratch() / "seed";
    ASSERT_TRUE(write_key_file(seed, generate_key(ones)));
    const std::string derived = gabion({"init", "keys", "--secrets", seed, "a"}).out;
    EXPECT_THAT(derived, HasSubstr(R"("cluster":"4349108bf8398ba5")"));
    EXPECT_THAT(derived, HasSubstr(R"("token":"a29e0aacf4ee355f151abeb8d7a07a3be62f9fcc6d09d24b9d8fe99489a3e398")"));
    EXPECT_THAT(derived, HasSubstr("secret f46a228c1f291aee0f420b7d128a186dfc5bb9f6507a2e687c7f0f84e3ba2bd5"
                                   "bf5610049c956a84164cea16a1666b2bff4bbf017cfb3dffb9c6ce55ef722108"));
}

TEST_F(ClusterCommands, ANewDiskIsStampedOnceWhileItsServerRuns) {
    up_small();
    const fs::path file = settings("chunk1");
    write_file(file, read_file(file) + "[[disk]]\ndirectory = \"second\"\naddress = \"127.0.0.1:1\"\n");
    EXPECT_TRUE(gabion({"init", "server", "--check", file}));
    EXPECT_FALSE(exists(directory() / "chunk1" / "second"));
    EXPECT_EQ(gabion({"init", "server", "--if-needed", "--json", file}).out, "{\"stamped\":1}\n");
    EXPECT_EQ(gabion({"init", "server", "--if-needed", "--json", file}).out, "{\"stamped\":0}\n");

    write_file(file, read_file(file) + "capacity = \"lots\"\n");
    EXPECT_TRUE(fails_with(gabion({"init", "server", "--check", file}), 1, "capacity"));
}

TEST_F(ClusterCommands, AClusterMadeByHandServesFromTheDisksThatOpen) {
    const Words addresses = free_addresses();
    const fs::path made = scratch() / "by-hand";
    const Words init{"init",
                     "cluster",
                     made,
                     "--master",
                     "m=" + addresses[0],
                     "--chunkserver",
                     "c=" + addresses[1] + "," + addresses[2]};
    ASSERT_TRUE(gabion(init));
    const std::string key = read_file(made / "m" / "secret.key");
    EXPECT_TRUE(fails_with(gabion(init), 1, "exists"));
    EXPECT_EQ(read_file(made / "m" / "secret.key"), key);
    for (const char* name : {"m", "c"}) {
        ASSERT_TRUE(gabion({"init", "server", made / name / "settings.toml"}));
        EXPECT_TRUE(fails_with(gabion({"init", "server", made / name / "settings.toml"}), 1, "already"));
    }
    remove_all(made / "c" / "data1");

    Process master(command({"metamaster", made / "m" / "settings.toml"}));
    Process chunks(command({"chunkserver", made / "c" / "settings.toml"}));
    const std::string client = made / "client" / "settings.toml";
    ASSERT_TRUE(gabion({"put", "-", "/file", "--config", client}, "text"));
    EXPECT_EQ(gabion({"cat", "/file", "--config", client}).out, "text");
    EXPECT_THAT(chunks.err(), HasSubstr(addresses[1] + " is out of service"));
    for (Process* server : {&master, &chunks}) {
        server->signal(SIGTERM);
        EXPECT_EQ(server->wait().status, 0);
    }
}

}  // namespace
}  // namespace gabion::test
