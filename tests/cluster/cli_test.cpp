#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/sysmacros.h>

#include <csignal>

#include "tests/support/cluster/cluster_test.h"

namespace gabion::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

/// The commands that work on files.
class FileCommands : public ClusterTest {
protected:
    void SetUp() override { up({"--masters", "1", "--chunkservers", "1"}); }

    /// What a command that must succeed prints.
    [[nodiscard]] std::string out(const Words& arguments, std::string input = {}) const {
        const Finished finished = gabion(arguments, std::move(input));
        EXPECT_TRUE(finished) << finished;
        EXPECT_EQ(finished.err, "");
        return finished.out;
    }

    void quietly(const Words& arguments, std::string input = {}) const {
        EXPECT_EQ(out(arguments, std::move(input)), "");
    }

    /// What a command that must fail complains of.
    [[nodiscard]] std::string failure(const Words& arguments, std::string input = {}) const {
        const Finished finished = gabion(arguments, std::move(input));
        EXPECT_EQ(finished.status, 1) << finished;
        return finished.err;
    }

    /// A command whose input is a pipe that the test writes to through `pipe()`.
    [[nodiscard]] Command fed_by_pipe(const std::string& arguments) const {
        EXPECT_EQ(mkfifo(pipe().c_str(), 0600), 0);
        Command piped = command({});
        piped.words = {"sh", "-c", R"(exec "$0" )" + arguments + R"( < "$1")", executable(), pipe()};
        return piped;
    }

    [[nodiscard]] fs::path pipe() const { return scratch() / "pipe"; }
};

/// Every name with its type, mode, link count, time and link target.
std::string description_of(const fs::path& tree) {
    return run({{"sh", "-c", R"(cd "$0" && find . -printf '%p %y %m %n %T@ %l\n' | sort)", tree}}).out;
}

TEST_F(FileCommands, ATreeComesBackWithItsModesTimesAndLinks) {
    const fs::path tree = scratch() / "tree";
    create_directories(tree / "sub" / "empty");
    write_file(tree / "sub" / "large", random_bytes((5 * MiB) + 1, 1));
    write_file(tree / "nothing", "");
    write_file(tree / "not \xFF utf-8", "odd");
    fs::create_symlink("/nowhere", tree / "link");
    permissions(tree / "nothing", fs::perms(0751));
    permissions(tree / "sub" / "empty", fs::perms(0500));

    quietly({"put", tree, "/"});
    quietly({"put", tree, "/"});
    quietly({"get", "/tree", scratch() / "back"});
    EXPECT_TRUE(run({{"diff", "-r", "--no-dereference", tree, scratch() / "back"}}));
    EXPECT_THAT(description_of(tree), HasSubstr("./nothing f 751"));
    EXPECT_EQ(description_of(scratch() / "back"), description_of(tree));
    EXPECT_EQ(out({"ls", "/tree"}), "link\nnot \xFF utf-8\nnothing\nsub\n");
    EXPECT_THAT(out({"ls", "--json", "/tree"}), HasSubstr(R"("name":"not \ufffd utf-8")"));
    EXPECT_THAT(out({"ls", "-l", "/tree"}), testing::AllOf(HasSubstr("link -> /nowhere\n"), HasSubstr("-rwxr-x--x")));
}

TEST_F(FileCommands, ATreeKeepsItsHardLinksAndFifos) {
    const fs::path tree = scratch() / "tree";
    const fs::path back = scratch() / "back" / "tree";
    create_directory(back.parent_path());
    create_directories(tree / "sub");
    write_file(tree / "a", "shared");
    create_hard_link(tree / "a", tree / "b");
    create_hard_link(tree / "a", tree / "sub" / "c");
    ASSERT_EQ(mkfifo((tree / "fifo").c_str(), 0640), 0);
    for (int round = 0; round < 2; ++round) {
        quietly({"put", tree, "/"});
        quietly({"get", "/tree", back.parent_path()});
        EXPECT_EQ(description_of(back), description_of(tree));
    }
    EXPECT_EQ(read_file(back / "sub" / "c"), "shared");
    EXPECT_THAT(out({"ls", "-l", "/tree"}), testing::AllOf(HasSubstr("prw-r-----   1 "), HasSubstr("r--   3 ")));
    EXPECT_THAT(out({"fsck", "--json"}), HasSubstr(R"("files":2,"chunks":1,"serious":0)"));
    EXPECT_THAT(failure({"cat", "/tree/fifo"}), HasSubstr("FIFO"));
    quietly({"rm", "-r", "/tree/a", "/tree/sub", "/tree/fifo"});
    EXPECT_THAT(out({"stat", "--json", "/tree/b"}), HasSubstr(R"("links":1,)"));
}

TEST_F(FileCommands, ADeviceIsShownButNotCopied) {
    must(connect().make_special("/disk", FileType::block_device, 0666, makedev(8, 1)));
    quietly({"put", "-", "/file"}, "text");
    EXPECT_THAT(out({"ls", "-l"}), testing::AllOf(HasSubstr("brw-rw-rw-"), HasSubstr(" 8, 1 ")));
    EXPECT_THAT(out({"stat", "--json", "/disk"}), HasSubstr(R"("device":{"major":8,"minor":1})"));
    EXPECT_THAT(failure({"get", "/", scratch() / "back"}), HasSubstr("/disk: skipped"));
    EXPECT_FALSE(exists(scratch() / "back" / "disk"));
    EXPECT_EQ(read_file(scratch() / "back" / "file"), "text");
}

TEST_F(FileCommands, ASparseFileKeepsItsHoles) {
    const std::string middle = random_bytes(MiB + 5, 1);
    for (const std::uint64_t size : {(8 * GiB) + middle.size(), 16 * GiB}) {
        const Descriptor sparse(scratch() / "sparse", O_WRONLY | O_CREAT);
        sparse.write_at(block_size, "early");
        sparse.write_at(8 * GiB, middle);
        resize_file(scratch() / "sparse", size);
        quietly({"put", scratch() / "sparse", "/"});
        quietly({"get", "/sparse", scratch() / "back"});

        const Descriptor back(scratch() / "back", O_RDONLY);
        EXPECT_LT(must(connect().stat("/sparse")).allocated, 2 * MiB);
        EXPECT_LT(back.status().st_blocks * S_BLKSIZE, 2 * MiB);
        EXPECT_EQ(back.status().st_size, size);
        EXPECT_EQ(back.read_at(block_size - 1, 7), std::string("\0early\0", 7));
        EXPECT_TRUE(back.read_at(8 * GiB, middle.size()) == middle);
    }
}

TEST_F(FileCommands, TargetsFollowTheRulesOfCp) {
    quietly({"put", "-", "/a"}, "first");
    quietly({"put", "-", "/b"}, "second");
    quietly({"get", "/a", "/b", scratch()});
    EXPECT_EQ(read_file(scratch() / "b"), "second");
    EXPECT_EQ(out({"get", "/a", "-"}), "first");
    EXPECT_THAT(failure({"get", "/a", "/b", scratch() / "a"}), HasSubstr("need a directory"));
    EXPECT_THAT(failure({"put", scratch() / "a", "/missing/"}), HasSubstr("not a directory"));
    EXPECT_THAT(failure({"put", "-", "/"}), HasSubstr("needs a file's name"));

    fs::create_symlink("a", scratch() / "link");
    quietly({"get", "/b", scratch() / "link"});
    EXPECT_EQ(read_file(scratch() / "a"), "second");

    ASSERT_EQ(mkfifo(pipe().c_str(), 0600), 0);
    Process reader({{"cat", pipe()}});
    quietly({"get", "/a", pipe()});
    EXPECT_EQ(reader.wait().out, "first");

    EXPECT_TRUE(run(
        {{"sh", "-c", R"("$0" --config "$1" get /a /dev/stdout >> "$2")", executable(), config(), scratch() / "b"}}));
    EXPECT_EQ(read_file(scratch() / "b"), "secondfirst");
}

TEST_F(FileCommands, AnInterruptedCopyLeavesTheTargetAndNothingElse) {
    quietly({"put", "-", "/file"}, "precious");
    Process put(fed_by_pipe("put - /file"));
    const Descriptor input(pipe(), O_WRONLY);
    input.write(random_bytes(2 * MiB, 1));
    put.signal(SIGTERM);
    EXPECT_EQ(put.wait().status, 128 + SIGTERM);
    EXPECT_EQ(out({"cat", "/file"}), "precious");
    EXPECT_EQ(out({"ls"}), "file\n");
}

TEST_F(FileCommands, NamesAreMadeMovedAndRemoved) {
    quietly({"mkdir", "-p", "/a/b", "[x,y]", "status"});
    quietly({"put", "-", "/file"}, "text");
    quietly({"mv", "/file", "[x,y]", "/a"});
    EXPECT_EQ(out({"ls", "a"}), "[x,y]\nb\nfile\n");
    EXPECT_THAT(out({"stat", "--json", "/a/file"}), HasSubstr(R"("type":"file","size":4,)"));
    EXPECT_THAT(failure({"mkdir", "/no/parent"}), HasSubstr("/no/parent"));
    EXPECT_THAT(failure({"rm", "/a"}), HasSubstr("-r"));
    EXPECT_THAT(failure({"rm", "-r", "/"}), HasSubstr("refusing"));
    EXPECT_THAT(failure({"rm", "-r", "/missing", "/a"}), HasSubstr("/missing"));
    EXPECT_EQ(out({"ls"}), "status\n");
}

TEST_F(FileCommands, EachLineIsARecordAndTailFindsTheLast) {
    EXPECT_EQ(out({"append", "/log", "--offsets"}, "one\n\nthree\r\n"), "0\n4\n5\n");
    EXPECT_EQ(out({"tail", "-n", "2", "/log"}), "\nthree\r\n");
    EXPECT_EQ(out({"append", "/log", "--offsets"}, "unfinished"), "12\n");
    EXPECT_EQ(out({"tail", "-n", "1", "/log"}), "unfinished");
    EXPECT_EQ(out({"tail", "-n", "+3", "/log"}), "three\r\nunfinished");
    EXPECT_EQ(out({"tail", "/log"}), "one\n\nthree\r\nunfinished");
}

TEST_F(FileCommands, OffsetsAndFollowedLinesAppearWhileTheInputIsIdle) {
    quietly({"append", "/log"}, "old\n");
    Process tail(command({"tail", "-f", "/log"}));
    Process append(fed_by_pipe("append /log --offsets"));
    Descriptor input(pipe(), O_WRONLY);
    input.write("new\nhalf");
    EXPECT_TRUE(eventually([&] { return append.out() == "4\n" && tail.out() == "old\nnew\n"; }));
    input.close();
    EXPECT_EQ(append.wait().out, "4\n8\n");
    tail.signal(SIGTERM);
    EXPECT_EQ(tail.wait().err, "");
}

TEST_F(FileCommands, ALineOverTheLimitIsNamedAndEndsTheInput) {
    const std::string largest = std::string((16 * MiB) - 1, 'x') + '\n';
    EXPECT_THAT(failure({"append", "/log"}, "one\n" + largest + "x" + largest + "four\n"),
                HasSubstr("line 3 is over the record limit of 16 MiB"));
    EXPECT_TRUE(out({"cat", "/log"}) == "one\n" + largest);
}

TEST_F(FileCommands, TheBenchmarkReportsAndLeavesNoFile) {
    EXPECT_THAT(out({"bench", "append", "--size", "100", "--in-flight", "8", "--seconds", "0.2", "--json"}),
                testing::ContainsRegex(R"("records_per_second":[1-9])"));
    EXPECT_EQ(out({"ls"}), "");
}

TEST_F(FileCommands, TheSettingsFileIsNamedBeforeOrAfterTheCommand) {
    EXPECT_TRUE(run({{executable(), "--config", config(), "mkdir", "/a"}}));
    EXPECT_EQ(run({{executable(), "ls", "--config", config()}}).out, "a\n");
    const Finished unnamed = run({{executable(), "ls"}});
    EXPECT_EQ(unnamed.status, 2);
    EXPECT_THAT(unnamed.err, HasSubstr("GABION_CONFIG"));
}

}  // namespace
}  // namespace gabion::test
