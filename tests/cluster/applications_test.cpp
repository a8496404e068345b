#include <fcntl.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <atomic>
#include <future>
#include <random>

#include "tests/cluster/outcomes.h"
#include "tests/support/cluster/cluster_test.h"

namespace gabion::test {
namespace {

namespace fs = std::filesystem;
using testing::ContainerEq;
using testing::HasSubstr;

/// The output of a script that must succeed. It runs in `directory`, with the arguments as $1 and on.
std::string shell(const fs::path& directory, const std::string& script, const Words& arguments = {}) {
    Command command{.words = {"bash", "-euo", "pipefail", "-c", "cd \"$0\"\n" + script, directory},
                    .environment = {"LC_ALL=C", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1"}};
    command.words.insert(command.words.end(), arguments.begin(), arguments.end());
    const Finished finished = run(command, 2 * patience);
    if (!finished) throw std::runtime_error(script + "\n" + testing::PrintToString(finished));
    return finished.out;
}

/// Like a source tree: mostly small files, and a few that are too large for a pack.
void write_sources(const fs::path& root, std::uint64_t seed) {
    std::mt19937_64 random(seed);
    for (int number = 0; number < 120; ++number) {
        const fs::path path = root / fmt::format("part{}/unit{}/file {}", number % 3, number % 4, number);
        fs::create_directories(path.parent_path());
        const std::size_t size = random() % (number % 40 == 0 ? MiB : 8 * KiB);
        if (!exists(path) || random() % 3 == 0) write_file(path, random_bytes(size, random()));
    }
}

using Applications = MountTest;

TEST_F(Applications, GitClonesCommitsAndCollectsGarbage) {
    const std::string commit = "git add -A; git -c user.name=Test -c user.email=test@localhost commit -qm change";
    const fs::path origin = scratch() / "origin";
    shell(scratch(), "git init -q origin; ln -s part0 origin/shortcut");
    for (std::uint64_t version = 0; version < 3; ++version) {
        write_sources(origin, version);
        shell(origin, commit);
    }
    const std::string check = "git fsck --full --strict; git status --porcelain; git rev-parse HEAD^{tree}";
    shell(a, R"(git clone -q --no-local "$1" clone)", {origin});
    EXPECT_EQ(shell(b / "clone", check), shell(origin, check));

    for (const fs::path& repository : {origin, b / "clone"}) {
        write_sources(repository, 3);
        shell(repository, commit);
    }
    shell(a / "clone", "git gc -q --prune=now");
    EXPECT_THAT(shell(b / "clone", "git count-objects -v"), testing::StartsWith("count: 0\n"));
    EXPECT_EQ(shell(b / "clone", check), shell(origin, check));

    // A clone within one file system links to the objects.
    shell(b, "git clone -q clone linked");
    EXPECT_EQ(shell(a / "linked", "stat -c %h .git/objects/pack/*.pack"), "2\n");
    EXPECT_EQ(shell(a / "linked", check), shell(origin, check));
}

TEST_F(Applications, RsyncFindsNothingToDoTheSecondTime) {
    const fs::path source = scratch() / "source";
    write_sources(source, 1);
    shell(source, R"(
        ln -s nowhere dangling; mkfifo pipe; mkdir -m 2750 empty; : >$'odd\n\xff'; truncate -s 3M sparse
        echo shared >first; ln first part0/second; chmod 4711 first; touch -d '1969-07-20 20:17:40.123456789' first
        setfacl -m u:1234:rw sparse; setfacl -m d:g:5678:rx part1)");
    ASSERT_EQ(error_of(setxattr((source / "first").c_str(), "user.colour", "red\0", 4, 0)), 0);

    const std::string copy = R"(rsync "$1" --itemize-changes --delete --modify-window=-1 "$2/" "copy$1")";
    for (const std::string options : {"-a", "-aHAX"}) {
        EXPECT_THAT(shell(a, copy, {options, source}), HasSubstr("part2/unit3/file 119"));
        EXPECT_EQ(shell(b, copy, {options, source}), "");
        EXPECT_EQ(shell(a, copy, {options, source}), "");
    }
    EXPECT_THAT(describe_tree(b / "copy-aHAX"), ContainerEq(describe_tree(source)));

    write_sources(source, 2);
    fs::remove_all(source / "part1");
    EXPECT_THAT(shell(b, copy, {"-aHAX", source}), HasSubstr("deleting"));
    EXPECT_EQ(shell(a, copy, {"-aHAX", source}), "");
    EXPECT_THAT(describe_tree(a / "copy-aHAX"), ContainerEq(describe_tree(source)));
}

TEST_F(Applications, CMakeBuildsAProgramThatRunsAndRebuildsItAfterAnEdit) {
    write_file(b / "CMakeLists.txt", R"(
        cmake_minimum_required(VERSION 3.20)
        project(greeter CXX)
        add_library(word SHARED word.cpp)
        add_library(speech STATIC speech.cpp)
        add_executable(greeter main.cpp)
        target_link_libraries(speech word)
        target_link_libraries(greeter speech)
        set_target_properties(greeter PROPERTIES BUILD_RPATH_USE_ORIGIN ON))");
    write_file(b / "word.h", R"(#define WORD "hello")");
    write_file(b / "word.cpp", "#include \"word.h\"\nconst char* word() { return WORD; }");
    write_file(b / "speech.cpp", "#include <cstdio>\nconst char* word(); void speak() { std::puts(word()); }");
    write_file(b / "main.cpp", "void speak(); int main() { speak(); }");

    shell(a, R"(cmake -B build -G Ninja -DCMAKE_CXX_COMPILER="$1"; cmake --build build)", {GABION_COMPILER});
    EXPECT_EQ(shell(a, "build/greeter"), "hello\n");
    EXPECT_EQ(shell(b, "build/greeter"), "hello\n");
    EXPECT_THAT(shell(a, "cmake --build build"), HasSubstr("no work to do"));

    shell(b, "sed -i s/hello/again/ word.h");
    EXPECT_THAT(shell(a, "cmake --build build"), testing::Not(HasSubstr("main.cpp")));
    EXPECT_EQ(shell(b, "build/greeter"), "again\n");
}

class Sqlite : public EitherCacheTest {
protected:
    static constexpr int transactions_each = 25;

    static Command sqlite(const fs::path& root, const std::string& statements) {
        return {.words = {"sqlite3", "-init", "/dev/null", "-bail", root / "database"},
                .input = ".timeout 100000\n" + statements};
    }

    static std::string query(const fs::path& root, const std::string& statements) {
        const Finished finished = run(sqlite(root, statements));
        EXPECT_TRUE(finished) << finished;
        return finished.out;
    }

    /// Each transaction numbers a row from a counter, so an update that is lost breaks the primary key.
    void write_from_both(const fs::path& first, const fs::path& second) const {
        query(first, "CREATE TABLE counter(n); INSERT INTO counter VALUES(0); CREATE TABLE log(n PRIMARY KEY, data);");
        std::string statements = "PRAGMA wal_autocheckpoint = 50;\n";
        for (int count = 0; count < transactions_each; ++count) {
            statements +=
                "BEGIN IMMEDIATE; UPDATE counter SET n = n + 1; INSERT INTO log SELECT n, randomblob(6000) FROM "
                "counter;"
                "COMMIT; BEGIN IMMEDIATE; DELETE FROM log; ROLLBACK;\n";
        }
        std::array writers{Process(sqlite(first, statements)), Process(sqlite(second, statements))};
        for (Process& writer : writers) {
            const Finished finished = writer.wait(2 * patience);
            EXPECT_TRUE(finished) << finished;
        }
        for (const fs::path& root : {b, a}) {
            EXPECT_EQ(query(root, "PRAGMA integrity_check; SELECT count(*), max(n) FROM log; SELECT n FROM counter;"),
                      fmt::format("ok\n{0}|{0}\n{0}\n", 2 * transactions_each));
        }
    }
};

TEST_P(Sqlite, InWalModeServesTwoWritersOnOneMount) {
    ASSERT_EQ(query(a, "PRAGMA journal_mode = WAL;"), "wal\n");
    write_from_both(a, a);
    EXPECT_EQ(query(b, "PRAGMA journal_mode;"), "wal\n");
}

TEST_P(Sqlite, InRollbackModeServesWritersOnTwoMounts) {
    ASSERT_EQ(query(a, "PRAGMA journal_mode = DELETE;"), "delete\n");
    write_from_both(a, b);
}

INSTANTIATE_TEST_SUITE_P(Cache, Sqlite, testing::Bool(), EitherCacheTest::name_of);

/// Workers that make, move and remove the same few names, and count what they made and removed.
class Crowd {
public:
    void work(const fs::path& root, std::uint64_t seed) {
        std::mt19937_64 random(seed);
        const auto any_path = [&] { return root / (random() % 4 == 0 ? "inner" : "") / std::to_string(random() % 6); };
        for (int step = 0; step < 400; ++step) {
            const fs::path path = any_path();
            switch (random() % 6) {
                case 0:
                    entries += succeeded(create(path));
                    break;
                case 1:
                    entries += succeeded(mkdir(path.c_str(), 0755));
                    break;
                case 2:
                    entries -= succeeded(unlink(path.c_str()));
                    break;
                case 3:
                    entries -= succeeded(rmdir(path.c_str()));
                    break;
                default:
                    const unsigned flags = random() % 2 == 0 ? RENAME_NOREPLACE : RENAME_EXCHANGE;
                    renames += succeeded(renameat2(AT_FDCWD, path.c_str(), AT_FDCWD, any_path().c_str(), flags));
            }
        }
    }

    static constexpr std::string_view content = "whole";
    std::atomic<int> entries = 0;
    std::atomic<int> renames = 0;

private:
    static int create(const fs::path& path) {
        const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
        if (file < 0) return file;
        EXPECT_EQ(error_of(write(file, content.data(), content.size())), 0);
        EXPECT_EQ(error_of(close(file)), 0);
        return 0;
    }

    static int succeeded(int result) {
        EXPECT_THAT(error_of(result), testing::AnyOf(0, ENOENT, EEXIST, EISDIR, ENOTDIR));
        return result == 0 ? 1 : 0;
    }
};

TEST_F(Applications, TwoMountsCreateRenameAndDeleteInOneDirectory) {
    fs::create_directories(a / "shared/inner");
    Crowd crowd;
    std::array<std::future<void>, 4> workers;
    for (std::size_t number = 0; number < workers.size(); ++number) {
        workers.at(number) =
            std::async(std::launch::async, &Crowd::work, &crowd, (number % 2 == 0 ? a : b) / "shared", number);
    }
    for (std::future<void>& worker : workers) worker.get();

    EXPECT_GT(crowd.renames, 0);
    const std::vector<std::string> tree = describe_tree(a / "shared");
    EXPECT_EQ(tree.size(), crowd.entries + 1);
    EXPECT_THAT(describe_tree(b / "shared"), ContainerEq(tree));
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(b / "shared")) {
        if (entry.is_regular_file()) EXPECT_EQ(read_file(entry), Crowd::content) << entry;
    }
}

}  // namespace
}  // namespace gabion::test
