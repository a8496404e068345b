#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/base/buffer.h"
#include "common/config/settings.h"
#include "common/runtime/env.h"
#include "common/runtime/task.h"
#include "common/wire/files.h"
#include "common/wire/status.h"

// The client as coroutines on one loop. The blocking library, the mount and the simulator are all built on it.
//
// Every call retries through failovers until its deadline. Then it fails with Errc::timed_out or, if a change may
// still land, with Errc::outcome_unknown. Any call may be cancelled, with the same meaning as its deadline passing.
namespace gabion::client {

class OpenFile;
struct Parts;

enum class Access : std::uint8_t {
    read,
    follow,  ///< Reads a file that others are expected to write, so it caches nothing.
    write,   ///< Reads and writes at offsets.
    append,  ///< Everything that `write` may do, and record append. Nothing is cached or buffered.
};

struct Stat {
    Attributes attributes;
    /// Until when the caller may reuse them, unless `on_recall` names the inode first. In the past without a
    /// delegation.
    Instant valid_until;
};

/// One open of a file, which keeps it alive even if it is unlinked. It must outlive its calls, and the Core must
/// outlive it. Destroying it without `flush` still writes what is buffered, but nobody hears of a failure.
class Handle {
public:
    Handle(std::shared_ptr<OpenFile> file, Access access);
    Handle(const Handle&) = delete;
    Handle& operator=(const Handle&) = delete;
    ~Handle();

    [[nodiscard]] InodeId inode() const;

    /// Whether the caller may keep what it reads, until `on_recall` names the inode.
    [[nodiscard]] bool delegated() const;

    /// Shorter than `size` only at the end of the file.
    Task<Result<Buffer>> read(std::uint64_t offset, std::size_t size, Deadline deadline);

    /// Waits until the file has bytes at `offset`, and yields up to `size` of them. Does not poll.
    /// Fails with Errc::invalid_argument if the file is, or is cut, shorter than `offset`.
    Task<Result<Buffer>> follow(std::uint64_t offset, std::size_t size, Deadline deadline);

    /// May return once `data` is buffered. The buffer is kept, not copied, so it must not change afterwards.
    Task<Result<>> write(std::uint64_t offset, Buffer data, Deadline deadline);

    /// Lands `records` (1 byte to 16 MiB) whole and exactly once, and yields their offset when they are on disk.
    /// Calls that overlap are pipelined, and land in the order they started. None lands without those ahead of it.
    Task<Result<std::uint64_t>> append(Buffer records, Deadline deadline);

    /// Returns once every write that has returned is on disk. Each handle hears once of a write that was lost.
    Task<Result<>> flush(Deadline deadline);

private:
    std::shared_ptr<OpenFile> file_;
    Access access_;
    std::uint64_t losses_seen_;
};

struct Created {
    Stat stat;
    std::unique_ptr<Handle> handle;
};

/// The directory that holds, or would hold, the last name of a path.
struct Location {
    InodeId directory{};
    std::string name;
};

enum class LastLink : std::uint8_t { follow, keep };
enum class Replace : std::uint8_t { allowed, refused };

class Core {
public:
    /// Fails at once if the masters refuse the key or belong to another cluster.
    static Task<Result<std::unique_ptr<Core>>> connect(Env env, ClientSettings settings, Deadline deadline);

    /// Needs no client lease, so it also answers when the cluster cannot be written.
    static Task<Result<ClusterStatus>> status(Env env, ClusterSettings cluster, Deadline deadline);

    explicit Core(std::unique_ptr<Parts> parts);
    ~Core();

    /// Gives the client lease back, so that nobody has to wait for it to run out. Destroy every Handle first.
    Task<Result<>> disconnect(Deadline deadline);

    /// Before a delegation is given up, `drop` is awaited: it must discard what the caller has kept of that file.
    /// Reads and writes are served meanwhile.
    void on_recall(std::function<Task<>(InodeId)> drop);

    Task<Result<Stat>> lookup(InodeId directory, std::string name, Deadline deadline);
    Task<Result<Stat>> stat(InodeId inode, Deadline deadline);
    Task<Result<std::string>> read_link(InodeId inode, Deadline deadline);
    Task<Result<DirectoryPage>> list(InodeId directory, std::string after_name, Deadline deadline);
    Task<Result<Usage>> usage(Deadline deadline);

    /// Paths start at the root, with or without a leading slash, and may hold ".", ".." and symbolic links.
    Task<Result<Stat>> resolve(std::string path, LastLink last, Deadline deadline);
    /// Fails with Errc::invalid_argument if the path has no last name, as "/" or "a/..".
    Task<Result<Location>> locate(std::string path, Deadline deadline);

    /// These two fail with Errc::exists if the name is taken. `create` makes a file and opens it.
    Task<Result<Stat>> make(InodeId directory, std::string name, NewInode inode, Deadline deadline);
    Task<Result<Created>> create(InodeId directory, std::string name, NewInode inode, Access access, Deadline deadline);

    Task<Result<std::unique_ptr<Handle>>> open(InodeId inode, Access access, Deadline deadline);
    Task<Result<Stat>> set_attributes(InodeId inode, AttributeChanges changes, Deadline deadline);
    /// How many copies the file has, or what is made in the directory will have. Setting it for a file also changes
    /// the chunks it has, in the background.
    Task<Result<std::uint32_t>> copies(InodeId inode, Deadline deadline);
    Task<Result<>> set_copies(InodeId inode, std::uint32_t copies, Deadline deadline);

    Task<Result<>> unlink(InodeId directory, std::string name, Deadline deadline);
    Task<Result<>> remove_directory(InodeId directory, std::string name, Deadline deadline);
    Task<Result<>> rename(Location from, Location to, Replace replace, Deadline deadline);

private:
    std::unique_ptr<Parts> parts_;
};

}  // namespace gabion::client
