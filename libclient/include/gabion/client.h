#pragma once

#include <gabion/appender.h>
#include <gabion/file.h>
#include <gabion/follower.h>
#include <gabion/result.h>
#include <gabion/types.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace gabion {

namespace facade {
class Session;
}

struct ClientOptions {
    /// For each call. Within it, a call rides out failovers and waits for a cluster that is down.
    Timeout timeout = std::chrono::seconds(60);
    Timeout connect_timeout = std::chrono::seconds(10);
    /// Tells an operator who this is. By default the program, its process id and the machine.
    std::string label;
};

enum class OpenMode : std::uint8_t {
    read,
    write,       ///< Reads and writes a file that exists.
    create,      ///< As `write`, but creates the file if it is missing. What it holds is kept.
    create_new,  ///< As `write`, but creates the file, and fails with Errc::exists if the name is taken.
};

/// What a call acts on if the last name of its path is a symbolic link.
enum class Symlink : std::uint8_t { follow, itself };

enum class Overwrite : std::uint8_t { yes, no };

/// A connection to one cluster. Thread-safe. Every call blocks its caller, and the work is done on one background
/// thread. Copies share the connection, which ends when the last Client, File, Appender and Follower that use it are
/// gone, in whatever order. None of them may be used in the child of a `fork`.
///
/// Paths start at the cluster's root, with or without a leading slash. What is created belongs to the process's user
/// and group, and has exactly the mode given: the umask plays no part. The key, not the mode, decides what is allowed.
///
/// Every error's message names the path. When the timeout passes, a call fails with Errc::timed_out if it changed
/// nothing, and with Errc::outcome_unknown if its change may still land. Nothing is thrown but std::bad_alloc, and
/// std::system_error if the process runs out of threads or descriptors.
class Client {
public:
    /// Connects as a client's settings file says. Fails with Errc::malformed if that file is wrong, at once with
    /// Errc::permission_denied if the cluster refuses the key, and with Errc::timed_out, naming the addresses tried, if
    /// no master leads within `connect_timeout`.
    [[nodiscard]] static Result<Client> connect(const std::filesystem::path& config, const ClientOptions& options = {});

    /// The same, with the file that the environment variable GABION_CONFIG names.
    [[nodiscard]] static Result<Client> connect_from_environment(const ClientOptions& options = {});

    /// The same connection with another timeout, which also holds for whatever is opened through the result.
    [[nodiscard]] Client with_timeout(Timeout timeout) const;

    [[nodiscard]] Result<FileInfo> stat(std::string_view path, Symlink last = Symlink::follow) const;

    /// A directory's entries in the byte order of their names, without "." and "..". To go through a large one in
    /// parts, give a `limit` and pass the last name as the next `after`. Fewer than `limit` means there are no more.
    [[nodiscard]] Result<std::vector<DirectoryEntry>> list(
        std::string_view path, std::string_view after = {},
        std::size_t limit = std::numeric_limits<std::size_t>::max()) const;

    /// Fails with Errc::exists if the name is taken, and with Errc::not_found if the parent is missing.
    [[nodiscard]] Result<> make_directory(std::string_view path, std::uint32_t mode = 0755) const;

    /// Makes the directory and any missing parents. One that exists already is no error.
    [[nodiscard]] Result<> make_directories(std::string_view path, std::uint32_t mode = 0755) const;

    /// Removes a file, a symbolic link or an empty directory (otherwise Errc::not_empty).
    [[nodiscard]] Result<> remove(std::string_view path) const;

    /// Atomic, as in POSIX. With Overwrite::no, fails with Errc::exists if `to` is taken.
    [[nodiscard]] Result<> rename(std::string_view from, std::string_view to,
                                  Overwrite overwrite = Overwrite::yes) const;

    /// Makes `path` a symbolic link to `target`, which need not exist. Fails with Errc::exists if the name is taken.
    [[nodiscard]] Result<> symlink(std::string_view target, std::string_view path) const;

    /// Fails with Errc::invalid_argument if `path` is no symbolic link.
    [[nodiscard]] Result<std::string> read_link(std::string_view path) const;

    [[nodiscard]] Result<> set_attributes(std::string_view path, const FileChanges& changes,
                                          Symlink last = Symlink::follow) const;

    /// How many copies the file has, or what is made in the directory will have.
    [[nodiscard]] Result<std::uint32_t> copies(std::string_view path) const;

    /// 1 to 5, or it fails with Errc::invalid_argument. A file's chunks follow in the background. For a directory it
    /// holds for what is made there from now on.
    [[nodiscard]] Result<> set_copies(std::string_view path, std::uint32_t copies) const;

    [[nodiscard]] Result<ClusterUsage> usage() const;

    /// `permissions` is for a file that the call creates. Fails with Errc::is_directory for a directory.
    [[nodiscard]] Result<File> open(std::string_view path, OpenMode mode = OpenMode::read,
                                    std::uint32_t permissions = 0644) const;

    /// Creates the file if it is missing, but not its directory. Clients that race to create it all get the same file.
    [[nodiscard]] Result<Appender> appender(std::string_view path, std::uint32_t permissions = 0644) const;

    /// Reads from `offset` on. The file must exist.
    [[nodiscard]] Result<Follower> follower(std::string_view path, std::uint64_t offset = 0) const;

private:
    Client(std::shared_ptr<facade::Session> session, Timeout timeout);

    std::shared_ptr<facade::Session> session_;
    Timeout timeout_;
};

}  // namespace gabion
