#include <fcntl.h>
#include <gmock/gmock.h>

#include <csignal>

#include "common/config/files.h"
#include "tests/support/cluster/cluster_test.h"

namespace gabion::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

/// The commands that look after a running cluster.
class Operations : public ClusterTest {
protected:
    /// All that a command says, which must end with `status`.
    std::string said(const Words& arguments, int status = 0, std::string input = {}) const {
        const Finished finished = gabion(arguments, std::move(input));
        EXPECT_EQ(finished.status, status) << testing::PrintToString(arguments) << finished;
        return finished.out + finished.err;
    }

    void put(const std::string& path) const { said({"put", "-", path}, 0, data); }
    void expect_intact(const std::string& path) const { EXPECT_TRUE(said({"cat", path}) == data) << path; }

    [[nodiscard]] bool comes_to_say(const Words& arguments, std::string_view text) const {
        return eventually([&] { return gabion(arguments).out.contains(text); });
    }

    [[nodiscard]] bool becomes_clean() const { return comes_to_say({"fsck", "--json"}, R"("findings":[])"); }

    [[nodiscard]] bool each_disk_comes_to_hold_a_replica() const {
        return eventually([&] { return !said({"node", "list", "--json"}).contains(R"("replicas":0)"); });
    }

    [[nodiscard]] fs::path settings(const std::string& name) const { return directory() / name / "settings.toml"; }

    /// A chunk server's port on another loopback address, where nobody listens.
    [[nodiscard]] std::string spare_address() const {
        const std::string taken = must(load_chunk_server_config(settings("chunk1"))).disks[0].settings.address;
        return "127.0.0.2" + taken.substr(taken.find(':'));
    }

    /// They are emptied first, or the server could mend them from the descriptors that it still has open.
    void remove_chunk_files(const std::string& server) const {
        for (const fs::path& file : fs::directory_iterator(directory() / server / "data" / "chunks")) {
            std::error_code replaced_meanwhile;
            resize_file(file, 0, replaced_meanwhile);
            remove(file);
        }
    }

    const std::string data = random_bytes(3 * MiB, 1);
};

TEST_F(Operations, AServerIsDrainedOnceThereIsAnotherAndThenRemoved) {
    up({"--masters", "1", "--chunkservers", "2"});
    put("/file");
    EXPECT_THAT(said({"node", "remove", "chunk1"}, 1), HasSubstr("drain"));
    EXPECT_THAT(said({"node", "drain", "chunk9"}, 1), HasSubstr("node list"));
    EXPECT_THAT(said({"node", "drain", "chunk1"}, 1), HasSubstr("cannot move"));
    EXPECT_THAT(said({"node", "list"}), HasSubstr("up, draining"));
    said({"node", "drain", "chunk1", "--undo"});
    EXPECT_THAT(said({"node", "list", "--json"}), Not(HasSubstr(R"("draining":true)")));

    said({"node", "drain", "chunk1", "--no-wait"});
    up({"--chunkservers", "3"});
    EXPECT_THAT(said({"node", "drain", "chunk1"}), HasSubstr("is empty"));
    said({"node", "remove", "chunk1"});
    EXPECT_THAT(said({"node", "list"}), Not(HasSubstr("chunk1")));
    kill({"chunk1"});
    EXPECT_TRUE(becomes_clean());
    expect_intact("/file");
    EXPECT_THAT(said({"local", "up", directory(), "--chunkservers", "2"}, 1), HasSubstr("can only add"));
}

TEST_F(Operations, OkToStopGivesItsReasons) {
    up();
    put("/file");
    EXPECT_EQ(said({"node", "ok-to-stop", "master1", "chunk1", "--json"}), "{\"ok\":true,\"reasons\":[]}\n");
    EXPECT_THAT(said({"node", "ok-to-stop", "master1", "master2"}, 1), HasSubstr("no quorum"));
    EXPECT_THAT(said({"node", "ok-to-stop", "chunk1", "chunk2"}, 1), HasSubstr("too few copies"));
    EXPECT_THAT(said({"node", "ok-to-stop", "chunk9"}, 1), HasSubstr("chunk9"));
}

TEST_F(Operations, AnAddedMasterTakesOverFromTheOnlyOne) {
    up({"--masters", "1", "--chunkservers", "1"});
    put("/file");
    const Words add{"node", "add", scratch(), "--master", "second=" + spare_address(), "--set", "copies=1"};
    said(add);
    const fs::path file = scratch() / "second" / "settings.toml";
    const std::string written = read_file(file);
    said(add);
    EXPECT_EQ(read_file(file), written);
    said({"init", "server", file});
    Process second(command({"metamaster", file}));
    said({"status", "--wait", "50"});

    // The admin's file names only the first master, so it is brought up to date as an operator would.
    ClientConfig admin = must(load_client_config(config()));
    admin.settings.cluster = must(load_master_config(file)).settings.cluster;
    write_file(config(), to_toml(admin, "secret.key"));
    said({"node", "remove", "master1"});
    ASSERT_TRUE(comes_to_say({"status", "--json"}, R"("leader":"second")")) << second.err();
    kill({"master1"});
    expect_intact("/file");
    put("/other");
    EXPECT_THAT(said({"node", "remove", "second"}, 1), HasSubstr("quorum"));
    second.signal(SIGTERM);
    EXPECT_TRUE(second.wait());
}

TEST_F(Operations, ARefusedServerLeavesNoFolder) {
    up({"--masters", "1", "--chunkservers", "1"});
    const std::string master = must(load_client_config(config())).settings.cluster.masters[0].address;
    const std::string fresh = "new=" + spare_address();
    const fs::path plan = scratch() / "plan";
    create_directory(plan);
    said({"node", "add", plan}, 2);
    said({"node", "add", plan, "--master", fresh, "--chunkserver", fresh}, 2);
    EXPECT_THAT(said({"node", "add", plan, "--master", "chunk1=" + spare_address()}, 1), HasSubstr("already has"));
    EXPECT_THAT(said({"node", "add", plan, "--chunkserver", "new=" + master}, 1), HasSubstr("address of master1"));
    EXPECT_THAT(said({"node", "add", plan, "--chunkserver", fresh, "--config", settings("client")}, 1),
                HasSubstr("admin's settings"));
    EXPECT_TRUE(is_empty(plan));
    EXPECT_THAT(said({"node", "add", directory(), "--chunkserver", "chunk1=" + spare_address()}, 1),
                HasSubstr("is for another"));
    EXPECT_TRUE(exists(settings("chunk1")));
}

TEST_F(Operations, WipedServersRejoinOnlyOnceTheyAreStampedByHand) {
    up();
    put("/file");
    const Words wiped{"master2", "chunk2"};
    kill(wiped);
    for (const std::string& name : wiped) remove_all(directory() / name / "data");
    for (const std::string& name : wiped) {
        EXPECT_THAT(said({"local", "up", directory()}, 1), HasSubstr("not stamped"));
        said({"init", "server", settings(name)});
    }
    up();
    ASSERT_TRUE(becomes_clean());
    EXPECT_TRUE(each_disk_comes_to_hold_a_replica());
    kill({"master1", "chunk1"});
    expect_intact("/file");
}

TEST_F(Operations, FsckMendsASpareCopyAndNamesAFileThatHasNone) {
    up({"--masters", "1", "--chunkservers", "2"});
    said({"mkdir", "-p", "/a/b", "/empty"});
    put("/a/b/file");
    must(connect().symlink("b/file", "/a/link"));
    EXPECT_EQ(gabion({"fsck", "--json"}).out, R"({"directories":4,"files":2,"chunks":1,"serious":0,"findings":[]})"
                                              "\n");
    remove_chunk_files("chunk1");
    EXPECT_THAT(said({"fsck"}), HasSubstr("warning: /a/b/file: "));
    ASSERT_TRUE(becomes_clean());

    remove_chunk_files("chunk1");
    remove_chunk_files("chunk2");
    EXPECT_THAT(said({"fsck", "/a"}, 1), HasSubstr("DAMAGED: /a/b/file: "));
    EXPECT_THAT(said({"fsck", "/a/link"}, 1), HasSubstr("DAMAGED: /a/link: "));
    said({"fsck", "/empty"});
    EXPECT_THAT(said({"fsck", "/missing"}, 1), HasSubstr("/missing"));
    said({"rm", "/a/b/file"});
    said({"fsck"});
}

TEST_F(Operations, FsckPassesOverWhatVanishesMeanwhile) {
    up({"--masters", "1", "--chunkservers", "1"});
    const Client client = connect();
    for (int number = 0; number < 100; ++number) {
        const std::string folder = fmt::format("/tree/{}", number);
        must(client.make_directories(folder));
        must(must(client.appender(folder + "/file")).append("text"));
    }
    Process removal(command({"rm", "-r", "/tree"}));
    do {
        EXPECT_THAT(said({"fsck", "--json"}), HasSubstr(R"("findings":[])"));
    } while (is_running(removal.pid()));
    EXPECT_TRUE(removal.wait());
}

TEST_F(Operations, CopiesAreInheritedAndMadeUpInTheBackground) {
    up({"--masters", "1"});
    said({"mkdir", "/scratch"});
    EXPECT_EQ(said({"copies", "/scratch"}), "3\n");
    EXPECT_EQ(said({"copies", "/scratch", "1"}), "1\n");
    put("/scratch/file");
    EXPECT_EQ(said({"copies", "/scratch/file", "--json"}), "{\"path\":\"/scratch/file\",\"copies\":1}\n");
    said({"copies", "/scratch/file", "0"}, 2);
    EXPECT_EQ(connect().set_copies("/scratch/file", 6).error().code, Errc::invalid_argument);

    said({"copies", "/scratch/file", "3"});
    ASSERT_TRUE(becomes_clean());
    EXPECT_TRUE(each_disk_comes_to_hold_a_replica());
    expect_intact("/scratch/file");
}

class FullCluster : public Operations {
protected:
    static constexpr std::uint64_t capacity = 32 * MiB;

    void SetUp() override {
        up({"--masters", "1", "--capacity", std::to_string(capacity)});
        put("/kept");
    }

    /// Calls `write` with one offset after another, until it returns an errno or has written far more than fits.
    int fill(const std::function<int(std::uint64_t)>& write) const {
        for (std::uint64_t offset = 0; offset < 4 * capacity; offset += data.size()) {
            if (const int error = write(offset); error != 0) return error;
        }
        return 0;
    }
};

// A call that waited for room would end with a timeout, and not with ENOSPC.
TEST_F(FullCluster, TheLibraryIsRefusedUntilAFileIsDeleted) {
    const Client client = connect();
    const auto errno_of = [](const auto& result) { return result ? 0 : to_errno(result.error().code); };
    {
        File file = must(client.open("/filler", OpenMode::create));
        const auto write = [&](std::uint64_t offset) {
            const Result<> written = file.write(offset, data);
            return errno_of(written ? file.sync() : written);
        };
        EXPECT_EQ(fill(write), ENOSPC);
        Appender log = must(client.appender("/log"));
        EXPECT_EQ(fill([&](std::uint64_t) { return errno_of(log.append(data)); }), ENOSPC);
    }
    down();
    up();
    expect_intact("/kept");
    must(client.remove("/filler"));
    ASSERT_TRUE(eventually([&] { return gabion({"put", "-", "/after"}, data).status == 0; }));
    expect_intact("/after");
}

TEST_F(FullCluster, TheMountIsRefusedUntilAFileIsDeleted) {
    if (!fuse_available()) GTEST_SKIP() << "FUSE is unavailable here";
    const fs::path root = mount("b", {"timeout=50"});
    const auto write_to = [&](const std::string& name, std::uint64_t offset) {
        const Descriptor file(root / name, O_WRONLY | O_CREAT);
        const int error = error_of(pwrite(file.number(), data.data(), data.size(), static_cast<off_t>(offset)));
        return error != 0 ? error : error_of(fsync(file.number()));
    };
    EXPECT_EQ(fill([&](std::uint64_t offset) { return write_to("filler", offset); }), ENOSPC);
    EXPECT_TRUE(read_file(root / "kept") == data);
    EXPECT_TRUE(remove(root / "filler"));
    ASSERT_TRUE(eventually([&] { return write_to("after", 0) == 0; }));
    expect_intact("/after");
}

}  // namespace
}  // namespace gabion::test
