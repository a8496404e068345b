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
#include <map>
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

enum class SetXattr : std::uint8_t {
    always,
    create,   ///< Fails with Errc::exists if the attribute is there.
    replace,  ///< Fails with Errc::no_attribute if it is not.
};

/// A connection to one cluster. Thread-safe. Every call blocks its caller, and the work is done on one background
/// thread. Copies share the connection, which ends when the last Client, File, Appender and Follower that use it are
/// gone, in whatever order. None of them may be used in the child of a `fork`.
///
/// Paths start at the cluster's root, with or without a leading slash. What is created belongs to the process's user
/// and group, and has exactly the mode given: the umask plays no part, though a directory's default ACL does. The key,
/// not the mode, decides what is allowed.
///
/// A change is on disk when its call returns, with three exceptions, which follow within milliseconds: removing what is
/// no directory, creating a file, and changing the attributes of a file that is open for writing. Every client sees
/// those at once, but they are undone if this process is killed, or loses its lease, before then. `sync` waits for
/// them. So do the end of the connection and `exit`, which can report a failure only on standard error.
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

    /// Returns once every change of names and attributes that has returned is on disk. Fails once with Errc::lease_lost
    /// if some were undone. What is written to a file needs File::sync or File::close.
    [[nodiscard]] Result<> sync() const;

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

    /// Removes a name. A directory must be empty (otherwise Errc::not_empty).
    [[nodiscard]] Result<> remove(std::string_view path) const;

    /// Atomic, as in POSIX. With Overwrite::no, fails with Errc::exists if `to` is taken.
    [[nodiscard]] Result<> rename(std::string_view from, std::string_view to,
                                  Overwrite overwrite = Overwrite::yes) const;

    /// Swaps two names in one step. Both must exist, and they may be of different types.
    [[nodiscard]] Result<> exchange(std::string_view first, std::string_view second) const;

    /// Gives `existing` another name. Fails with Errc::exists if `path` is taken, and with Errc::not_permitted for a
    /// directory.
    [[nodiscard]] Result<> link(std::string_view existing, std::string_view path, Symlink last = Symlink::itself) const;

    /// Makes a FIFO, a socket or a device file, which mean something only in a mount. Fails with Errc::exists if the
    /// name is taken, and with Errc::invalid_argument for another type.
    [[nodiscard]] Result<> make_special(std::string_view path, FileType type, std::uint32_t mode = 0644,
                                        std::uint64_t device = 0) const;

    /// Makes `path` a symbolic link to `target`, which need not exist. Fails with Errc::exists if the name is taken.
    [[nodiscard]] Result<> symlink(std::string_view target, std::string_view path) const;

    /// Fails with Errc::invalid_argument if `path` is no symbolic link.
    [[nodiscard]] Result<std::string> read_link(std::string_view path) const;

    [[nodiscard]] Result<> set_attributes(std::string_view path, const FileChanges& changes,
                                          Symlink last = Symlink::follow) const;

    /// The extended attributes, by their whole names, such as "user.origin". ACLs are among them, in Linux's form.
    [[nodiscard]] Result<std::map<std::string, std::string>> xattrs(std::string_view path,
                                                                    Symlink last = Symlink::follow) const;

    /// This and `remove_xattr` fail with Errc::no_attribute if there is none of that name.
    [[nodiscard]] Result<std::string> xattr(std::string_view path, std::string_view name,
                                            Symlink last = Symlink::follow) const;

    /// The value is up to 64 KiB of any bytes. One file's names and values may come to 128 KiB.
    [[nodiscard]] Result<> set_xattr(std::string_view path, std::string_view name, std::string_view value,
                                     SetXattr when = SetXattr::always, Symlink last = Symlink::follow) const;
    [[nodiscard]] Result<> remove_xattr(std::string_view path, std::string_view name,
                                        Symlink last = Symlink::follow) const;

    /// How many copies the file has, or what is made in the directory will have.
    [[nodiscard]] Result<std::uint32_t> copies(std::string_view path) const;

    /// 1 to 5, or it fails with Errc::invalid_argument. A file's chunks follow in the background. For a directory it
    /// holds for what is made there from now on.
    [[nodiscard]] Result<> set_copies(std::string_view path, std::uint32_t copies) const;

    [[nodiscard]] Result<ClusterUsage> usage() const;

    /// `permissions` is for a file that the call creates. Fails with Errc::is_directory for a directory, and with
    /// Errc::invalid_argument for a special file.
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
