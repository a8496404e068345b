#include "tests/support/cluster/cluster_test.h"

#include <fuse_lowlevel.h>
#include <sys/utsname.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <fstream>
#include <iostream>

namespace gabion::test {
namespace {

namespace fs = std::filesystem;

Finished succeed(const Command& command) {
    Finished finished = run(command, 2 * patience);
    if (!finished) throw std::runtime_error(testing::PrintToString(command.words) + ": " + finished.err);
    return finished;
}

pid_t recorded_pid(const fs::path& home) {
    pid_t pid = 0;
    std::ifstream(home / "pid") >> pid;
    return pid;
}

bool can_mount() {
    const Scratch scratch;
    const fs::path mountpoint = scratch.path() / "mnt";
    fs::create_directory(mountpoint);
    std::string program = "probe";
    char* words = program.data();
    fuse_args arguments{.argc = 1, .argv = &words};
    const fuse_lowlevel_ops none{};
    fuse_session* session = fuse_session_new(&arguments, &none, sizeof none, nullptr);
    const bool mounted = fuse_session_mount(session, mountpoint.c_str()) == 0;
    fuse_session_unmount(session);
    fuse_session_destroy(session);
    fuse_opt_free_args(&arguments);
    return mounted;
}

}  // namespace

std::string ClusterTest::executable() { return GABION_EXECUTABLE; }

bool ClusterTest::fuse_available() {
    static const bool available = can_mount();
    return available;
}

bool ClusterTest::maps_without_page_cache() {
    utsname system{};
    return uname(&system) == 0 && strverscmp(system.release, "6.6") >= 0;
}

void ClusterTest::up(const Words& options) {
    Words arguments{"local", "up", directory()};
    arguments.insert(arguments.end(), options.begin(), options.end());
    succeed(command(arguments));
    config_ = succeed({.words = {"sh", "-c", R"(. "$0" && printf %s "$GABION_CONFIG")", directory() / "env"}}).out;
}

void ClusterTest::down() { succeed(command({"local", "down", directory()})); }

Command ClusterTest::command(const Words& arguments, std::string input) const {
    Command command{.words = {executable()}, .input = std::move(input)};
    command.words.insert(command.words.end(), arguments.begin(), arguments.end());
    if (!config_.empty()) command.environment = {"GABION_CONFIG=" + config_.string()};
    return command;
}

Finished ClusterTest::gabion(const Words& arguments, std::string input) const {
    return run(command(arguments, std::move(input)));
}

Client ClusterTest::connect() const { return must(Client::connect(config_)); }

fs::path ClusterTest::mount(const std::string& name, const Words& options) {
    const fs::path home = scratch() / name;
    fs::create_directories(home / "mnt");
    Words arguments{"mount", config_, home / "mnt", "--log", home / "log", "--pid-file", home / "pid"};
    for (const std::string& option : options) arguments.insert(arguments.end(), {"-o", option});
    succeed(command(arguments));
    mounts_.push_back(name);
    return home / "mnt";
}

void ClusterTest::unmount(const std::string& name) {
    const pid_t pid = pid_of(name);
    std::erase(mounts_, name);
    succeed({.words = {"fusermount3", "-u", "-z", scratch() / name / "mnt"}});
    if (!eventually([&] { return !is_running(pid); })) throw std::runtime_error("mount " + name + " does not end");
}

std::vector<fs::path> ClusterTest::homes() const {
    std::vector<fs::path> homes;
    for (const fs::path& parent : {directory(), scratch()}) {
        std::error_code missing;
        for (const fs::path& home : fs::directory_iterator(parent, missing)) {
            if (home.filename() == "mnt") continue;
            if (fs::exists(home / "pid", missing) || fs::exists(home / "log", missing)) homes.push_back(home);
        }
    }
    std::ranges::sort(homes);
    return homes;
}

pid_t ClusterTest::pid_of(const std::string& name) const {
    for (const fs::path& home : homes()) {
        if (home.filename() == name && recorded_pid(home) > 0) return recorded_pid(home);
    }
    throw std::runtime_error("no process is recorded for " + name);
}

Words ClusterTest::running() const {
    Words names;
    for (const fs::path& home : homes()) {
        if (is_running(recorded_pid(home))) names.push_back(home.filename());
    }
    return names;
}

void ClusterTest::kill(const Words& names) const {
    std::vector<pid_t> pids;
    for (const std::string& name : names) pids.push_back(pid_of(name));
    for (const pid_t pid : pids) ::kill(pid, SIGKILL);
    if (!eventually([&] { return std::ranges::none_of(pids, is_running); })) {
        throw std::runtime_error("a killed process does not end");
    }
}

void ClusterTest::expect_bounded_memory() const {
    if (sanitized) return;
    for (const std::string& name : running()) {
        EXPECT_LE(std::stoull(status_field(pid_of(name), "VmHWM")) * KiB, 512 * MiB) << name;
    }
}

// An orderly end is part of every test: that is when leaks are reported.
void ClusterTest::stop_everything() {
    for (const std::string& name : running()) ::kill(pid_of(name), SIGCONT);
    for (const std::string& name : Words(mounts_)) {
        if (is_running(recorded_pid(scratch() / name))) unmount(name);
    }
    if (!config_.empty()) down();
}

void ClusterTest::TearDown() {
    EXPECT_NO_THROW(stop_everything());
    std::vector<std::pair<std::string, std::string>> logs;
    for (const fs::path& home : homes()) {
        if (fs::exists(home / "log")) logs.emplace_back(home.filename(), read_file(home / "log"));
    }
    for (const auto& [name, log] : logs) expect_no_crash(name, log);
    if (!HasFailure()) return;
    for (const auto& [name, log] : logs) {
        std::cerr << "--- log of " << name << '\n' << log.substr(log.size() - std::min(log.size(), 6 * KiB));
    }
}

void MountTest::SetUp() {
    if (!fuse_available()) GTEST_SKIP() << "FUSE is unavailable here";
    up();
    a = directory() / "mnt";
    if (status_of(a).st_dev == status_of(directory()).st_dev) throw std::runtime_error("`local up` mounted nothing");
    b = mount("b");
}

void EitherCacheTest::SetUp() {
    MountTest::SetUp();
    if (IsSkipped() || !GetParam()) return;
    a = mount("cached-a", {"page_cache"});
    b = mount("cached-b", {"page_cache"});
}

}  // namespace gabion::test
