#include <gabion/client.h>
#include <gmock/gmock.h>
#include <sys/sysmacros.h>

#include <csignal>
#include <future>
#include <thread>

#include "common/base/buffer.h"
#include "common/config/files.h"
#include "tests/support/cluster/cluster_test.h"

namespace gabion::test {
namespace {

using testing::HasSubstr;

template <class T>
std::optional<Errc> code_of(const Result<T>& result) {
    return result ? std::nullopt : std::optional(result.error().code);
}

std::string content(const Client& client, std::string_view path) {
    const File file = must(client.open(path));
    std::string bytes(must(file.size()) + 1, '?');
    bytes.resize(must(file.read(0, std::as_writable_bytes(std::span(bytes)))));
    return bytes;
}

Result<std::string> read_some(Follower& follower, Timeout timeout = patience) {
    std::string bytes(100, '?');
    bytes.resize(TRY(follower.read(std::as_writable_bytes(std::span(bytes)), timeout)));
    return bytes;
}

std::vector<std::string> names_in(const Result<std::vector<DirectoryEntry>>& listing) {
    std::vector<std::string> names;
    for (const DirectoryEntry& entry : must(listing)) names.push_back(entry.name);
    return names;
}

class Library : public ClusterTest {
protected:
    void SetUp() override { up({"--masters", "1", "--chunkservers", "2"}); }
};

TEST_F(Library, NamesAreMadeListedRenamedAndRemoved) {
    const Client client = connect();
    must(client.make_directories("/a/b/c"));
    must(client.make_directories("a/b/"));
    must(client.symlink("b/c", "/a/link"));
    must(must(client.open("/a/link/file", OpenMode::create_new, 0640)).close());
    EXPECT_THAT(names_in(client.list("/a")), testing::ElementsAre("b", "link"));
    EXPECT_THAT(names_in(client.list("/a", "", 1)), testing::ElementsAre("b"));
    EXPECT_THAT(names_in(client.list("/a", "b")), testing::ElementsAre("link"));
    EXPECT_EQ(must(client.read_link("/a/link")), "b/c");
    EXPECT_EQ(must(client.stat("/a/link")).type, FileType::directory);
    EXPECT_EQ(must(client.stat("/a/link", Symlink::itself)).type, FileType::symlink);

    must(client.rename("/a/b/c/file", "/moved"));
    must(client.set_attributes("/moved", {.modified = FileTime(5s)}));
    const FileInfo moved = must(connect().stat("/moved"));
    EXPECT_EQ(moved.mode, 0640U);
    EXPECT_EQ(moved.modified, FileTime(5s));
    EXPECT_GT(must(client.usage()).free_bytes, 0U);

    for (const char* path : {"/moved", "/a/link", "/a/b/c", "/a/b", "/a"}) must(client.remove(path));
    EXPECT_THAT(names_in(client.list("/")), testing::IsEmpty());
}

TEST_F(Library, AFailureHasItsCodeAndNamesThePath) {
    const Client client = connect();
    must(client.make_directories("/a/b"));
    must(client.symlink("nowhere", "/broken"));
    must(client.open("/file", OpenMode::create));
    EXPECT_THAT(client.stat("/a/missing").error().message, HasSubstr("/a/missing"));
    EXPECT_EQ(code_of(client.stat("/a/missing")), Errc::not_found);
    EXPECT_EQ(code_of(client.stat("")), Errc::invalid_argument);
    EXPECT_EQ(code_of(client.make_directory("/a")), Errc::exists);
    EXPECT_EQ(code_of(client.make_directories("/file")), Errc::exists);
    EXPECT_EQ(code_of(client.remove("/a")), Errc::not_empty);
    EXPECT_EQ(code_of(client.list("/file")), Errc::not_directory);
    EXPECT_EQ(code_of(client.open("/a")), Errc::is_directory);
    EXPECT_EQ(code_of(client.open("/file", OpenMode::create_new)), Errc::exists);
    EXPECT_EQ(code_of(client.rename("/broken", "/file", Overwrite::no)), Errc::exists);
    EXPECT_EQ(code_of(client.appender("/broken")), Errc::not_found);
    EXPECT_EQ(code_of(must(client.open("/file")).write(0, "x")), Errc::permission_denied);
}

TEST_F(Library, WhatOneClientWritesAnotherReads) {
    const Client client = connect();
    std::string expected = random_bytes((3 * MiB) + 5, 1);
    File file = must(client.open("/file", OpenMode::create));
    must(file.write(0, expected));
    must(file.write(MiB - 1, "patch"));
    must(file.truncate(2 * MiB));
    must(file.write((2 * MiB) + 3, "end"));
    must(file.close());

    expected.replace(MiB - 1, 5, "patch").resize(2 * MiB);
    EXPECT_TRUE(content(connect(), "/file") == expected + std::string(3, '\0') + "end");
    EXPECT_EQ(code_of(file.write(0, "late")), Errc::closed);
    EXPECT_EQ(code_of(file.close()), Errc::closed);
}

TEST_F(Library, AFileLivesOnUnderAnotherNameAndNamesAreExchanged) {
    const Client client = connect();
    must(must(client.open("/a", OpenMode::create)).write(0, "text"));
    must(client.make_directory("/d"));
    must(client.link("/a", "/d/b"));
    EXPECT_EQ(must(connect().stat("/a")).links, 2U);
    EXPECT_EQ(code_of(client.link("/a", "/d/b")), Errc::exists);
    EXPECT_EQ(code_of(client.link("/a", "/c/")), Errc::is_directory);
    EXPECT_EQ(code_of(client.link("/d", "/e")), Errc::not_permitted);
    EXPECT_EQ(code_of(client.exchange("/a", "/missing")), Errc::not_found);

    must(client.exchange("/a", "/d/"));
    EXPECT_EQ(must(client.stat("/d")).inode, must(client.stat("/a/b")).inode);
    must(client.remove("/d"));
    EXPECT_EQ(must(client.stat("/a/b")).links, 1U);
    EXPECT_EQ(content(connect(), "/a/b"), "text");
}

TEST_F(Library, SpecialFilesKeepTheirTypeAndDeviceAndCannotBeOpened) {
    const Client client = connect();
    for (const FileType type : {FileType::fifo, FileType::socket, FileType::character_device, FileType::block_device}) {
        must(client.make_special("/node", type, 0600, makedev(300, 70'000)));
        const FileInfo info = must(connect().stat("/node"));
        EXPECT_EQ(info.type, type);
        EXPECT_EQ(info.device, type >= FileType::character_device ? makedev(300, 70'000) : 0);
        EXPECT_EQ(must(client.list("/")).at(0).type, type);
        EXPECT_EQ(code_of(client.open("/node")), Errc::invalid_argument);
        must(client.remove("/node"));
    }
    EXPECT_EQ(code_of(client.make_special("/node", FileType::directory)), Errc::invalid_argument);
}

TEST_F(Library, ExtendedAttributesAreSetReplacedAndRemoved) {
    const Client client = connect();
    const Client other = connect();
    const std::string value("any\0bytes", 9);
    must(client.make_directory("/d"));
    EXPECT_EQ(code_of(other.xattr("/d", "user.a")), Errc::no_attribute);
    EXPECT_EQ(code_of(client.set_xattr("/d", "user.a", value, SetXattr::replace)), Errc::no_attribute);
    must(client.set_xattr("/d", "user.a", value, SetXattr::create));
    EXPECT_EQ(code_of(client.set_xattr("/d", "user.a", "", SetXattr::create)), Errc::exists);
    must(client.set_xattr("/d", "user.b", ""));
    EXPECT_EQ(must(other.xattr("/d", "user.a")), value);
    must(client.remove_xattr("/d", "user.a"));
    EXPECT_THAT(must(other.xattrs("/d")), testing::ElementsAre(testing::Pair("user.b", "")));
}

TEST_F(Library, APunchedRangeReadsAsZerosAndIsFoundAsAHole) {
    std::string expected = random_bytes(2 * MiB, 1);
    File file = must(connect().open("/file", OpenMode::create));
    must(file.write(0, expected));
    must(file.punch({100, MiB}));
    must(file.punch({.offset = (2 * MiB) - block_size}));
    must(file.close());

    const Client other = connect();
    expected.replace(100, MiB, MiB, '\0').replace((2 * MiB) - block_size, block_size, block_size, '\0');
    EXPECT_TRUE(content(other, "/file") == expected);
    File again = must(other.open("/file"));
    EXPECT_EQ(must(again.stat()).allocated, MiB);
    EXPECT_EQ(must(again.next_hole(0)), block_size);
    EXPECT_EQ(must(again.next_data(block_size)), MiB);
    EXPECT_EQ(must(again.next_data((2 * MiB) - 1)), std::nullopt);
    EXPECT_EQ(must(again.next_hole(2 * MiB)), std::nullopt);
    EXPECT_EQ(code_of(again.punch({})), Errc::permission_denied);
}

TEST_F(Library, EachFileOwnsItsLocksUntilItIsClosed) {
    const Client client = connect();
    for (const Client& rival : {client, connect()}) {
        File one = must(client.open("/file", OpenMode::create));
        File two = must(rival.open("/file", OpenMode::write));
        must(one.lock(LockKind::shared));
        EXPECT_TRUE(must(two.try_lock(LockKind::shared)));
        EXPECT_FALSE(must(one.try_lock(LockKind::exclusive)));
        must(two.unlock());
        EXPECT_TRUE(must(one.try_lock(LockKind::exclusive)));

        must(one.lock({0, 100}, LockKind::exclusive));
        must(one.unlock({10, 10}));
        EXPECT_TRUE(must(two.try_lock({10, 10}, LockKind::exclusive)));
        EXPECT_FALSE(must(two.try_lock({99, 1}, LockKind::shared)));
        EXPECT_TRUE(must(two.try_lock({.offset = 100}, LockKind::exclusive)));
        must(one.close());
        EXPECT_TRUE(must(two.try_lock(LockKind::exclusive)));
        EXPECT_TRUE(must(two.try_lock({}, LockKind::exclusive)));
        EXPECT_EQ(code_of(two.lock({5, 0}, LockKind::shared)), Errc::invalid_argument);
    }
    EXPECT_EQ(code_of(must(client.open("/file")).lock({}, LockKind::exclusive)), Errc::permission_denied);
}

TEST_F(Library, AWaitForALockEndsWithItsReleaseATimeoutOrAClose) {
    File holder = must(connect().open("/file", OpenMode::create));
    must(holder.lock(LockKind::exclusive));
    const Client client = connect();
    File quitter = must(client.open("/file"));
    File waiter = must(client.open("/file"));
    EXPECT_EQ(code_of(waiter.lock(LockKind::shared, 100ms)), Errc::timed_out);

    auto quitting = std::async(std::launch::async, [&] { return quitter.lock(LockKind::shared, no_timeout); });
    auto waiting = std::async(std::launch::async, [&] { return waiter.lock(LockKind::exclusive); });
    EXPECT_EQ(waiting.wait_for(100ms), std::future_status::timeout);
    must(quitter.close());
    EXPECT_EQ(code_of(quitting.get()), Errc::closed);
    must(holder.write(0, "guarded"));
    must(holder.unlock());
    must(waiting.get());
    EXPECT_EQ(content(client, "/file"), "guarded");
}

TEST_F(Library, RecordsOfRacingAppendersLandInOrderAtTheirOffsets) {
    const auto record = [](std::size_t writer, std::size_t number) {
        return random_bytes(number % 1000 == 500 ? 2 * MiB : 1 + (number % 300), (writer << 32U) + number);
    };
    const auto write_all = [&](std::size_t writer) {
        Appender appender = must(connect().appender("/log"));
        std::vector<PendingAppend> pending;
        while (pending.size() < 3000) pending.push_back(must(appender.submit(record(writer, pending.size()))));
        must(appender.flush());
        EXPECT_TRUE(std::ranges::all_of(pending, &PendingAppend::ready));
        return pending;
    };
    std::vector<std::future<std::vector<PendingAppend>>> writers;
    while (writers.size() < 3) writers.push_back(std::async(std::launch::async, write_all, writers.size()));
    for (const auto& writer : writers) writer.wait();

    const std::string file = content(connect(), "/log");
    std::size_t total = 0;
    for (std::size_t writer = 0; writer < writers.size(); ++writer) {
        std::uint64_t end = 0;
        for (std::size_t number = 0; const PendingAppend& pending : writers[writer].get()) {
            const std::string expected = record(writer, number++);
            const std::uint64_t offset = must(pending.wait());
            ASSERT_GE(offset, end);
            ASSERT_EQ(file.compare(offset, expected.size(), expected), 0);
            end = offset + expected.size();
            total += expected.size();
        }
    }
    EXPECT_EQ(file.size(), total);
}

TEST_F(Library, ThreadsShareAnAppender) {
    const Client client = connect();
    Appender appender = must(client.appender("/log"));
    std::string expected(400, '?');
    {
        std::vector<std::jthread> threads;
        for (const char letter : {'a', 'b', 'c', 'd'}) {
            threads.emplace_back([&, letter] {
                for (int count = 0; count < 100; ++count)
                    expected.at(must(appender.append(std::string(1, letter)))) = letter;
            });
        }
    }
    EXPECT_EQ(content(client, "/log"), expected);
}

TEST_F(Library, ARecordOverTheLimitChangesNothing) {
    Appender appender = must(connect().appender("/log"));
    const std::string largest(Appender::max_record_size, 'x');
    EXPECT_EQ(code_of(appender.append(largest + "x")), Errc::too_large);
    EXPECT_EQ(code_of(appender.append("")), Errc::invalid_argument);
    EXPECT_EQ(must(appender.append(largest)), 0U);
    EXPECT_EQ(must(appender.append("next")), largest.size());
}

TEST_F(Library, ObjectsOutliveTheirClientAndFinishTheirWorkWhenDestroyed) {
    std::optional<Client> client = connect();
    std::optional<Appender> appender = must(client->appender("/log"));
    std::optional<File> file = must(client->open("/file", OpenMode::create));
    Follower follower = must(client->follower("/log"));
    client.reset();

    must(file->write(0, "written"));
    file.reset();
    const PendingAppend pending = must(appender->submit("appended"));
    appender.reset();
    EXPECT_TRUE(pending.ready());
    EXPECT_EQ(must(read_some(follower)), "appended");
    EXPECT_EQ(content(connect(), "/file"), "written");
}

TEST_F(Library, AFollowerWaitsForBytesUntilItsTimeoutOrAStop) {
    Appender appender = must(connect().appender("/log"));
    must(appender.append("old"));
    Follower follower = must(connect().follower("/log", 3));
    EXPECT_EQ(code_of(read_some(follower, 100ms)), Errc::timed_out);

    auto waiting = std::async(std::launch::async, [&] { return read_some(follower); });
    must(appender.append("new"));
    EXPECT_EQ(must(waiting.get()), "new");
    EXPECT_EQ(follower.offset(), 6U);

    waiting = std::async(std::launch::async, [&] { return read_some(follower, no_timeout); });
    EXPECT_EQ(waiting.wait_for(100ms), std::future_status::timeout);
    follower.stop();
    EXPECT_EQ(code_of(waiting.get()), Errc::closed);
    EXPECT_EQ(code_of(read_some(follower)), Errc::closed);
}

TEST_F(Library, AnAppenderTakesNoMoreAfterARecordHasFailed) {
    Appender appender = must(connect().with_timeout(3s).appender("/log"));
    must(appender.append("one"));
    kill({"chunk1", "chunk2"});
    EXPECT_THAT(code_of(appender.append("two")), testing::AnyOf(Errc::outcome_unknown, Errc::timed_out));
    EXPECT_EQ(code_of(appender.submit("three")), Errc::closed);
    EXPECT_THAT(appender.flush().error().message, HasSubstr("/log"));
}

TEST_F(Library, ConnectingToAClusterThatIsDownNamesTheAddress) {
    down();
    const Result<Client> client = Client::connect(config(), {.connect_timeout = 300ms});
    ASSERT_EQ(code_of(client), Errc::timed_out);
    EXPECT_THAT(client.error().message,
                HasSubstr(must(load_client_config(config())).settings.cluster.masters[0].address));
}

/// Only a run of changes goes ahead of the masters, so there are several files to remove.
class LibraryEnding : public ClusterTest {
protected:
    void SetUp() override {
        up({"--masters", "1", "--chunkservers", "2", "--set", "client_lease=2s"});
        const Client client = connect();
        for (const char name : std::string_view("abcdefgh")) must(client.open(std::string(1, name), OpenMode::create));
    }

    static void remove_all_but_one(const Client& client) {
        for (const char name : std::string_view("abcdefg")) must(client.remove(std::string(1, name)));
    }

    void signal_servers(int number) const {
        for (const char* name : {"master1", "chunk1"}) ::kill(pid_of(name), number);
    }
};

TEST_F(LibraryEnding, RemovalsOutlastAnExitThatDestroysNothing) {
    const auto remove_and_exit = [this] {
        const Client client = connect();
        remove_all_but_one(client);
        std::exit(0);
    };
    EXPECT_EXIT(remove_and_exit(), testing::ExitedWithCode(0), "^$");
    EXPECT_THAT(names_in(connect().list("/")), testing::ElementsAre("h"));
}

TEST_F(LibraryEnding, ARemovalThatCannotBeSavedIsReported) {
    const Client client = connect();
    remove_all_but_one(client);
    signal_servers(SIGSTOP);
    // On a slow machine the delegation may have ended by now, and then the removal itself fails.
    const Client hasty = client.with_timeout(300ms);
    EXPECT_FALSE(hasty.remove("h") && hasty.sync());
    signal_servers(SIGCONT);
}

}  // namespace
}  // namespace gabion::test
