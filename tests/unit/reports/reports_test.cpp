#include "cli/support/reports.h"

#include <gmock/gmock.h>

#include <sstream>

#include "common/base/log.h"
#include "common/wire/counters.h"
#include "metamaster/status/diagnosis.h"

namespace gabion::cli {
namespace {

using testing::HasSubstr;

/// 25 servers with four disks each, all well.
ClusterStatus large_cluster() {
    ClusterStatus status{.leader = "master1", .usage = {900 * GiB, 500 * GiB, 10}, .copies = 3, .chunks = 9000};
    status.chunks_by_copies = {0, 0, 0, 9000};
    for (int number = 1; number <= 5; ++number)
        status.masters.push_back(
            {fmt::format("master{}", number), fmt::format("meta{}:7400", number), true, true, "1"});
    for (int number = 0; number < 100; ++number) {
        const std::string host = fmt::format("store{:02}.example.org", number / 4);
        status.disks.push_back({.server = fmt::format("chunk{:02}", number / 4),
                                .host = host,
                                .address = fmt::format("{}:{}", host, 7401 + (number % 4)),
                                .up = true,
                                .replicas = 270,
                                .version = "1"});
    }
    return status;
}

std::size_t terminal_lines(const std::string& text) {
    std::istringstream lines(text);
    std::size_t count = 0;
    for (std::string line; std::getline(lines, line);) count += std::max<std::size_t>(1, (line.size() + 79) / 80);
    return count;
}

TEST(StatusScreen, AHundredDisksFitWhateverIsWrong) {
    ClusterStatus status = large_cluster();
    for (std::size_t index = 0; index < 100; ++index) {
        DiskStatus& disk = status.disks[index];
        disk.up = index >= 40 && index % 7 != 0;
        disk.io_errors = index % 2;
        disk.version = std::to_string(index % 3);
    }
    status.masters[3].up = status.masters[4].voting = false;
    status.chunks_by_copies = {100, 900, 3000, 5000};
    status.chunks_to_repair = 4000;
    status.repair = {.done = 20, .blocked = 150, .chunks_per_minute = 100, .bytes_per_second = 100 * MiB};
    master::diagnose(status, {.is_full = true, .leaving_masters = {"old"}, .absent_servers = {"new"}});

    const std::string screen = to_screen(status);
    EXPECT_LE(terminal_lines(screen), 22) << screen;
    EXPECT_THAT(screen, testing::StartsWith("Health   degraded\n! 100 chunks have no sound copy"));
    for (const char* part : {"gabion status --all", "15 of 25 up", "100 with NONE", "about 39 min to go"})
        EXPECT_THAT(screen, HasSubstr(part));
    const std::string all = to_screen(status, true);
    for (const std::vector<Problem>& problems : {status.problems, status.notices}) {
        for (const Problem& problem : problems) EXPECT_THAT(all, HasSubstr(problem.next.at(0).command));
    }
}

TEST(StatusScreen, ManyServersThatAreDownShareOneWarning) {
    ClusterStatus status = large_cluster();
    for (std::size_t index = 0; index < 40; ++index) status.disks[index].up = false;
    master::diagnose(status, {});
    const std::string screen = to_screen(status);
    EXPECT_LE(terminal_lines(screen), 22) << screen;
    EXPECT_THAT(screen, HasSubstr("systemctl restart gabion-chunkserver@chunk00"));
    EXPECT_THAT(screen, HasSubstr("and 5 more."));
}

TEST(Diagnosis, MixedVersionsAndLowSpaceLeaveTheHealthOk) {
    ClusterStatus status = large_cluster();
    status.disks.back().version = "2";
    status.usage.free_bytes = 80 * GiB;
    master::diagnose(status, {});
    EXPECT_EQ(status.health, Health::ok);
    EXPECT_THAT(status.notices, testing::ElementsAre(testing::Field(&Problem::kind, ProblemKind::nearly_full),
                                                     testing::Field(&Problem::kind, ProblemKind::mixed_versions)));
}

TEST(Diagnosis, AServersNameIsOneWordInACommand) {
    ClusterStatus status = large_cluster();
    status.disks.push_back({.server = "x; it's"});
    master::diagnose(status, {});
    EXPECT_EQ(status.problems.at(0).next.back().command, R"(gabion node remove 'x; it'\''s')");
}

TEST(Printable, KeepsTextAndSpellsOutTheRest) {
    EXPECT_EQ(printable("naïve 日本 🙂"), "naïve 日本 🙂");
    EXPECT_EQ(printable("a\nb\x1b[2J\x7f"), R"(a\x0ab\x1b[2J\x7f)");
    EXPECT_EQ(printable("\xc2\x9b \xe2\x80\xa8"), R"(\u009b \u2028)");
    EXPECT_EQ(printable("\xe2\x80\xaetxt\xe2\x80\xac"), R"(\u202etxt\u202c)");
    // A stray byte, an overlong slash, a surrogate, one beyond Unicode, and a letter that is cut short.
    EXPECT_EQ(printable("\x9b \xc0\xaf \xed\xa0\x80 \xf4\x90\x80\x80 \xe6\x97"),
              R"(\x9b \xc0\xaf \xed\xa0\x80 \xf4\x90\x80\x80 \xe6\x97)");
}

TEST(Latencies, QuantilesLieInTheBucketsOfTheirRequests) {
    Latencies latencies;
    EXPECT_EQ(latencies.quantile(0.5), 0s);
    for (int count = 0; count < 98; ++count) latencies.add(100us);
    latencies.add(10ms);
    latencies.add(1h);
    EXPECT_EQ(latencies.count(), 100);
    EXPECT_THAT(latencies.quantile(0.5), testing::AllOf(testing::Ge(64us), testing::Le(128us)));
    EXPECT_THAT(latencies.quantile(0.985), testing::AllOf(testing::Ge(8192us), testing::Le(16384us)));
    EXPECT_EQ(latencies.buckets.back(), 1);
}

}  // namespace
}  // namespace gabion::cli
