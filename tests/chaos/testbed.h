#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/wire/status.h"
#include "tests/support/cluster/cluster_test.h"

namespace gabion::test {

/// A cluster whose hosts are network namespaces on one bridge. Host N runs `chunkN` and, up to 3, `masterN`. The
/// clients are this process and the mounts "a" and "b", beside the bridge.
///
/// It first moves this process to a new network namespace, so no packet or rule can reach the machine's own network.
/// Make it before any thread, and under scripts/chaos, which ends whatever is left and removes the folder.
class Testbed {
public:
    static constexpr int masters = 3;
    static constexpr int chunk_port = 7401;
    static constexpr std::string_view client_address = "10.77.0.254";

    /// `settings` are NAME=VALUE.
    Testbed(std::filesystem::path folder, int hosts, const Words& settings);
    Testbed(const Testbed&) = delete;
    Testbed& operator=(const Testbed&) = delete;
    /// Stops everything in order, and fails the test if a process ends badly or a log shows a crash.
    ~Testbed();

    static std::string master_on(int host) { return fmt::format("master{}", host); }
    static std::string chunk_server_on(int host) { return fmt::format("chunk{}", host); }
    static std::string address_of(int host) { return fmt::format("10.77.0.{}", host); }

    [[nodiscard]] int hosts() const { return static_cast<int>(namespaces_.size()); }
    [[nodiscard]] int leading_host() const;
    [[nodiscard]] std::filesystem::path mountpoint(const std::string& name) const { return folder_ / name / "mnt"; }
    [[nodiscard]] std::vector<std::filesystem::path> chunk_files(int host) const;

    [[nodiscard]] Client connect() const;
    [[nodiscard]] ClusterStatus status() const;

    // These throw if what they wait for does not come.
    void await_health() const;
    /// Runs fsck until it has nothing to report. A serious finding throws at once.
    void await_clean_fsck() const;

    void start(const std::string& server);
    void kill(const std::string& server);
    void signal(const std::string& server, int number) const;

    /// Has the host drop the packets that match these nftables expressions, which may be empty, until `reconnect`.
    void block(int host, const std::string& incoming, const std::string& outgoing) const;
    void reconnect(int host) const;

    /// The bytes that the host's chunk server has received since this was last asked. Clients send data only to
    /// primaries, and primaries pass it on to secondaries.
    struct Traffic {
        std::uint64_t from_clients = 0;
        std::uint64_t from_servers = 0;
    };
    [[nodiscard]] Traffic take_traffic(int host) const;

    /// How often all logs together hold `text`.
    [[nodiscard]] std::size_t count_in_logs(std::string_view text) const;

    /// Fails the test if a process has ended by itself or holds too much memory, or a log shows a crash.
    void check_processes() const;

private:
    void add_host();
    void write_settings(const Words& settings) const;
    void launch(const std::string& name, const Words& words);
    void mount(const std::string& name);
    void stop(const std::string& name);
    [[nodiscard]] std::filesystem::path settings_of(const std::string& name) const;
    [[nodiscard]] Words on_host(int host, const Words& words) const;
    [[nodiscard]] std::map<std::string, std::string> logs() const;

    std::filesystem::path folder_;
    std::vector<std::unique_ptr<Process>> namespaces_;  ///< An idle process in each host's.
    std::map<std::string, pid_t> running_;
};

}  // namespace gabion::test
