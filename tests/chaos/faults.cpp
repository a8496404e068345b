#include "tests/chaos/faults.h"

#include <csignal>
#include <fstream>
#include <iostream>
#include <thread>

namespace gabion::test {
namespace {

namespace fs = std::filesystem;

/// The host whose chunk server is receiving the most of some traffic.
int busiest(const Scene& scene, std::uint64_t Testbed::Traffic::* kind, int other_than = 0) {
    std::vector<std::uint64_t> bytes(scene.bed.hosts() + 1);
    for (const Duration pause : {0ms, 300ms}) {
        std::this_thread::sleep_for(pause);
        for (int host = 1; host <= scene.bed.hosts(); ++host) bytes[host] = scene.bed.take_traffic(host).*kind;
    }
    bytes[other_than] = 0;
    return static_cast<int>(std::max_element(bytes.begin() + 1, bytes.end()) - bytes.begin());
}

int a_primary(Scene& scene) { return busiest(scene, &Testbed::Traffic::from_clients); }
int a_secondary(Scene& scene) { return busiest(scene, &Testbed::Traffic::from_servers); }
int the_leader(Scene& scene) { return scene.bed.leading_host(); }

int a_follower(Scene& scene) {
    const int skipped = static_cast<int>(scene.random() % (Testbed::masters - 1));
    return ((the_leader(scene) + skipped) % Testbed::masters) + 1;
}

using Victims = std::function<Words(Scene&)>;

void announce(const std::string& what) { std::cout << ' ' << what << std::flush; }

void kill_and_restart(const Victims& choose, Scene& scene) {
    const Words servers = choose(scene);
    announce(fmt::format("({})", fmt::join(servers, ", ")));
    for (const std::string& server : servers) scene.bed.kill(server);
    std::this_thread::sleep_for(scene.length);
    for (const std::string& server : servers) scene.bed.start(server);
}

void freeze(const Victims& choose, Scene& scene) {
    const Words servers = choose(scene);
    announce(fmt::format("({})", fmt::join(servers, ", ")));
    for (const std::string& server : servers) scene.bed.signal(server, SIGSTOP);
    std::this_thread::sleep_for(scene.length);
    for (const std::string& server : servers) scene.bed.signal(server, SIGCONT);
}

void cut_off(Scene& scene, int host, const std::string& incoming, const std::string& outgoing) {
    announce(fmt::format("(host {})", host));
    scene.bed.block(host, incoming, outgoing);
    std::this_thread::sleep_for(scene.length);
    scene.bed.reconnect(host);
}

Fault partition(std::string name, int (*choose)(Scene&), const std::string& incoming, const std::string& outgoing) {
    return {std::move(name), [=](Scene& scene) { cut_off(scene, choose(scene), incoming, outgoing); }};
}

void part_two_chunk_servers(Scene& scene) {
    const int primary = a_primary(scene);
    const int secondary = busiest(scene, &Testbed::Traffic::from_servers, primary);
    const std::string other = Testbed::address_of(secondary);
    announce(fmt::format("(host {}) and", secondary));
    scene.bed.block(primary, fmt::format("ip saddr {} tcp sport {}", other, Testbed::chunk_port),
                    fmt::format("ip daddr {} tcp sport {}", other, Testbed::chunk_port));
    cut_off(scene, primary, fmt::format("ip saddr {} tcp dport {}", other, Testbed::chunk_port),
            fmt::format("ip daddr {} tcp dport {}", other, Testbed::chunk_port));
}

/// The server may delete or shorten the file meanwhile, and is then left in peace.
void flip_a_byte(Scene& scene, const fs::path& path) {
    std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary | std::ios::ate);
    const std::streamoff size = file.tellg();
    if (size <= 0) return;
    const auto offset = static_cast<std::streamoff>(scene.random() % size);
    const int byte = file.seekg(offset).get();
    file.seekp(offset).put(static_cast<char>(~byte));
}

/// Harms every chunk file of one server, which must come to notice.
void damage(Scene& scene, const std::function<void(const fs::path&)>& harm) {
    // The oldest chunk is never written or deleted, so damage to it cannot go away unseen.
    std::vector<std::pair<std::string, int>> oldest;
    for (int host = 1; host <= scene.bed.hosts(); ++host) {
        const std::vector<fs::path> files = scene.bed.chunk_files(host);
        if (!files.empty()) oldest.emplace_back(files.front().stem(), host);
    }
    std::ranges::shuffle(oldest, scene.random);
    const int host = std::ranges::min(oldest, {}, [](const auto& entry) { return entry.first; }).second;
    announce(fmt::format("({})", Testbed::chunk_server_on(host)));

    const std::size_t noticed = scene.bed.count_in_logs("is damaged");
    for (const fs::path& file : scene.bed.chunk_files(host)) harm(file);
    std::this_thread::sleep_for(scene.length / 3);
    scene.bed.await_clean_fsck();
    EXPECT_GT(scene.bed.count_in_logs("is damaged"), noticed) << "nobody noticed the damage";
}

}  // namespace

std::vector<Fault> all_faults() {
    const std::vector<std::pair<std::string, Victims>> targets{
        {"a primary", [](Scene& scene) { return Words{Testbed::chunk_server_on(a_primary(scene))}; }},
        {"a secondary", [](Scene& scene) { return Words{Testbed::chunk_server_on(a_secondary(scene))}; }},
        {"the leader", [](Scene& scene) { return Words{Testbed::master_on(the_leader(scene))}; }},
        {"a follower", [](Scene& scene) { return Words{Testbed::master_on(a_follower(scene))}; }},
        {"the leader's host", [](Scene& scene) {
             const int host = the_leader(scene);
             return Words{Testbed::master_on(host), Testbed::chunk_server_on(host)};
         }}};
    const std::string all = "meta l4proto tcp";
    const std::string from_servers = fmt::format("ip saddr != {}", Testbed::client_address);
    const std::string to_servers = fmt::format("ip daddr != {}", Testbed::client_address);
    std::vector<Fault> faults{
        partition("cut off the leader's host", the_leader, all, all),
        partition("cut off a primary's host", a_primary, all, all),
        partition("cut off the leader's host, but not from clients", the_leader, from_servers, to_servers),
        partition("one way: the leader's host cannot hear", the_leader, all, ""),
        partition("one way: a primary's host cannot send", a_primary, "", all),
        {"cut between two chunk servers", part_two_chunk_servers},
        {"flip bytes in chunk files",
         [](Scene& scene) { damage(scene, std::bind_front(flip_a_byte, std::ref(scene))); }},
        {"remove chunk files", [](Scene& scene) { damage(scene, [](const fs::path& file) { fs::remove(file); }); }}};
    for (const auto& [name, choose] : targets) {
        faults.push_back({"kill -9 " + name, std::bind_front(kill_and_restart, choose)});
        faults.push_back({"SIGSTOP " + name, std::bind_front(freeze, choose)});
    }
    return faults;
}

}  // namespace gabion::test
