#include <fcntl.h>

#include <algorithm>
#include <cmath>
#include <future>
#include <random>

#include "tests/support/cluster/cluster_test.h"

namespace gabion::test {
namespace {

constexpr std::size_t writers = 8;
constexpr std::size_t total_size = 300 * MiB;
constexpr std::size_t largest_through_mount = MiB - (4 * KiB);
constexpr std::string_view heading = "records follow\n";

/// What one writer appends. Each record starts with the writer's number, so a file of them can be taken apart again.
class Script {
public:
    Script(std::size_t writer, std::size_t largest) : writer_(writer), sizes_{1, largest} {
        std::mt19937_64 random(writer);
        for (std::size_t left = (total_size / writers) - 1 - largest; left > 0; left -= sizes_.back()) {
            const auto limit = static_cast<double>(random() % 4 == 0 ? largest : 4 * KiB);
            const double size = std::pow(limit, std::uniform_real_distribution<>()(random));
            sizes_.push_back(std::min(static_cast<std::size_t>(size), left));
        }
        std::ranges::shuffle(sizes_, random);
    }

    [[nodiscard]] std::size_t count() const { return sizes_.size(); }

    [[nodiscard]] std::string record(std::size_t index) const {
        std::string bytes = random_bytes(sizes_.at(index), (index * writers) + writer_);
        bytes.front() = static_cast<char>(writer_);
        return bytes;
    }

private:
    std::size_t writer_;
    std::vector<std::size_t> sizes_;
};

using Offsets = std::vector<std::uint64_t>;

/// The kernel has no way to tell a writer its offsets.
Offsets append_through_mount(const std::filesystem::path& path, const Script& script) {
    Descriptor file(path, O_WRONLY | O_APPEND);
    for (std::size_t index = 0; index < script.count(); ++index) file.write(script.record(index));
    file.close();
    return {};
}

Offsets append_one_by_one(Appender appender, const Script& script) {
    Offsets offsets;
    while (offsets.size() < script.count()) offsets.push_back(must(appender.append(script.record(offsets.size()))));
    return offsets;
}

Offsets append_pipelined(Appender appender, const Script& script) {
    std::vector<PendingAppend> pending;
    while (pending.size() < script.count()) pending.push_back(must(appender.submit(script.record(pending.size()))));
    Offsets offsets;
    for (const PendingAppend& record : pending) offsets.push_back(must(record.wait()));
    return offsets;
}

/// Where each writer's records are. Throws unless the file is nothing but whole records, each writer's in order.
std::vector<Offsets> take_apart(std::string_view file, const std::vector<Script>& scripts) {
    std::vector<Offsets> found(writers);
    for (std::size_t offset = heading.size(); offset < file.size();) {
        const auto writer = static_cast<unsigned char>(file[offset]);
        const std::string record = scripts.at(writer).record(found.at(writer).size());
        if (file.substr(offset, record.size()) != record) {
            throw std::runtime_error("the record at " + std::to_string(offset) + " is not its writer's next");
        }
        found[writer].push_back(offset);
        offset += record.size();
    }
    return found;
}

using SharedAppend = MountTest;
using AppendFlag = EitherCacheTest;
INSTANTIATE_TEST_SUITE_P(Cache, AppendFlag, testing::Bool(), EitherCacheTest::name_of);

TEST_F(SharedAppend, EightWritersLandEveryRecordOnceAndTailSeesTheSame) {
    write_file(a / "log", heading);
    const std::filesystem::path seen = scratch() / "seen";
    const Process tail({.words = {"tail", "-c", "+1", "-s", "0.02", "-f", mount("c") / "log"}, .output = seen});
    ASSERT_TRUE(eventually([&] { return file_size(seen) == heading.size(); }));

    std::vector<Script> scripts;
    while (scripts.size() < writers) {
        scripts.emplace_back(scripts.size(), scripts.size() < 4 ? largest_through_mount : Appender::max_record_size);
    }
    std::vector<std::future<Offsets>> running;
    for (std::size_t writer = 0; writer < writers; ++writer) {
        const auto script = std::cref(scripts[writer]);
        const bool even = writer % 2 == 0;
        running.push_back(writer < 4
                              ? std::async(std::launch::async, append_through_mount, (even ? a : b) / "log", script)
                              : std::async(std::launch::async, even ? append_one_by_one : append_pipelined,
                                           must(connect().appender("log")), script));
    }
    std::vector<Offsets> returned;
    returned.reserve(running.size());
    for (auto& writer : running) returned.push_back(writer.get());

    const std::string file = read_file(b / "log");
    ASSERT_EQ(file.size(), heading.size() + total_size);
    const std::vector<Offsets> found = take_apart(file, scripts);
    for (std::size_t writer = 0; writer < writers; ++writer) {
        EXPECT_EQ(found[writer].size(), scripts[writer].count()) << "writer " << writer;
        if (writer >= 4) EXPECT_EQ(found[writer], returned[writer]) << "writer " << writer;
    }
    EXPECT_TRUE(eventually([&] { return file_size(seen) >= file.size(); }));
    EXPECT_TRUE(read_file(seen) == file);
    EXPECT_EQ(tail.err(), "");
    expect_bounded_memory();
}

TEST_F(SharedAppend, IgnoresTheOffsetThatTheKernelBelievesIn) {
    const Descriptor first(a / "log", O_WRONLY | O_CREAT | O_APPEND);
    const Descriptor second(b / "log", O_WRONLY | O_APPEND);
    first.write("one ");
    second.write("two ");
    first.write("three ");
    second.write_at(0, "four");
    EXPECT_EQ(read_file(a / "log"), "one two three four");

    ASSERT_EQ(error_of(ftruncate(second.number(), 4)), 0);
    first.write("again");
    EXPECT_EQ(read_file(b / "log"), "one again");
}

TEST_P(AppendFlag, FollowsTheFlagAsFcntlChangesIt) {
    for (const int access : {O_WRONLY, O_RDWR}) {
        const std::string name = std::to_string(access);
        const Descriptor file(a / name, access | O_CREAT);
        file.write("start ");
        ASSERT_EQ(error_of(fcntl(file.number(), F_SETFL, O_APPEND)), 0);
        file.write("mine ");
        Descriptor(b / name, O_WRONLY | O_APPEND).write("theirs ");
        file.write("mine");
        ASSERT_EQ(error_of(fcntl(file.number(), F_SETFL, 0)), 0);
        file.write_at(0, "S");
        if (access == O_RDWR) EXPECT_EQ(file.read_at(0, 100), "Start mine theirs mine");
        EXPECT_EQ(read_file(b / name), "Start mine theirs mine");
    }

    const Descriptor file(a / "opened to append", O_WRONLY | O_CREAT | O_APPEND);
    file.write("appended");
    ASSERT_EQ(error_of(fcntl(file.number(), F_SETFL, 0)), 0);
    file.write_at(0, "A");
    EXPECT_EQ(read_file(b / "opened to append"), "Appended");
}

// A page that a write fills only in part stays locked until the write is answered.
TEST_P(AppendFlag, FlagSetOnACachedDescriptorDoesNotWaitForItsOwnPage) {
    write_file(a / "log", "old ");
    const Descriptor file(a / "log", O_RDWR);
    ASSERT_EQ(error_of(fcntl(file.number(), F_SETFL, O_APPEND)), 0);
    file.write("new");
    EXPECT_EQ(read_file(b / "log"), "old new");
}

TEST_P(AppendFlag, ReaderOnTheSameMountSeesEachRecordAtOnce) {
    write_file(a / "log", "0");
    const Descriptor reader(a / "log", O_RDONLY);
    std::string expected = reader.read_at(0, 100);
    const Descriptor near(a / "log", O_WRONLY | O_APPEND);
    const Descriptor far(b / "log", O_WRONLY | O_APPEND);
    for (int round = 0; round < 400; ++round) {
        const std::string records = random_bytes(700, round);
        far.write(records.substr(0, 300));
        near.write(records.substr(300));
        expected += records;
        ASSERT_TRUE(reader.read_at(0, MiB) == expected) << "round " << round;
        ASSERT_EQ(reader.status().st_size, expected.size());
    }
}

// Through the page cache, they would now and then see the zeros that fill the file's last page.
TEST_F(SharedAppend, FollowersThatShareAMountSeeOnlyWhatWasWritten) {
    constexpr std::size_t record_size = 50;
    constexpr std::size_t size = record_size * (sanitized ? 1000 : 4000);
    write_file(a / "log", "");
    const auto follow = [](std::unique_ptr<Descriptor> file) {
        std::string bytes;
        const auto deadline = std::chrono::steady_clock::now() + (2 * patience);
        while (bytes.size() < size && std::chrono::steady_clock::now() < deadline) {
            bytes += file->read_at(bytes.size(), 8 * KiB);
        }
        return static_cast<std::size_t>(std::ranges::count(bytes, 'x'));
    };
    std::vector<std::future<std::size_t>> followers;
    while (followers.size() < 6) {
        followers.push_back(std::async(std::launch::async, follow, std::make_unique<Descriptor>(b / "log", O_RDONLY)));
    }
    const Descriptor log(a / "log", O_WRONLY | O_APPEND);
    for (std::size_t written = 0; written < size; written += record_size) log.write(std::string(record_size, 'x'));
    for (auto& follower : followers) EXPECT_EQ(follower.get(), size);
}

}  // namespace
}  // namespace gabion::test
