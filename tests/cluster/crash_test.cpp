#include <fcntl.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <set>
#include <thread>

#include "cli/local/process.h"
#include "tests/support/cluster/cluster_test.h"

namespace gabion::test {
namespace {

TEST(LocalPorts, AreNotChosenAgainWhileTheirServersAreDown) {
    std::set<std::uint16_t> chosen;
    for (int cluster = 0; cluster < 100; ++cluster) {
        const Result<std::vector<std::uint16_t>> ports = cli::free_loopback_ports(10);
        ASSERT_TRUE(ports) << ports.error().message;
        chosen.insert(ports->begin(), ports->end());
    }
    EXPECT_EQ(chosen.size(), 1000);
}

/// Takes numbered steps on a thread until one fails, and counts those that were acknowledged.
class Writer {
public:
    explicit Writer(std::function<void(std::size_t)> step)
        : thread_([this, step = std::move(step)](const std::stop_token& stop) {
              try {
                  for (; !stop.stop_requested(); ++acknowledged_) step(acknowledged_);
              } catch (const std::runtime_error&) {
                  failed_ = true;
              }
          }) {}

    [[nodiscard]] std::size_t acknowledged() const { return acknowledged_; }
    [[nodiscard]] bool failed() const { return failed_; }

private:
    std::atomic<std::size_t> acknowledged_ = 0;
    std::atomic<bool> failed_ = false;
    std::jthread thread_;
};

/// Some go through the journal and some past it.
std::string piece(std::size_t index) { return random_bytes(index % 3 == 0 ? 300'000 : 1000 + index, index); }

std::string pieces(std::size_t count) {
    std::string bytes;
    for (std::size_t index = 0; index < count; ++index) bytes += piece(index);
    return bytes;
}

/// Checks a file that `seq` was appended to, against the offsets that `gabion append` printed before it died.
void expect_lines(const std::string& file, const std::string& printed) {
    std::string lines;
    std::string offsets;
    for (std::size_t number = 1; lines.size() < file.size(); ++number) {
        offsets += std::to_string(lines.size()) + '\n';
        lines += std::to_string(number) + '\n';
    }
    EXPECT_TRUE(file == lines) << "the file is not whole lines in order";
    EXPECT_TRUE(offsets.starts_with(printed)) << "an acknowledged line is missing";
}

using Crash = MountTest;

TEST_F(Crash, AllThatWasAcknowledgedSurvivesTheDeathOfEveryProcess) {
    constexpr std::size_t block = 5000;
    constexpr std::size_t blocks = 2000;
    write_file(a / "overwritten", std::string(block * blocks, '-'));
    const Descriptor appended(a / "appended", O_WRONLY | O_CREAT | O_APPEND);
    const Descriptor synced(b / "synced", O_WRONLY | O_CREAT);
    const Descriptor overwritten(b / "overwritten", O_WRONLY | O_DSYNC);
    Command lines = command({});
    lines.words = {"bash", "-c", R"(exec "$0" append /lines --offsets < <(seq 1000000000))", executable()};
    Process library(lines);

    const Writer appender([&](std::size_t index) { appended.write(piece(index)); });
    const Writer syncer([&](std::size_t index) {
        synced.write(piece(index));
        synced.sync();
    });
    const Writer overwriter(
        [&](std::size_t index) { overwritten.write_at(index % blocks * block, random_bytes(block, index % blocks)); });
    const Writer closer([&](std::size_t index) { write_file(a / std::to_string(index), piece(index)); });
    const std::array writers{&appender, &syncer, &overwriter, &closer};
    ASSERT_TRUE(eventually([&] {
        return std::ranges::all_of(writers, [](const Writer* writer) { return writer->acknowledged() >= 30; }) &&
               !library.out().empty();
    }));
    ASSERT_TRUE(std::ranges::none_of(writers, &Writer::failed));

    kill(running());
    library.signal(SIGKILL);
    const std::string printed = library.wait().out;
    ASSERT_TRUE(eventually([&] { return std::ranges::all_of(writers, &Writer::failed); }));
    up();

    const std::string log = read_file(a / "appended");
    EXPECT_TRUE(log == pieces(appender.acknowledged()) || log == pieces(appender.acknowledged() + 1));
    EXPECT_TRUE(read_file(a / "synced").starts_with(pieces(syncer.acknowledged())));
    const std::string patched = read_file(a / "overwritten");
    for (std::size_t index = 0; index < std::min(overwriter.acknowledged(), blocks); ++index) {
        EXPECT_TRUE(patched.substr(index * block, block) == random_bytes(block, index)) << "block " << index;
    }
    for (std::size_t index = 0; index < closer.acknowledged(); ++index) {
        EXPECT_TRUE(read_file(a / std::to_string(index)) == piece(index)) << "file " << index;
    }
    expect_lines(read_file(a / "lines"), printed);

    Descriptor(a / "appended", O_WRONLY | O_APPEND).write("after");
    EXPECT_TRUE(read_file(a / "appended") == log + "after");
}

}  // namespace
}  // namespace gabion::test
