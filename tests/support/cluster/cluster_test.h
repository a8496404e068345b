#pragma once

#include <gabion/client.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <vector>

#include "tests/support/cluster/files.h"
#include "tests/support/cluster/process.h"
#include "tests/support/cluster/scratch.h"

namespace gabion::test {

/// The value of a result that must not have failed.
template <class T>
T must(Result<T> result) {
    if (!result) throw std::runtime_error(result.error().message);
    return *std::move(result);
}

/// A cluster of real processes for one test, which starts it with `up`. Afterwards the cluster is stopped, a crash in
/// any log fails the test, and a test that failed shows the logs. Helpers throw where the test cannot go on.
class ClusterTest : public testing::Test {
protected:
    /// The path of the `gabion` under test.
    static std::string executable();

    /// Whether this user can mount a FUSE file system here, found without any code of ours.
    static bool fuse_available();

    /// Before Linux 6.6, a shared mapping takes a mount with -o page_cache.
    static bool maps_without_page_cache();

    /// An empty folder for the test's own files. A process whose id is in NAME/pid here is treated as a server.
    [[nodiscard]] const std::filesystem::path& scratch() const { return scratch_.path(); }

    /// The DIR of `gabion local up`, inside the scratch folder.
    [[nodiscard]] std::filesystem::path directory() const { return scratch() / "cluster"; }

    /// `gabion local up DIR OPTIONS`, and `gabion local down DIR`. Both must succeed.
    void up(const Words& options = {});
    void down();

    /// The client's settings file, as DIR/env names it. Empty before `up`.
    [[nodiscard]] const std::filesystem::path& config() const { return config_; }

    /// `gabion ARGUMENTS`, with GABION_CONFIG set once the cluster is up. Pass it to a Process to run it alongside.
    [[nodiscard]] Command command(const Words& arguments, std::string input = {}) const;
    [[nodiscard]] Finished gabion(const Words& arguments, std::string input = {}) const;

    /// A library client of the cluster.
    [[nodiscard]] Client connect() const;

    /// One more mount, through `gabion mount`, at NAME/mnt in the scratch folder.
    std::filesystem::path mount(const std::string& name, const Words& options = {});

    /// Unmounts what `mount` mounted, and waits for its process to end.
    void unmount(const std::string& name);

    /// The process of a server, such as "master1" or "chunk2", or of a mount made by `mount`.
    [[nodiscard]] pid_t pid_of(const std::string& name) const;

    /// The names of all servers and mounts that are running.
    [[nodiscard]] Words running() const;

    /// Sends SIGKILL to all of them, then waits until they have ended.
    void kill(const Words& names) const;

    /// Fails the test if a running server or mount has ever held more than 512 MiB. Not checked under sanitizers.
    void expect_bounded_memory() const;

    void TearDown() override;

private:
    /// A folder for each server and mount that was ever started, with its `pid` and `log`.
    [[nodiscard]] std::vector<std::filesystem::path> homes() const;
    void stop_everything();

    Scratch scratch_;
    std::filesystem::path config_;
    Words mounts_;
};

/// The default cluster with two mounts. The test is skipped where FUSE is unavailable.
class MountTest : public ClusterTest {
protected:
    void SetUp() override;

    std::filesystem::path a;  ///< DIR/mnt
    std::filesystem::path b;  ///< The mount named "b".
};

/// Runs each test once as a MountTest, and once with `a` and `b` mounted with -o page_cache.
class EitherCacheTest : public MountTest, public testing::WithParamInterface<bool> {
public:
    static std::string name_of(const testing::TestParamInfo<bool>& info) {
        return info.param ? "PageCache" : "Default";
    }

protected:
    void SetUp() override;

    [[nodiscard]] static bool may_map_shared() { return GetParam() || maps_without_page_cache(); }
};

}  // namespace gabion::test
