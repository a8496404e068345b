#include <gmock/gmock.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <fstream>
#include <regex>

#include "cli/local/process.h"
#include "common/config/files.h"
#include "tests/cluster/browser.h"
#include "tests/support/cluster/cluster_test.h"

namespace gabion::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

std::size_t occurrences(const std::string& text, std::string_view part) {
    std::size_t count = 0;
    for (std::size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
    return count;
}

class Monitoring : public ClusterTest {
protected:
    [[nodiscard]] fs::path settings_of(const std::string& name) const { return directory() / name / "settings.toml"; }
    [[nodiscard]] std::string log_of(const std::string& name) const { return read_file(directory() / name / "log"); }
    [[nodiscard]] std::string address_of(const std::string& name) const {
        return must(load_http_config(settings_of(name))).http.listen;
    }

    /// The status code, a space and the body. The code is 000 if there was no answer.
    static std::string fetch(const std::string& url, Words options = {}) {
        options.insert(options.begin(),
                       {"curl", "-s", "--noproxy", "*", "-m", "30", "-w", "%{stderr}%{http_code} ", url});
        const Finished finished = run({.words = options});
        return finished.err + finished.out;
    }

    [[nodiscard]] std::string get(const std::string& name, std::string_view path, const Words& options = {}) const {
        return fetch(fmt::format("http://{}{}", address_of(name), path), options);
    }

    [[nodiscard]] testing::AssertionResult comes_to_say(const std::string& name, std::string_view path,
                                                        std::string_view text) const {
        if (eventually([&] { return get(name, path).contains(text); })) return testing::AssertionSuccess();
        return testing::AssertionFailure() << name << " says " << get(name, path);
    }

    /// The leader first.
    [[nodiscard]] Words masters() const {
        Words names{"master1", "master2", "master3"};
        EXPECT_TRUE(eventually([&] {
            std::ranges::rotate(names, names.begin() + 1);
            return get(names.front(), "/metrics").contains("gabion_cluster_health");
        }));
        return names;
    }

    void replace_in_settings(const std::string& name, const std::string& before, const std::string& after) const {
        std::string text = read_file(settings_of(name));
        write_file(settings_of(name), text.replace(text.find(before), before.size(), after));
    }

    /// Yields the token, for when the server has started again.
    [[nodiscard]] std::string give_token(const std::string& name, const std::string& more = {}) const {
        kill({name});
        replace_in_settings(name, "[http]\n", "[http]\ntoken_file = 'http.token'\n" + more);
        const Finished made = gabion({"init", "http", settings_of(name)});
        EXPECT_TRUE(made) << made;
        return read_file(directory() / name / "http.token").substr(0, 64);
    }
};

TEST_F(Monitoring, ThePageFollowsAClusterFromHealthyToGoneAndShowsNamesAsText) {
    Browser browser(scratch() / "browser");
    const auto shows = [&](std::string_view part, std::string_view text) {
        const std::string expression = fmt::format("document.querySelector('{}').innerText", part);
        if (eventually([&] { return browser.evaluate(expression).contains(text); })) return testing::AssertionSuccess();
        return testing::AssertionFailure() << browser.evaluate("document.body.innerText");
    };
    up();
    const Words names = masters();
    const std::string token = give_token(names[1]);
    up();
    const std::string label = "<b id=injected>bold</b><script>document.title='run'</script>&amp;";
    const std::string name = "<img id=injected src=x onerror=alert(1)>'&lt;";
    std::optional client = must(Client::connect(config(), {.label = label}));
    std::optional file = must(client->open(name + "\n\xE2\x80\xAE\xFF", OpenMode::create_new));

    browser.resize(1280, 800);
    browser.open(fmt::format("http://anybody:{}@{}/", token, address_of(names[1])));
    ASSERT_TRUE(shows("#verdict", "Healthy"));
    EXPECT_TRUE(shows("#source", fmt::format("{}, showing the view of {}", names[1], masters().front())));
    EXPECT_TRUE(shows("#figures", "3 of 3"));
    EXPECT_TRUE(shows("#clients", label));
    EXPECT_TRUE(shows("#clients", "/" + name + R"(\\u{a}\\u{202e})"));
    EXPECT_TRUE(browser.holds("document.getElementById('injected') === null && document.title.startsWith('Healthy')"));
    EXPECT_TRUE(eventually([&] {
        must(file->write(0, random_bytes(64 * KiB, 1)));
        must(file->sync());
        return browser.holds("document.querySelectorAll('svg:has(.trace)').length === 3");
    }));

    kill({"chunk2"});
    EXPECT_TRUE(shows("#verdict", "Degraded"));
    EXPECT_TRUE(shows("#problems", "chunk2"));
    EXPECT_TRUE(shows("#problems .command", "gabion"));
    EXPECT_TRUE(shows("#disks tbody tr:nth-child(2)", "Down"));
    EXPECT_TRUE(shows("#figures", "2 of 3"));
    EXPECT_TRUE(browser.holds("!/undefined|NaN|null/.test(document.getElementsByTagName('main')[0].innerHTML)"));
    browser.resize(360, 640);
    EXPECT_TRUE(browser.holds("innerWidth === 360 && document.documentElement.scrollWidth <= 360"));
    EXPECT_THAT(browser.complaints(), IsEmpty());

    // Any user of this machine can ask the master that has no token.
    EXPECT_THAT(get(names[2], "/clients.json"), AllOf(HasSubstr(R"("mode":"write")"), Not(HasSubstr("onerror"))));

    // Without masters, a client would wait long to say goodbye.
    file.reset();
    client.reset();
    if (fs::exists(directory() / "mount" / "pid")) kill({"mount"});
    kill({names[0], names[2]});
    EXPECT_TRUE(shows("#verdict", "No master leads"));
    EXPECT_TRUE(shows("#masters", "No quorum"));
    EXPECT_TRUE(browser.holds("!document.getElementById('disks').checkVisibility()"));
    EXPECT_EQ(get(names[1], "/health"), "503 not ok\n");
    EXPECT_THAT(get(names[1], "/health", {"--oauth2-bearer", token}), HasSubstr("no quorum"));
    EXPECT_TRUE(comes_to_say("chunk1", "/health", "no lease"));

    kill({names[1]});
    EXPECT_TRUE(shows("#verdict", names[1] + " does not answer"));
}

TEST_F(Monitoring, LogsAreSilentUnderWorkAndTellOfAFaultAndItsEndOnceWhileMetricsFollow) {
    up();
    const std::string leader = masters().front();
    Words servers{"master1", "master2", "master3", "chunk1", "chunk2", "chunk3"};
    const auto from_all = [&](const auto& ask) {
        std::string text;
        for (const std::string& name : servers) text += ask(name);
        return text;
    };
    const auto logs = [&] { return from_all([&](const std::string& name) { return log_of(name); }); };
    const auto metrics = [&] { return from_all([&](const std::string& name) { return get(name, "/metrics"); }); };
    for (const std::string& name : servers) EXPECT_TRUE(comes_to_say(name, "/health", "200 ok\n"));
    const std::string at_start = logs();
    EXPECT_THAT(at_start, Not(ContainsRegex("warning|error")));
    const Finished url =
        run({.words = {"sh", "-c", R"(. "$0" && printf %s "$GABION_STATUS_URL")", directory() / "env"}});
    EXPECT_THAT(fetch(url.out), StartsWith("200 <!doctype html>"));
    EXPECT_THAT(fetch(url.out, {"-X", "DELETE"}), StartsWith("405"));

    // Two samples of history take longer than the leader needs to log a problem.
    for (int round = 0; occurrences(get(leader, "/history.json"), R"("time")") < 2; ++round) {
        ASSERT_LT(round, 1000);
        ASSERT_TRUE(gabion({"append", "work"}, random_bytes(200 * KiB, round)));
        ASSERT_TRUE(gabion({"cat", "work"}));
        ASSERT_TRUE(gabion({"rm", "work"}));
    }
    const std::string text = metrics();
    EXPECT_EQ(logs(), at_start);
    EXPECT_EQ(occurrences(text, "\ngabion_server_info{"), servers.size());
    EXPECT_EQ(occurrences(text, "\ngabion_cluster_health{state=\"ok\"} 1\n"), 1U);
    EXPECT_THAT(text, ContainsRegex("gabion_disk_request_bytes_total[^ ]*\"write\"[}] [1-9]"));
    EXPECT_THAT(text, ContainsRegex("gabion_disk_request_duration_seconds_count[^ ]*\"read\"[}] [1-9]"));
    for (const char* file : {"packaging/prometheus/alerts.yml", "docs/monitoring.md"}) {
        const std::string source = read_file(fs::path(GABION_SOURCE) / file);
        const std::regex metric(R"(\b(gabion|process)_[a-z_]*[a-z]\b)");
        int found = 0;
        for (std::sregex_iterator match(source.begin(), source.end(), metric), end; match != end; ++match, ++found) {
            EXPECT_THAT(text, ContainsRegex("[ \n]" + match->str() + "[{ ]")) << file;
        }
        EXPECT_GT(found, 10) << file;
    }

    kill({"chunk2"});
    EXPECT_TRUE(comes_to_say(leader, "/metrics", "gabion_cluster_problems{kind=\"server_down\"} 1\n"));
    EXPECT_TRUE(eventually([&] { return log_of(leader).contains("warning: "); }));
    up();
    EXPECT_TRUE(eventually([&] { return log_of(leader).contains("no longer so: "); }));
    const std::regex about_it("(warning|no longer so): [^\n]*chunk2");
    const std::string told = logs();
    EXPECT_EQ(std::distance(std::sregex_iterator(told.begin(), told.end(), about_it), {}), 2) << told;
}

TEST_F(Monitoring, TheProbeTellsOfAStuckLoopAndOfADiskThatIsOutOfService) {
    up({"--masters", "1", "--chunkservers", "1"});
    kill({"chunk1"});
    std::ofstream(settings_of("chunk1"), std::ios::app)
        << "[[disk]]\ndirectory = 'missing'\naddress = '127.0.0.1:" << must(cli::free_loopback_ports(1))[0] << "'\n";
    const Process server(command({"chunkserver", settings_of("chunk1")}));
    write_file(directory() / "chunk1" / "pid", std::to_string(server.pid()));
    EXPECT_TRUE(comes_to_say("chunk1", "/health", "out of service"));
    const Words disks = must(load_http_config(settings_of("chunk1"))).addresses;
    EXPECT_TRUE(comes_to_say("chunk1", "/metrics", "gabion_healthy{disk=\"" + disks[0] + "\"} 1\n"));
    EXPECT_THAT(get("chunk1", "/metrics"), HasSubstr("gabion_healthy{disk=\"" + disks[1] + "\"} 0\n"));
    EXPECT_THAT(get("chunk1", "/health"), AllOf(StartsWith("503"), HasSubstr("missing")));

    // Threads are listed from the oldest, and the first disk has the oldest of that name.
    pid_t thread = 0;
    for (const auto& task : fs::directory_iterator(fmt::format("/proc/{}/task", server.pid()))) {
        const pid_t id = std::stoi(task.path().filename());
        if (thread == 0 && status_field(id, "Name") == "gabion-loop") thread = id;
    }
    if (ptrace(PTRACE_SEIZE, thread, nullptr, nullptr) != 0 && errno == EPERM) GTEST_SKIP() << "ptrace is forbidden";
    ASSERT_EQ(ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr), 0);
    ASSERT_EQ(waitpid(thread, nullptr, __WALL), thread);
    EXPECT_TRUE(comes_to_say("chunk1", "/health", "stuck"));
    EXPECT_TRUE(eventually([&] { return server.err().contains("stuck"); }));
    EXPECT_EQ(ptrace(PTRACE_DETACH, thread, nullptr, nullptr), 0);
    EXPECT_TRUE(eventually([&] { return server.err().contains("is running again"); }));
    EXPECT_THAT(get("chunk1", "/health"), Not(HasSubstr("stuck")));
    EXPECT_EQ(occurrences(server.err(), "stuck"), 1U);
}

TEST_F(Monitoring, AGeneratedCertificateVerifiesAndAllButTheProbeNeedsTheToken) {
    up({"--masters", "1", "--chunkservers", "1"});
    const std::string token = give_token("master1", "certificate_file = 'http.crt'\n");
    const fs::path certificate = directory() / "master1" / "http.crt";
    const std::string first = read_file(certificate);
    EXPECT_THAT(gabion({"init", "http", settings_of("master1"), "--json"}).out, StartsWith(R"({"created":[],)"));
    EXPECT_EQ(read_file(certificate), first);
    up();

    const std::string url = "https://" + address_of("master1");
    EXPECT_THAT(read_file(directory() / "env"), HasSubstr(url));
    for (const char* path : {"/", "/page.js", "/metrics", "/status.json", "/clients.json", "/history.json"}) {
        EXPECT_THAT(fetch(url + path, {"--cacert", certificate}), StartsWith("401")) << path;
        EXPECT_THAT(fetch(url + path, {"--cacert", certificate, "-u", "x:" + token}), StartsWith("200")) << path;
    }
    EXPECT_THAT(fetch(url, {"--cacert", certificate, "--oauth2-bearer", token + "0"}), StartsWith("401"));
    EXPECT_EQ(fetch(url + "/health", {"--cacert", certificate, "--tls-max", "1.2"}), "200 ok\n");
    EXPECT_EQ(fetch(url + "/health"), "000 ");
    EXPECT_THAT(get("master1", "/metrics", {"--oauth2-bearer", token}),
                AllOf(StartsWith("400"), HasSubstr("https://")));
    EXPECT_THAT(log_of("master1"), Not(HasSubstr(token)));

    kill({"chunk1"});
    replace_in_settings("chunk1", "listen = \"127.0.0.1", "listen = \"0.0.0.0");
    const Finished exposed = gabion({"chunkserver", settings_of("chunk1")});
    EXPECT_EQ(exposed.status, 1);
    EXPECT_THAT(exposed.err, AllOf(HasSubstr("http.token"), HasSubstr("gabion init http")));
}

}  // namespace
}  // namespace gabion::test
