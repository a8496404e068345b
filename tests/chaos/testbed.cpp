#include "tests/chaos/testbed.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/wait.h>

#include <csignal>

#include "common/config/files.h"
#include "common/runtime/real/event_loop.h"
#include "common/transport/socket_network.h"
#include "libclient/core.h"

namespace gabion::test {
namespace {

namespace fs = std::filesystem;

constexpr int master_port = 7400;
constexpr std::uint64_t memory_limit = 1 * GiB;

std::string output_of(const Words& words, std::string input = {}) {
    const Finished finished = run({words, std::move(input)}, 2 * patience);
    if (!finished) throw std::runtime_error(testing::PrintToString(words) + ": " + testing::PrintToString(finished));
    return finished.out;
}

void await(const std::string& what, const std::function<bool()>& condition) {
    if (!eventually(condition)) throw std::runtime_error("gave up waiting for " + what);
}

int host_of(const std::string& server) { return server.back() - '0'; }

}  // namespace

Testbed::Testbed(fs::path folder, int hosts, const Words& settings) : folder_(std::move(folder)) {
    if (unshare(CLONE_NEWNET) != 0) throw_errno("unshare");
    output_of({"ip", "-batch", "-"}, fmt::format("link set dev lo up\n"
                                                 "link add name switch type bridge\n"
                                                 "address add {}/24 dev switch\n"
                                                 "link set dev switch up\n",
                                                 client_address));
    while (this->hosts() < hosts) add_host();
    write_settings(settings);
    for (int host = 1; host <= hosts; ++host) {
        if (host <= masters) start(master_on(host));
        start(chunk_server_on(host));
    }
    await_health();
    mount("a");
    mount("b");
}

Testbed::~Testbed() {
    // The mounts come first in the map, and need the servers to end well.
    while (!running_.empty()) stop(std::string(running_.begin()->first));
    check_processes();
}

void Testbed::add_host() {
    const Process& holder =
        *namespaces_.emplace_back(std::make_unique<Process>(Command{{"unshare", "--net", "sleep", "infinity"}}));
    await("a network namespace", [&] { return status_field(holder.pid(), "Name") == "sleep"; });
    const int host = hosts();
    output_of({"ip", "-batch", "-"}, fmt::format("link add name port{0} type veth peer name eth0 netns {1}\n"
                                                 "link set dev port{0} master switch up\n",
                                                 host, holder.pid()));
    output_of(on_host(host, {"ip", "-batch", "-"}),
              fmt::format("link set dev lo up\naddress add {}/24 dev eth0\nlink set dev eth0 up\n", address_of(host)));
    output_of(on_host(host, {"nft", "-f", "-"}), fmt::format(R"(
        table ip traffic {{
            counter clients {{ }}
            counter servers {{ }}
            chain incoming {{
                type filter hook input priority 1
                tcp dport {0} ip saddr {1} counter name clients
                tcp dport {0} ip saddr != {1} counter name servers
            }}
        }}
        table ip faults {{
            chain incoming {{ type filter hook input priority 0; }}
            chain outgoing {{ type filter hook output priority 0; }}
        }}
    )",
                                                             chunk_port, client_address));
}

void Testbed::write_settings(const Words& settings) const {
    Words init{GABION_EXECUTABLE, "init", "cluster", folder_};
    const auto add = [&](const char* option, const std::string& name, int port) {
        init.insert(init.end(), {option, fmt::format("{}={}:{}", name, address_of(host_of(name)), port)});
    };
    for (int host = 1; host <= masters; ++host) add("--master", master_on(host), master_port);
    for (int host = 1; host <= hosts(); ++host) add("--chunkserver", chunk_server_on(host), chunk_port);
    for (const std::string& setting : settings) init.insert(init.end(), {"--set", setting});
    output_of(init);
    for (int host = 1; host <= hosts(); ++host) {
        const fs::path file = settings_of(chunk_server_on(host));
        write_file(file, fmt::format("host = \"host{}\"\n{}", host, read_file(file)));
        output_of({GABION_EXECUTABLE, "init", "server", file});
        if (host <= masters) output_of({GABION_EXECUTABLE, "init", "server", settings_of(master_on(host))});
    }
}

fs::path Testbed::settings_of(const std::string& name) const { return folder_ / name / "settings.toml"; }

Words Testbed::on_host(int host, const Words& words) const {
    Words all{"nsenter", "--net", "--target", std::to_string(namespaces_.at(host - 1)->pid())};
    all.insert(all.end(), words.begin(), words.end());
    return all;
}

void Testbed::launch(const std::string& name, const Words& words) {
    const Descriptor nothing("/dev/null", O_RDONLY);
    const Descriptor log(folder_ / name / "log", O_WRONLY | O_CREAT | O_APPEND);
    running_[name] = spawn({words}, {nothing.number(), log.number(), log.number()});
}

void Testbed::start(const std::string& server) {
    const char* command = server.starts_with("master") ? "metamaster" : "chunkserver";
    launch(server, on_host(host_of(server), {GABION_EXECUTABLE, command, settings_of(server)}));
}

// With a timeout, a call that would hang fails the test.
void Testbed::mount(const std::string& name) {
    create_directories(mountpoint(name));
    launch(name, {GABION_EXECUTABLE, "mount", settings_of("client"), mountpoint(name), "-f", "-o", "timeout=60"});
    await("the mount " + name, [&] { return status_of(mountpoint(name)).st_dev != status_of(folder_).st_dev; });
}

void Testbed::signal(const std::string& server, int number) const { ::kill(running_.at(server), number); }

void Testbed::kill(const std::string& server) {
    signal(server, SIGKILL);
    waitpid(running_.extract(server).mapped(), nullptr, 0);
}

void Testbed::stop(const std::string& name) {
    signal(name, SIGTERM);
    signal(name, SIGCONT);
    const pid_t pid = running_.extract(name).mapped();
    int status = -1;
    EXPECT_TRUE(eventually([&] { return waitpid(pid, &status, WNOHANG) == pid; })) << name << " does not end";
    EXPECT_EQ(status, 0) << name;
}

void Testbed::block(int host, const std::string& incoming, const std::string& outgoing) const {
    std::string rules;
    if (!incoming.empty()) rules += fmt::format("add rule ip faults incoming iifname eth0 {} drop\n", incoming);
    if (!outgoing.empty()) rules += fmt::format("add rule ip faults outgoing oifname eth0 {} drop\n", outgoing);
    output_of(on_host(host, {"nft", "-f", "-"}), rules);
}

void Testbed::reconnect(int host) const { output_of(on_host(host, {"nft", "flush table ip faults"})); }

Testbed::Traffic Testbed::take_traffic(int host) const {
    const std::string text = output_of(on_host(host, {"nft", "reset counters table ip traffic"}));
    const auto bytes_of = [&](std::string_view counter) {
        constexpr std::string_view label = "bytes ";
        return std::stoull(text.substr(text.find(label, text.find(counter)) + label.size()));
    };
    return {bytes_of("clients"), bytes_of("servers")};
}

Client Testbed::connect() const { return must(Client::connect(settings_of("client"))); }

ClusterStatus Testbed::status() const {
    const ClientConfig admin = must(load_client_config(settings_of("admin")));
    EventLoop events;
    const auto network = make_socket_network(events, admin.key);
    const Env env{events.loop(), events.random(), *network, {}};
    return must(events.run(client::Core::status(env, admin.settings.cluster, env.loop.after(patience))));
}

int Testbed::leading_host() const { return host_of(status().leader); }

void Testbed::await_health() const {
    ClusterStatus last;
    const bool healthy = eventually([&] {
        last = status();
        return last.health == Health::ok && std::ssize(last.disks) == hosts();
    });
    if (!healthy) throw std::runtime_error(fmt::format("health does not return: {}", fmt::join(last.problems, " ")));
}

void Testbed::await_clean_fsck() const {
    std::string last;
    const bool clean = eventually([&] {
        last = output_of({GABION_EXECUTABLE, "fsck", "--json", "--config", settings_of("admin")});
        return last.contains(R"("findings":[])");
    });
    if (!clean) throw std::runtime_error("fsck does not come clean: " + last);
}

std::vector<fs::path> Testbed::chunk_files(int host) const {
    std::vector<fs::path> files;
    const fs::path folder = folder_ / chunk_server_on(host) / "data" / "chunks";
    // A server makes the folder with its first chunk file.
    if (!exists(folder)) return files;
    for (const fs::path& file : fs::directory_iterator(folder)) files.push_back(file);
    std::ranges::sort(files);
    return files;
}

std::map<std::string, std::string> Testbed::logs() const {
    std::map<std::string, std::string> logs;
    for (const fs::path& home : fs::directory_iterator(folder_)) {
        if (exists(home / "log")) logs[home.filename()] = read_file(home / "log");
    }
    return logs;
}

std::size_t Testbed::count_in_logs(std::string_view text) const {
    std::size_t count = 0;
    for (const auto& [name, log] : logs()) {
        for (std::size_t at = log.find(text); at != std::string::npos; at = log.find(text, at + 1)) ++count;
    }
    return count;
}

void Testbed::check_processes() const {
    for (const auto& [name, log] : logs()) expect_no_crash(name, log);
    for (const auto& [name, pid] : running_) {
        ASSERT_TRUE(is_running(pid)) << name << " has ended by itself";
        if (!sanitized) EXPECT_LE(std::stoull(status_field(pid, "VmHWM")) * KiB, memory_limit) << name;
    }
}

}  // namespace gabion::test
